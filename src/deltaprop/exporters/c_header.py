"""A model as one C99 header. `@` stands for the prefix, and `$` for it in capitals, until the end:
no user's text can hold either, as both are written in octal there."""

import re
import textwrap
from collections.abc import Sequence
from pathlib import Path

from deltaprop.exporters import c_integers, c_network
from deltaprop.exporters import c_text as c
from deltaprop.exporters.quantisation import Quantised
from deltaprop.graph import footprint
from deltaprop.network.description import Description

FRAMES = 64  # bytes of stack, for saved registers and the math library
INTEGERS = f"""
This call links no floating point:

    {c_integers.integer_head("@_predict_int8")};

Give it round((x - @_net0_input_lows[j]) * @_net0_input_factors[j]), within 0 to 255.
It gives the output units' sums, each as a number of @_net0_output_steps[j] from
@_net0_output_lows[j]. For classes, the highest wins; with one unit, the second if above 0."""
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


def as_header(
    description: Description, prefix: str, quantised: Sequence[Quantised]
) -> tuple[bytes, str]:
    """And a sentence on the memory that it needs."""
    if not re.fullmatch("[A-Za-z][A-Za-z0-9_]*", prefix):
        raise ValueError(
            f"A prefix is a letter, then letters, digits or underscores: not {prefix!r}."
        )
    first, classes, table = description.networks[0], description.classes, description.table
    real = answer = c.REALS[first.dtype.itemsize]
    sizes = {"OUTPUTS": first.sizes[-1] if classes is None else len(classes)}
    parts = [c_integers.PRODUCTS] * bool(quantised)
    for n, network in enumerate(description.networks):
        if quantised:
            name = f"@_net{n}_int8" if table else "@_predict_int8"
            parts += c_integers.definitions(f"@_net{n}", name, network.model, real, quantised[n])
        else:
            parts += c_network.definitions(f"@_net{n}", network.model, real)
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
        manual = INTEGERS.splitlines() * bool(quantised)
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
    needs = _needs(description, parts, bool(quantised))
    text = "\n\n".join(
        [
            _usage(description, head, answer, [*manual, "", *textwrap.wrap(needs, 92)]),
            "#ifndef $_H\n#define $_H",
            c.PLATFORM,
            "\n".join(f"#define $_{name} {size}" for name, size in sizes.items()),
            *parts,
            c.block(f"static inline {head}", lines),
            "#endif\n",
        ]
    )
    return text.replace("@", prefix).replace("$", prefix.upper()).encode("ascii"), needs


def _needs(description: Description, parts: list[str], integers: bool) -> str:
    constants = sum(part.size for part in parts if isinstance(part, c.Array))
    models = [network.model for network in description.networks]
    inputs = len(description.table.encoder.inputs) if description.table else 0
    code = footprint.code_bytes(sum(len(model.activations) for model in models), inputs)
    stack = max(map((c_integers if integers else c_network).stack_bytes, models))
    stack += 4 * (inputs + models[0].sizes[-1] * bool(inputs)) + FRAMES
    return (
        f"It needs about {constants + code:,} bytes of flash, of which {constants:,} are "
        f"constants, and about {stack:,} bytes of RAM, on the stack."
    )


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
