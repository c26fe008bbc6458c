"""A network as a float `.net` file of FANN 2.2."""

import math

import numpy as np

from deltaprop.network.description import Description
from deltaprop.rules.activations import Activation, Gaussian, Linear, Sigmoid, Threshold
from deltaprop.rules.fann import FUNCTIONS, LARGEST_SUM

NUMBERS = {each.rule: n for n, each in enumerate(FUNCTIONS) if each.rule and not each.doubled}
LARGEST_INPUT = 1e6  # that a linear unit is sure to take without being clipped
# FANN reads these in this order. They are its defaults, and matter only to its training.
SETTINGS = """network_type=0 learning_momentum=0 training_algorithm=2 train_error_function=1
train_stop_function=0 cascade_output_change_fraction=0.01 quickprop_decay=-0.0001 quickprop_mu=1.75
rprop_increase_factor=1.2 rprop_decrease_factor=0.5 rprop_delta_min=0 rprop_delta_max=50
rprop_delta_zero=0.1 cascade_output_stagnation_epochs=12 cascade_candidate_change_fraction=0.01
cascade_candidate_stagnation_epochs=12 cascade_max_out_epochs=150 cascade_min_out_epochs=50
cascade_max_cand_epochs=150 cascade_min_cand_epochs=50 cascade_num_candidate_groups=2
bit_fail_limit=0.35 cascade_candidate_limit=1000 cascade_weight_multiplier=0.4
cascade_activation_functions_count=1 cascade_activation_functions=3
cascade_activation_steepnesses_count=1 cascade_activation_steepnesses=0.5"""


def as_fann(description: Description) -> bytes:
    if description.table:
        raise ValueError("FANN has no form for a table model's columns. Export it as .h or .onnx.")
    model = description.networks[0].model
    neurons, connections = ["(0, 0, 0)"] * (model.sizes[0] + 1), []
    first, largest = 0, LARGEST_INPUT
    for layer, activation in enumerate(model.activations):
        number, factor, shift = _as_function(activation)
        weights = factor * np.vstack([model.weights()[layer], model.biases()[layer] - shift])
        present = np.vstack([model.present(layer), np.ones(model.sizes[layer + 1], bool)])
        steepness = 0.5
        largest = max(np.append(np.full(len(weights) - 1, largest), 1) @ np.abs(weights))
        if isinstance(activation, Linear):  # so that FANN does not clip it
            steepness = 2.0 ** -max(math.ceil(math.log2(largest / LARGEST_SUM + 1e-30)), 1)
        else:
            largest = 1
        for own, sources in zip(weights.T / steepness, map(np.flatnonzero, present.T), strict=True):
            neurons.append(f"({len(sources)}, {number}, {steepness!r})")
            connections += [f"({first + k}, {own[k]:.17g})" for k in sources.tolist()]
        neurons.append("(0, 0, 0)")
        first += len(weights)
    full = sum((a + 1) * b for a, b in zip(model.sizes, model.sizes[1:], strict=False))
    rate = 1 if len(connections) == full else min(len(connections) / full, 0.999)
    lines = [
        *("FANN_FLO_2.1", f"num_layers={len(model.sizes)}", "learning_rate=0.7"),
        f"connection_rate={rate:f}",
        *SETTINGS.split(),
        "layer_sizes=" + " ".join(str(size + 1) for size in model.sizes),
        "scale_included=0",
        "neurons (num_inputs, activation_function, activation_steepness)=" + " ".join(neurons),
        "connections (connected_to_neuron, weight)=" + " ".join(connections),
    ]
    return "".join(f"{line}\n" for line in lines).encode()


def _as_function(activation: Activation) -> tuple[int, float, float]:
    """FANN's function, which is to be given factor × (z − shift)."""
    match activation:
        case Linear(beta):
            return NUMBERS[Linear()], beta, 0
        case Threshold(theta):
            return NUMBERS[Threshold()], 1, theta
        case Sigmoid(gamma):
            return NUMBERS[Sigmoid(gamma=2)], gamma / 2, 0
        case Gaussian(mu, sigma):
            return NUMBERS[Gaussian()], 1 / sigma, mu
    if activation not in NUMBERS:
        raise ValueError(f"FANN has no activation {activation}. Export it as .h or .onnx.")
    return NUMBERS[activation], 1, 0
