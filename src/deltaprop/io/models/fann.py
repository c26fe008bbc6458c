"""Reading FANN's float `.net` files: lines of NAME=VALUE, with the network in the last two."""

from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np

from deltaprop.documents import ModelFileError
from deltaprop.network import Network
from deltaprop.network.assembly import Dense, assemble
from deltaprop.rules.activations import Linear, Threshold
from deltaprop.rules.fann import FUNCTIONS, LARGEST_SUM, Function
from deltaprop.support.arrays import Numbers

LARGEST_FILE, MOST_WEIGHTS, MOST_LAYERS = 256_000_000, 50_000_000, 100
FLAT_FROM = 8  # no sigmoid or Gaussian changes beyond, so FANN's clipping does not show
PUNCTUATION = bytes.maketrans(b"()", b"  ")


def is_fann(path: Path) -> bool:
    with path.open("rb") as file:
        return b"FANN_F" in file.read(16)


def read_fann(path: Path) -> Network:
    """With any stored scaling built in, so that it takes and gives unscaled values."""
    try:
        if path.stat().st_size > LARGEST_FILE:
            raise ValueError(f"it has over {LARGEST_FILE:,} bytes")
        return _network(_Fields(path.read_bytes()))
    except ValueError as error:
        raise ModelFileError(f"{path} is a FANN file that cannot be read: {error}.") from None


class _Fields:
    def __init__(self, content: bytes) -> None:
        version, *lines = content.strip().splitlines()
        if b"FANN_FIX" in version:
            raise ValueError("it is in fixed point. Save it with fann_save")
        if b"FANN_FLO_2." not in version:
            raise ValueError("it is not of version 2. Open it in FANN 2, and save it again")
        pairs = (line.partition(b"=") for line in lines)
        self._texts = {name.partition(b"(")[0].strip(): text for name, _, text in pairs}

    def flag(self, name: str) -> bool:
        return name.encode() in self._texts and bool(self.numbers(name, 1).any())

    def numbers(self, name: str, width: int) -> Numbers:
        """In rows of this width."""
        if (text := self._texts.get(name.encode())) is None:
            raise ValueError(f"it has no line {name}, so it may be cut short")
        if text.count(b"(") != text.count(b")"):
            raise ValueError(f"its line {name} is cut short")
        try:
            found = np.array(text.translate(PUNCTUATION).replace(b", ", b" ").split(), float)
        except ValueError:
            raise ValueError(
                f"its line {name} holds more than numbers with a decimal point"
            ) from None
        if not found.size or found.size % width or not np.isfinite(found).all():
            raise ValueError(f"its line {name} has a number too few, or one that is not finite")
        return found.reshape(-1, width)


def _network(fields: _Fields) -> Network:
    if fields.flag("network_type") or fields.flag("shortcut_connections"):
        raise ValueError("it is a shortcut network, whose connections skip layers")
    sizes = _counts(fields.numbers("layer_sizes", 1)[:, 0] - 1).tolist()  # without the bias neurons
    if not (2 <= len(sizes) <= MOST_LAYERS and min(sizes)):
        raise ValueError(f"it must have from 2 to {MOST_LAYERS} layers, none of them empty")
    if sum(a * b for a, b in pairwise([*sizes, sizes[-1]])) > MOST_WEIGHTS:
        raise ValueError(f"its layers have room for over {MOST_WEIGHTS:,} connections")
    neurons, connections = fields.numbers("neurons", 3), fields.numbers("connections", 2)
    firsts, counts = np.cumsum([0, *sizes]) + np.arange(len(sizes) + 1), _counts(neurons[:, 0])
    if (len(neurons), len(connections)) != (firsts[-1], counts.sum()):
        raise ValueError("its neurons or connections are not as many as it says")
    sources, starts = _counts(connections[:, 0]), np.cumsum([0, *counts])

    scaled = fields.flag("scale_included")
    factors, shifts = _scaling(fields, "in", sizes[0]) if scaled else (1.0, 0.0)
    layers = []
    for n, (fan_in, size) in enumerate(pairwise(sizes)):
        units = slice(firsts[n + 1], firsts[n + 1] + size)
        own = slice(starts[units.start], starts[units.stop])
        places = sources[own] - firsts[n], np.repeat(np.arange(size), counts[units])
        if ((places[0] < 0) | (places[0] > fan_in)).any():
            raise ValueError(f"a connection into layer {n + 1} is not from the layer before it")
        weights, present = np.zeros((fan_in + 1, size)), np.zeros((fan_in + 1, size), bool)
        np.add.at(weights, places, connections[own, 1])
        present[places] = True
        function, steepness = _function(neurons[units, 1:], n + 1)
        assert function.rule is not None
        weights *= steepness
        layers.append(
            Dense(weights[:-1], weights[-1], function.rule, present[:-1]).after(factors, shifts)
        )
        factors, shifts = (2.0, -1.0) if function.doubled else (1.0, 0.0)
    if scaled:  # the outputs' scaling is undone
        factor, shift = _scaling(fields, "out", sizes[-1])
        factors, shifts = factors / factor, (shifts - shift) / factor
    if scaled or function.doubled:
        each = np.eye(sizes[-1], dtype=bool)
        layers.append(Dense(each * 1.0, np.zeros(len(each)), Linear(), each).after(factors, shifts))
    return assemble(layers, "float64" if scaled else "float32")


def _counts(numbers: Numbers) -> Numbers:
    if ((numbers < 0) | (numbers > 2**31) | (numbers % 1 != 0)).any():
        raise ValueError("a count or an index is not a whole number within range")
    return numbers.astype(np.int64)


def _function(neurons: Numbers, layer: int) -> tuple[Function, Numbers]:
    """From each unit's function and steepness."""
    number, *others = np.unique(_counts(neurons[:, 0])).tolist()
    if others:
        raise ValueError(f"the units of layer {layer} have different activation functions")
    function = FUNCTIONS[number] if number < len(FUNCTIONS) else Function(f"number {number}")
    if function.rule is None:
        raise ValueError(f"deltaprop has no activation function like {function.name}")
    steepness = neurons[:, 1]
    steepest = np.inf if isinstance(function.rule, Threshold) else LARGEST_SUM / FLAT_FROM
    if (odd := steepness[(steepness <= 0) | (steepness > steepest)]).size:
        raise ValueError(f"at the steepness {odd[0]:g}, FANN clips the sums of layer {layer}")
    return function, steepness


def _scaling(fields: _Fields, side: str, size: int) -> tuple[Any, Any]:
    """A scaled value is factor × value + shift."""
    names = "mean", "deviation", "new_min", "factor"
    mean, deviation, low, factor = (fields.numbers(f"scale_{n}_{side}", size)[0] for n in names)
    if not (deviation.all() and factor.all()):
        raise ValueError("its scaling divides by 0, as a column was constant")
    return factor / deviation, (1 - mean / deviation) * factor + low
