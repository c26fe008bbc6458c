"""Each column's contribution to one prediction."""

import numpy as np

from deltaprop.inspection.fitted import FittedTable
from deltaprop.support.arrays import Numbers

MOST_ORDERS, ROWS_TRIED, ROWS_AT_ONCE = 200, 20_000, 1_000


def shapley_values(
    fitted: FittedTable, inputs: Numbers, output: int
) -> tuple[float, dict[str, float]]:
    """The answer for a typical row, and each column's share of the way from there to this row's.

    The typical row's cells are replaced by this row's one at a time, and each column gets the mean
    change that it made, over many orders: its Shapley value, estimated. They add up exactly.
    """
    typical = fitted.typical_inputs()
    count = len(fitted.inputs_by_column)
    owners = np.empty(len(typical), int)
    for column, positions in enumerate(fitted.inputs_by_column.values()):
        owners[positions] = column
    random, shares = np.random.default_rng(0), []
    for _ in range(min(MOST_ORDERS, ROWS_TRIED // count + 1) // 2 + 1):
        turns = random.permutation(count)
        for turn in (turns, count - 1 - turns):
            stages = np.array_split(np.arange(count + 1), count // ROWS_AT_ONCE + 1)
            mixed = (
                np.where(turn[owners] < done[:, np.newaxis], inputs, typical) for done in stages
            )
            answers = np.concatenate([fitted.answers(rows)[:, output] for rows in mixed])
            shares.append(np.diff(answers)[turn])
    means = dict(zip(fitted.inputs_by_column, np.mean(shares, axis=0).tolist(), strict=True))
    return float(answers[0]), dict(sorted(means.items(), key=lambda item: -abs(item[1])))
