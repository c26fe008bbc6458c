"""A model as one C99 header. `@` stands for the prefix, and `$` for it in capitals, until the end:
no user's text can hold either, as both are written in octal there."""

import re
from pathlib import Path

from deltaprop.exporters import c_network
from deltaprop.exporters import c_text as c
from deltaprop.network.description import Description

LABEL = """\
static inline const char *@_label(int index) {
    return @_labels[index];
}"""
BEST = """\
int best = 0;
for (int j = 1; j < $_OUTPUTS; j++) best = output[j] > output[best] ? j : best;
return best;"""


def prefix_for(path: Path) -> str:
    words = "_".join(re.findall("[A-Za-z0-9]+", path.stem))
    return words if words[:1].isalpha() else f"model_{words}".rstrip("_")


def as_header(description: Description, prefix: str) -> bytes:
    if not re.fullmatch("[A-Za-z][A-Za-z0-9_]*", prefix):
        raise ValueError(
            f"A prefix is a letter, then letters, digits or underscores: not {prefix!r}."
        )
    first, classes, table = description.networks[0], description.classes, description.table
    real = answer = c.REALS[first.dtype.itemsize]
    sizes = {"OUTPUTS": first.sizes[-1] if classes is None else len(classes)}
    parts = []
    for number, network in enumerate(description.networks):
        parts += c_network.definitions(f"@_net{number}", network.model, real)
    if table:
        from deltaprop.exporters.c_columns import CELLS, Columns

        columns, answer = Columns(table.encoder), "double"
        sizes |= {"NUMBERS": len(columns.numbers), "CATEGORIES": len(columns.categories)}
        parts = columns.definitions() + parts
        manual = ["", *columns.manual()]
        parameters = CELLS
        lines = _averaging(description)
    else:
        sizes = sizes | {"INPUTS": first.sizes[0]}
        manual = []
        parameters = f"const {real} *input"
        lines = ["@_net0(input, output);"]
    if table and table.scale:
        parts.append(c.function("@_in_units", "double", table.scale.restore, "y"))
        lines.append("output[0] = @_in_units(output[0]);")
    if description.is_binary():
        lines += ["output[1] = output[0];", "output[0] = 1 - output[1];"]
    if classes is not None:
        parts.append(c.strings("@_labels", map(str, classes)))
        parts.append(LABEL)
        lines.append(BEST)
    if threshold := table and table.threshold():
        of, least = threshold
        lines[-1] = f"return output[{of}] >= {least!r} ? {of} : {1 - of};"
    head = f"{'void' if classes is None else 'int'} @_predict({parameters}, {answer} *output)"
    text = "\n\n".join(
        [
            _usage(description, head, answer, manual),
            "#ifndef $_H\n#define $_H\n\n#include <math.h>",
            "\n".join(f"#define $_{name} {size}" for name, size in sizes.items()),
            *parts,
            c.block(f"static inline {head}", lines),
            "#endif\n",
        ]
    )
    return text.replace("@", prefix).replace("$", prefix.upper()).encode("ascii")


def _usage(description: Description, head: str, real: str, manual: list[str]) -> str:
    declarations, given = [f"{real} input[$_INPUTS] = {{0}};"], "input"
    if description.table:
        declarations = [
            "double numbers[$_NUMBERS + 1] = {0};",
            "const char *categories[$_CATEGORIES + 1] = {0};",
        ]
        given = "numbers, categories"
    call = f"@_predict({given}, output);"
    meaning = "The output holds the prediction."
    if description.classes is not None:
        call = f"const char *label = @_label(@_predict({given}, output));"
        meaning = "It gives the predicted class's index, and the output holds the probabilities."
    lines = [
        f"A {c.string(description.kind)[1:-1]}, exported by deltaprop.",
        "It allocates nothing and keeps no state.",
        "",
        f"    {head};",
        "",
        f"{meaning} For example:",
        "",
        *(f"    {line}" for line in (*declarations, f"{real} output[$_OUTPUTS];", call)),
        *manual,
        "",
        "Link with -lm. Do not compile with -ffast-math, which hides NaN.",
    ]
    return "/*\n" + "".join(f" * {line}".rstrip() + "\n" for line in lines) + " */"


def _averaging(description: Description) -> list[str]:
    lines = [
        f"float input[{len(description.table.encoder.inputs)}], y[$_OUTPUTS];",
        "@_encode(numbers, categories, input);",
        c.loop("j", "$_OUTPUTS", "output[j] = 0;"),
    ]
    for n, share in enumerate(description.table.shares()):
        lines += [
            f"@_net{n}(input, y);",
            c.loop("j", "$_OUTPUTS", f"output[j] += (double)y[j] * {share!r};"),
        ]
    return lines
