"""The features of a date that a target may depend on, in arithmetic that exports can follow."""

import numpy as np

from deltaprop.rules.rule import Real

DAY = 86_400


def date_features(seconds: Real) -> dict[str, Real]:
    """Years begin in March here, so that the leap day comes last, and repeat every 400."""

    def whole(number: Real, divisor: int) -> Real:
        return np.floor((number + 0.5) / divisor)

    days = np.floor(seconds / DAY)
    of_era = days + 719_468 - 146_097 * whole(days + 719_468, 146_097)
    year = whole(of_era - whole(of_era, 1460) + whole(of_era, 36_524) - whole(of_era, 146_096), 365)
    of_year = of_era - (365 * year + whole(year, 4) - whole(year, 100))
    month = whole(5 * of_year + 2, 153)
    return {
        "time": seconds,
        "day of the year": of_year,
        "day of the month": of_year - whole(153 * month + 2, 5),
        "day of the week": days + 3 - 7 * whole(days + 3, 7),
        "time of day": seconds - days * DAY,
    }


def date_feature(seconds: Real, feature: str) -> Real:
    return date_features(seconds)[feature]
