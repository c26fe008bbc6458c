"""A table model's way from raw cells to its networks' inputs, in C. `@` stands for the prefix."""

from functools import partial

import numpy as np

from deltaprop.exporters import c_text as c
from deltaprop.exporters.inputs import meaning
from deltaprop.rules.rule import Real
from deltaprop.tabular.date_features import date_feature
from deltaprop.tabular.encoder import Encoder, Polyline, Squash

CELLS = "const double *numbers, const char *const *categories"
POLYLINE = """\
static inline double @_polyline(
    double x, const double *xs, const double *ys, long count, double missing
) {
    long low = 0, high = count - 1;
    if (x != x) return missing;
    if (count == 1) return ys[0];
    while (high - low > 1) {
        const long middle = (low + high) / 2;
        if (xs[middle] <= x) low = middle; else high = middle;
    }
    return ys[low] + @_passed(x, xs[low], xs[high]) * (ys[high] - ys[low]);
}"""
FIND = """\
/* A text's index among sorted words, counted from 1; or 0. */
static inline long @_find(const char *text, const char *const *words, long count) {
    long low = 0, high = count;
    while (low < high) {
        const long middle = (low + high) / 2;
        const unsigned char *a = (const unsigned char *)(text ? text : "");
        const unsigned char *b = (const unsigned char *)words[middle];
        while (*a && *a == *b) { a++; b++; }
        if (*a == *b) return middle + 1;
        if (*a < *b) high = middle; else low = middle + 1;
    }
    return 0;
}"""


class Columns:
    def __init__(self, encoder: Encoder) -> None:
        self._encoder, used = encoder, encoder.used()
        self.categories = [name for name in used if name in encoder.vocabularies]
        self.numbers = [name for name in used if name not in encoder.vocabularies]

    def manual(self) -> list[str]:
        columns = self._encoder.columns
        return [
            f"{group}[{index}]  {c.string(name)}: {c.string(meaning(columns[name]))[1:-1]}"
            for group, names in (("numbers", self.numbers), ("categories", self.categories))
            for index, name in enumerate(names)
        ]

    def definitions(self) -> list[str]:
        """They end with a function `encode`."""
        squash = c.function("@_squash", "double", _squash, "x", "centre", "spread")
        passed = c.function("@_passed", "double", Polyline.passed, "x", "start", "stop")
        parts = [squash, passed, POLYLINE, FIND]
        lines = ["(void)numbers;", "(void)categories;"]
        values = {name: f"numbers[{index}]" for index, name in enumerate(self.numbers)}
        for n, name in enumerate(self.categories):
            codes = self._encoder.vocabularies[name].spellings()
            words = sorted((text for text in codes if "\0" not in text), key=str.encode)
            parts += [c.strings(f"@_words{n}", words)]
            parts += [c.array(f"@_codes{n}", np.array([0, *map(codes.get, words)]))]
            values[name] = f"(double)@_codes{n}[@_find(categories[{n}], @_words{n}, {len(words)})]"
        for feature in dict.fromkeys(each.feature for each in self._encoder.inputs if each.feature):
            formula = partial(date_feature, feature=feature)
            parts.append(c.function(_name(feature), "double", formula, "seconds"))
        for n, (name, feature, curve, _) in enumerate(self._encoder.inputs):
            x = f"{_name(feature)}({values[name]})" if feature else values[name]
            if isinstance(curve, Squash):
                call = f"@_squash({x}, {curve.centre!r}, {curve.spread!r})"
            else:
                parts += [
                    c.array(f"@_xs{n}", np.array(curve.xs)),
                    c.array(f"@_ys{n}", np.array(curve.ys)),
                ]
                call = f"@_polyline({x}, @_xs{n}, @_ys{n}, {len(curve.xs)}, {curve.missing!r})"
            lines.append(f"input[{n}] = (float){call};")
        head = f"static inline void @_encode({CELLS}, float *input)"
        return [*parts, c.block(head, lines)]


def _squash(x: Real, centre: Real, spread: Real) -> Real:
    return Squash(centre, spread).formula(x)


def _name(feature: str) -> str:
    return "@_" + feature.replace(" ", "_")
