"""A table model's way from raw cells to its networks' inputs, in C. `@` stands for the prefix."""

from functools import partial

import numpy as np

from deltaprop.exporters import c_text as c
from deltaprop.exporters.inputs import meaning
from deltaprop.rules.rule import Real
from deltaprop.tabular.categories import UNKNOWN
from deltaprop.tabular.date_features import date_feature
from deltaprop.tabular.encoder import Encoder, Polyline, Squash

CELLS = "const double *numbers, const char *const *categories"
POLYLINE = """\
static inline double @_polyline(
    double x, const double *xs, const double *ys, int count, double missing
) {
    int low = 0, high = count - 1;
    if (x != x) return missing;
    if (count == 1) return $_READ(double, ys[0]);
    while (high - low > 1) {
        const int middle = (low + high) / 2;
        if ($_READ(double, xs[middle]) <= x) low = middle; else high = middle;
    }
    const double share = @_passed(x, $_READ(double, xs[low]), $_READ(double, xs[high]));
    const double start = $_READ(double, ys[low]);
    return start + share * ($_READ(double, ys[high]) - start);
}"""
FIND = """\
/* What a text stands for, if it is among these of the words, which are sorted. */
static inline float @_find(const char *text, int low, int high, float unseen) {{
    while (low < high) {{
        const int middle = (low + high) / 2;
        const uint8_t *a = (const uint8_t *)(text ? text : ""), *b = @_words + {start};
        uint8_t letter;
        while ((letter = $_NEXT(b)) && *a == letter) a++;
        if (*a == letter) return {value};
        if (*a < letter) high = middle; else low = middle + 1;
    }}
    return unseen;
}}"""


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
        parts, lines = [squash, passed, POLYLINE], ["(void)numbers;", "(void)categories;"]
        values = {name: f"numbers[{index}]" for index, name in enumerate(self.numbers)}
        positions = {name: index for index, name in enumerate(self.categories)}
        words: list[bytes] = []
        meanings: list[float] = []
        for feature in dict.fromkeys(each.feature for each in self._encoder.inputs if each.feature):
            formula = partial(date_feature, feature=feature)
            parts.append(c.function(_name(feature), "double", formula, "seconds"))
        for n, (name, feature, curve, _) in enumerate(self._encoder.inputs):
            if name in positions:
                codes = self._encoder.vocabularies[name].spellings()
                texts = sorted((text for text in codes if "\0" not in text), key=str.encode)
                unseen, *own = curve(np.array([UNKNOWN, *map(codes.get, texts)], float)).tolist()
                among = f"{len(words)}, {len(words) + len(texts)}"
                lines.append(
                    f"input[{n}] = @_find(categories[{positions[name]}], {among}, {unseen}f);"
                )
                words += [text.encode() + b"\0" for text in texts]
                meanings += own
                continue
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
        starts = c.array("@_starts", np.cumsum([0, *map(len, words)]))
        meant = c.array("@_meanings", np.array(meanings, np.float32))
        parts += [c.array("@_words", np.frombuffer(b"".join(words), np.uint8)), starts, meant]
        parts.append(FIND.format(start=starts.at("middle"), value=meant.at("middle")))
        head = f"static inline void @_encode({CELLS}, float *input)"
        return [*parts, c.block(head, lines)]


def _squash(x: Real, centre: Real, spread: Real) -> Real:
    return Squash(centre, spread).formula(x)


def _name(feature: str) -> str:
    return "@_" + feature.replace(" ", "_")
