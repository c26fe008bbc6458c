"""A quantised network in C: a function of integers alone, and the floating point around it."""

from deltaprop.exporters import c_network
from deltaprop.exporters import c_text as c
from deltaprop.exporters.quantisation import TOP, Layer, Quantised
from deltaprop.graph import passes
from deltaprop.graph.model import Model

OFFSET = 128  # added to each stored weight: unsigned bytes load and multiply sooner
UNROLLED = 16


def integer_head(name: str) -> str:
    return f"void {name}(const uint8_t *input, int16_t *output)"


def definitions(name: str, integer_name: str, model: Model, real: str, own: Quantised) -> list[str]:
    """They end with a function like that of `c_network`."""
    parts, lines, last = list[str](), list[str](), len(own.layers)
    names = ["input", *(f"y{n}" for n in range(1, last)), "output"]
    for n, layer in enumerate(own.layers):
        lines += [f"uint8_t {names[n + 1]}[{model.sizes[n + 1]}];"] * (n + 1 < last)
        defined, run = _layer(f"{name}_layer{n}", layer, names[n], names[n + 1])
        parts, lines = parts + defined, lines + run
    parts.append(c.block(f"static inline {integer_head(integer_name)}", lines))

    operations = list(passes.prediction(model, last))
    before = c_network.code(name, model, real, operations[:1])
    after = c_network.code(name, model, real, operations[-2:])
    scales = {"input_lows": own.inputs.low, "input_factors": own.inputs.inverse_step()}
    scales |= {"output_lows": own.sums.low, "output_steps": own.sums.step}
    low, factor, origin, step = arrays = [
        c.array(f"{name}_{what}", values.astype(model.dtype)) for what, values in scales.items()
    ]
    scaled = f"const {real} x = (y0[j] - {low.at('j')}) * {factor.at('j')} + 0.5f;"
    between = [
        f"uint8_t integers[{model.sizes[0]}];",
        f"int16_t sums[{model.sizes[-1]}];",
        f"{real} y{last}[{model.sizes[-1]}];",
        c.loop(
            "j",
            model.sizes[0],
            scaled,
            f"integers[j] = x > {TOP} ? {TOP} : x > 0 ? (uint8_t)x : 0;",
        ),
        f"{integer_name}(integers, sums);",
        c.loop("j", model.sizes[-1], f"y{last}[j] = {origin.at('j')} + {step.at('j')} * sums[j];"),
    ]
    code = [*parts, *arrays, *before[0], *after[0]], [*before[1], *between, *after[1]]
    return c_network.function(name, real, code)


def stack_bytes(model: Model) -> int:
    reals = model.sizes[-1] + model.sizes[0] * bool(model.embedded)
    return sum(model.sizes) + model.sizes[-1] + reals * model.dtype.itemsize


def _layer(name: str, layer: Layer, below: str, y: str) -> c_network.Code:
    (fan_in, size), (low, high) = layer.weights.shape, layer.bounds
    weights = c.array(f"{name}_weights", layer.weights.T.astype(int) + OFFSET)
    biases = c.array(f"{name}_biases", layer.biases)
    shifts = c.array(f"{name}_shifts", layer.shifts)
    parts, result = [weights, biases, shifts], "sum"
    if layer.lookup is not None:
        parts.append(lookup := c.array(f"{name}_activation", layer.lookup))
        result = lookup.at("sum")

    def products(count: int) -> list[str]:
        return [f"$_ADD(sum, w, x, {k});" for k in range(count)]

    turns, rest = divmod(fan_in, UNROLLED)
    turn = [*products(UNROLLED), f"$_SKIP(w, x, {UNROLLED});"]
    unit = [
        f"const uint8_t *x = {below};",
        f"int32_t sum = (int32_t){biases.at('j')} - offsets;",
        *([c.loop("k", turns, *turn)] if turns > 1 else turn * turns),
        *([*products(rest), f"$_SKIP(w, x, {rest});"] if rest else []),
        f"sum >>= {shifts.at('j')};",
        f"sum = sum < {low} ? {low} : sum > {high} ? {high} : sum;",
        f"{y}[j] = ({'int16_t' if low else 'uint8_t'}){result};",
    ]
    lines = [
        f"const uint8_t *w = {weights.name};",
        "int32_t offsets = 0;",
        c.loop("k", fan_in, f"offsets += {below}[k];"),
        f"offsets *= {OFFSET};",
        c.loop("j", size, *unit),
    ]
    return list(parts), [c.block("", lines).lstrip()]


PRODUCTS = """\
#if defined __AVR_HAVE_MUL__ /* 12 cycles, where the compiler's own code takes over 30 */
#define $_ADD(sum, w, x, k) __asm__( \\
    "lpm r0, Z+ \\n ld r1, X+ \\n mul r0, r1 \\n add %A0, r0 \\n adc %B0, r1 \\n" \\
    "clr r1 \\n adc %C0, r1 \\n adc %D0, r1" : "+r"(sum), "+z"(w), "+x"(x) : : "memory")
#define $_SKIP(w, x, count)
#elif defined __AVR__
#define $_ADD(sum, w, x, k) sum += (uint16_t)((uint16_t)$_NEXT(w) * *x++)
#define $_SKIP(w, x, count)
#else
#define $_ADD(sum, w, x, k) sum += (int32_t)w[k] * x[k]
#define $_SKIP(w, x, count) w += count, x += count
#endif"""
