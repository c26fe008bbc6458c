"""Quantising a model on a sample, and measuring what that does to its answers."""

from typing import Any

import numpy as np

from deltaprop.exporters.quantisation import Quantised, quantise
from deltaprop.network import checks
from deltaprop.network.description import Description
from deltaprop.rules.activations import Softmax
from deltaprop.support.arrays import Numbers

LEAST_AGREEMENT, LARGEST_MISS = 0.9, 0.1
MOST_CELLS = 20_000_000  # rows times the widest layer; beyond, evenly spaced rows are taken


def quantise_on(description: Description, sample: Any) -> tuple[list[Quantised], str]:
    """Each network; and how well they agree with the model, in words."""
    inputs = _inputs(description, sample)
    widest = max(max(each.sizes) for each in description.networks)
    inputs = inputs[:: inputs.shape[0] * widest // MOST_CELLS + 1]
    inputs = inputs.toarray() if hasattr(inputs, "toarray") else inputs
    if not (inputs != inputs[:1]).any():
        raise ValueError("The sample needs rows that differ, and span the inputs' ranges.")
    quantised, exact, rounded = [], [], []
    for network in description.networks:
        own = np.ascontiguousarray(inputs[:, : network.model.inputs()])
        exact.append(network.predict(own))
        first_layer = network.predictor.outputs(own, 0) if network.model.embedded else own
        with np.errstate(over="ignore"):
            quantised.append(quantise(network.model, first_layer))
            rounded.append(quantised[-1].outputs(first_layer))
    rows = f"on the sample's {len(inputs):,} rows"
    before, after = (_answers(description, outputs) for outputs in (exact, rounded))
    if before.ndim == 1:
        sound = (share := np.mean(before == after)) >= LEAST_AGREEMENT
        said = f"In int8 it gives the same class {rows} {share:.2%} of the time."
    else:
        spreads = np.maximum(before.std(axis=0), 1e-3 * np.abs(before).max() + 1e-30)
        share = np.sqrt(np.mean(np.square((after - before) / spreads)))
        sound = share <= LARGEST_MISS
        said = f"In int8 its outputs {rows} are off by {share:.2%} of their standard deviation."
    if not sound:
        raise ValueError(
            f"{said} That is too far off, so nothing is written. Take outliers out of the sample, "
            "train on scaled inputs or with weight decay, or export without a precision."
        )
    return quantised, said


def _inputs(description: Description, sample: Any) -> Any:
    if table := description.table:
        from deltaprop.tabular.frames import as_table

        return table.encode(as_table(sample))
    if description.feature_names is not None and hasattr(sample, "columns"):
        if missing := set(description.feature_names) - set(sample.columns):
            raise ValueError(f"The sample lacks the column {min(missing)!r}.")
        sample = sample[list(description.feature_names)]
    model = description.networks[0].model
    checks.require_finite(
        inputs := checks.as_inputs(model, sample, "sample"), model.dtype, "sample"
    )
    return inputs


def _answers(description: Description, outputs: list[Numbers]) -> Numbers:
    """Classes' indices, or [row, output] values."""
    if table := description.table:
        answers = table.combine(outputs)
        return np.asarray(answers if table.classes is None else table.decide(answers))
    if description.is_binary():
        return np.asarray(outputs[0][:, 0] > 0.5)
    chooses = description.networks[0].activations[-1] == Softmax()
    return np.asarray(outputs[0].argmax(axis=1)) if chooses else outputs[0]
