"""The ways of working that keep memory and time in step with the job give the plain answers."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import deltaprop as dp
from deltaprop.cpu import Examples
from deltaprop.inspection.shuffling import Shuffler, work_for_a_row
from deltaprop.tabular.ensemble import calibration


def test_calibration_takes_less_memory_than_the_outputs_that_it_is_given(monkeypatch):
    random = np.random.default_rng(0)
    outputs = random.dirichlet(np.ones(500), 2000).astype(np.float32)
    fold = Examples(outputs, outputs.argmax(axis=1))

    def calibrated(cells):
        monkeypatch.setattr(calibration, "CELLS_AT_ONCE", cells)
        net, given = dp.Network([2, 500], output="softmax"), outputs.copy()
        tracemalloc.start()
        calibration.calibrate([net.model], [given], [fold])
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return net.predict([1, -1]), peak

    (whole, _), (in_blocks, peak) = calibrated(2**30), calibrated(2**15)
    assert_allclose(in_blocks, whole, rtol=1e-3)
    assert peak < outputs.nbytes


@pytest.mark.parametrize("kind", ["plain", "embedded"])
def test_shuffling_the_inputs_of_a_wide_network(kind):
    random = np.random.default_rng(0)
    inputs, order = random.random((200, 40), np.float32), random.permutation(200)
    net = dp.Network([40, 6, 5, 3], "tanh", "softmax")
    if kind == "embedded":
        model = dp.TableRegressor(0.1, hidden_layer_sizes=[6], epochs=3, random_state=0)
        net = model.fit(pd.DataFrame(inputs), inputs[:, 0]).networks_[0]
        inputs = random.random((200, net.model.inputs()), np.float32) * 9
        assert net.model.embedded
    assert work_for_a_row(net) < 100
    shuffler = Shuffler(net, inputs, order)
    for places in ([], [0], [3, inputs.shape[1] - 1]):
        shuffled = inputs.copy()
        shuffled[:, places] = inputs[order][:, places]
        assert_allclose(shuffler.outputs(places), net.predict(shuffled), atol=1e-5)
