"""A model as one C99 header. `@` stands for the prefix, and `$` for it in capitals, until the end:
no user's text can hold either, as both are written in octal there."""

import re
from pathlib import Path

import numpy as np

from deltaprop.exporters import c_text as c
from deltaprop.exporters.blueprint import Blueprint
from deltaprop.graph import embedding
from deltaprop.graph.model import Model
from deltaprop.rules.activations import Softmax

LOOK_UP = """\
for (long g = 0; g < {grids}; g++) {{
    const float place = input[{plain} + {name}_owners[g]] * {name}_stretches[g];
    const long cell = place < {name}_cells[g] ? (long)place : (long){name}_cells[g] - 1;
    const float *below = {name}_table + {name}_offsets[g] + cell * {width};
    const float beyond = {name}_gains[g] * (place - (float)cell);
    for (long j = 0; j < {width}; j++) {{
        y0[{plain} + {name}_owners[g] * {width} + j] +=
            ({name}_gains[g] - beyond) * below[j] + beyond * below[j + {width}];
    }}
}}"""
SOFTMAX = """\
{real} top = {y}[0], total = 0;
for (long j = 1; j < {size}; j++) top = {y}[j] > top ? {y}[j] : top;
for (long j = 0; j < {size}; j++) total += {y}[j] = exp{f}({y}[j] - top);
for (long j = 0; j < {size}; j++) {y}[j] /= total;"""
LABEL = """\
static inline const char *@_label(int place) {
    return @_labels[place];
}"""
BEST = """\
int best = 0;
for (int j = 1; j < $_OUTPUTS; j++) best = output[j] > output[best] ? j : best;
return best;"""


def prefix_for(path: Path) -> str:
    words = "_".join(re.findall("[A-Za-z0-9]+", path.stem))
    return words if words[:1].isalpha() else f"model_{words}".rstrip("_")


def as_header(blueprint: Blueprint, prefix: str) -> bytes:
    if not re.fullmatch("[A-Za-z][A-Za-z0-9_]*", prefix):
        raise ValueError(
            f"A prefix is a letter, then letters, digits or underscores: not {prefix!r}."
        )
    first, classes = blueprint.models[0], blueprint.classes
    real = answer = c.REALS[first.dtype.itemsize]
    sizes = {"OUTPUTS": first.sizes[-1] if classes is None else len(classes)}
    parts = [
        part for n, m in enumerate(blueprint.models) for part in _network(f"@_net{n}", m, real)
    ]
    if blueprint.encoder:
        from deltaprop.exporters.c_columns import CELLS, Columns

        columns, answer = Columns(blueprint.encoder), "double"
        sizes |= {"NUMBERS": len(columns.numbers), "CATEGORIES": len(columns.categories)}
        parts = columns.definitions() + parts
        manual = ["", *columns.manual()]
        parameters = CELLS
        lines = _averaging(blueprint)
    else:
        sizes = sizes | {"INPUTS": first.sizes[0]}
        manual = []
        parameters = f"const {real} *input"
        lines = ["@_net0(input, output);"]
    if blueprint.scale:
        parts.append(c.function("@_in_units", "double", blueprint.scale.restore, "y"))
        lines.append("output[0] = @_in_units(output[0]);")
    if blueprint.is_binary():
        lines += ["output[1] = output[0];", "output[0] = 1 - output[1];"]
    if classes is not None:
        parts.append(c.strings("@_labels", map(str, classes)))
        parts.append(LABEL)
        lines.append(BEST)
    head = f"{'void' if classes is None else 'int'} @_predict({parameters}, {answer} *output)"
    text = "\n\n".join(
        [
            _usage(blueprint, head, answer, manual),
            "#ifndef $_H\n#define $_H\n\n#include <math.h>",
            "\n".join(f"#define $_{name} {size}" for name, size in sizes.items()),
            *parts,
            c.block(f"static inline {head}", lines),
            "#endif\n",
        ]
    )
    return text.replace("@", prefix).replace("$", prefix.upper()).encode("ascii")


def _usage(blueprint: Blueprint, head: str, real: str, manual: list[str]) -> str:
    declarations, given = [f"{real} input[$_INPUTS] = {{0}};"], "input"
    if blueprint.encoder:
        declarations = [
            "double numbers[$_NUMBERS + 1] = {0};",
            "const char *categories[$_CATEGORIES + 1] = {0};",
        ]
        given = "numbers, categories"
    call = f"@_predict({given}, output);"
    meaning = "The output holds the prediction."
    if blueprint.classes is not None:
        call = f"const char *label = @_label(@_predict({given}, output));"
        meaning = "It gives the likeliest class's place, and the output holds the probabilities."
    lines = [
        f"A {c.string(blueprint.kind)[1:-1]}, exported by deltaprop.",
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


def _averaging(blueprint: Blueprint) -> list[str]:
    lines = [
        f"float input[{blueprint.models[0].inputs()}], y[$_OUTPUTS];",
        "@_encode(numbers, categories, input);",
        c.loop("j", "$_OUTPUTS", "output[j] = 0;"),
    ]
    for n in range(count := len(blueprint.models)):
        lines += [
            f"@_net{n}(input, y);",
            c.loop("j", "$_OUTPUTS", f"output[j] += (double)y[j] / {count};"),
        ]
    return lines


def _network(name: str, model: Model, real: str) -> list[str]:
    """The weights, and a function from the inputs to the outputs."""
    parts, lines = _features(name, model) if model.embedded else ([], [])
    below = "y0" if model.embedded else "input"
    for layer, rule in enumerate(model.activations):
        y = f"y{layer + 1}"
        size = model.sizes[layer + 1]
        own = f"{name}_layer{layer}"
        weights = model.weights()[layer]
        biases = model.biases()[layer]
        present = model.present(layer)
        parts.append(c.array(f"{own}_biases", biases))
        lines += [f"{real} {y}[{size}];", c.loop("j", size, f"{y}[j] = {own}_biases[j];")]
        if present.mean() > 2 / 3:  # so listing them would take more room
            parts.append(c.array(f"{own}_weights", weights))
            adding = f"{y}[j] += {below}[k] * {own}_weights[k * {size} + j];"
            lines.append(c.loop("k", len(weights), c.loop("j", size, adding)))
        else:  # each unit's connections in turn
            parts.append(c.array(f"{own}_starts", np.append(0, present.sum(axis=0).cumsum())))
            parts.append(c.array(f"{own}_sources", present.T.nonzero()[1]))
            parts.append(c.array(f"{own}_weights", weights.T[present.T]))
            adding = f"{y}[j] += {below}[{own}_sources[k]] * {own}_weights[k];"
            inner = c.loop("k", f"{own}_starts[j + 1]", adding, start=f"{own}_starts[j]")
            lines.append(c.loop("j", size, inner))
        if rule == Softmax():
            lines.append(SOFTMAX.format(real=real, y=y, size=size, f="f" * (real == "float")))
        else:
            parts.append(c.function(f"{own}_activation", real, rule.value, "z"))
            lines.append(c.loop("j", size, f"{y}[j] = {own}_activation({y}[j]);"))
        below = y
    lines.append(c.loop("j", model.sizes[-1], f"output[j] = {below}[j];"))
    return [
        *parts,
        c.block(f"static inline void {name}(const {real} *input, {real} *output)", lines),
    ]


def _features(name: str, model: Model) -> tuple[list[str], list[str]]:
    grids = embedding.directory(model.embedded, model.dtype)
    plain = model.plain_inputs()
    arrays = grids._asdict() | {
        "owners": grids.owners(),
        "table": model.parameters.parts()["table"],
    }
    del arrays["starts"]
    lines = [
        f"float y0[{model.sizes[0]}] = {{0}};",
        c.loop("j", plain, "y0[j] = input[j];"),
        LOOK_UP.format(name=name, grids=len(grids.cells), plain=plain, width=embedding.WIDTH),
    ]
    return [c.array(f"{name}_{what}", values) for what, values in arrays.items()], lines
