"""The graph by itself: a plain NumPy reading of each operation gives the oracle's numbers."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from oracle import Oracle

import deltaprop as dp
from deltaprop.graph import operations as op
from deltaprop.graph import passes
from deltaprop.rules.losses import Unit


def interpret(operations, net, X, T=None):
    values, results = {}, []
    for layer, parameters in enumerate(zip(net.weights, net.biases, strict=True)):
        values[passes.weights(layer)] = np.vstack(parameters)
    for each in operations:
        match each:
            case op.Load(_, _, outputs):
                values[outputs] = X
            case op.Linear(inputs, weights, sums):
                values[sums] = values[inputs] @ values[weights][:-1] + values[weights][-1]
            case op.Activate(rule, sums, outputs, slopes):
                values[outputs] = rule.value(values[sums])
                values[slopes] = rule.slope(values[sums], values[outputs])
            case op.OutputError(loss, rule, sums, outputs, slopes, deltas):
                unit = Unit(rule, values[sums], values[outputs], values[slopes])
                values[deltas] = loss.delta(T, unit) / len(X)
            case op.OutputDerivative(unit, _, _, slopes, deltas):
                values[deltas] = values[slopes] * np.eye(net.sizes[-1])[unit]
            case op.Backward(above, weights, slopes, deltas):
                values[deltas] = values[above] @ values[weights][:-1].T
                values[deltas] *= values[slopes] if slopes else 1
            case op.Gradient(inputs, deltas, descent):
                values[descent] = np.c_[values[inputs], np.ones(len(X))].T @ values[deltas]
            case op.Update(optimizer, _, _, descents, parameters):
                for descent, weights in zip(descents, parameters, strict=True):
                    values[weights] += optimizer.change(values[descent], (), [optimizer.rate])[0]
            case op.Store(buffer):
                results.append(values[buffer])
    return values, results


@pytest.mark.parametrize("sizes", [[3, 2], [3, 5, 4, 2]])
def test_a_training_step(sizes):
    net, optimizer = dp.Network(sizes, "tanh", dtype="float64"), dp.SGD(0.5)
    X, T = np.random.default_rng(0).random((7, 3)), np.eye(7, 2)
    values, _ = interpret(passes.training_step(net.model, optimizer), net, X, T)
    (oracle := Oracle(net)).train(X, T, optimizer, 7, 1)
    for layer, parameters in enumerate(zip(oracle.weights, oracle.biases, strict=True)):
        assert_allclose(values[passes.weights(layer)], np.vstack(parameters))


def test_the_jacobian_takes_one_forward_pass():
    net, X = dp.Network([3, 5, 4], "tanh", dtype="float64"), np.eye(3)
    operations = list(passes.jacobian(net.model))
    assert sum(isinstance(each, op.Linear) for each in operations) == 2
    differences = [(net.predict(X + h) - net.predict(X - h)) / 2e-6 for h in 1e-6 * np.eye(3)]
    expected = np.stack(differences, axis=-1)
    assert_allclose(np.stack(interpret(operations, net, X)[1], axis=1), expected, atol=1e-8)
    assert_allclose(net.predictor.jacobian(X), expected, atol=1e-8)
