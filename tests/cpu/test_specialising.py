"""Compiling a step for its shape: it changes no bit, and happens only when it will be repaid."""

import math
import signal
import sys

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from test_oracle import HEADS, HIDDEN, OPTIMIZERS, make, plans, seeds

import deltaprop as dp
from deltaprop.cpu.codegen import cache, compiler, machine
from deltaprop.cpu.plan.costs import Strategy
from deltaprop.cpu.runtime import script


@pytest.fixture(autouse=True)
def new_process(monkeypatch, tmp_path):
    """With no shape compiled, though the general kernels are."""
    read, write = cache.read, cache.write
    monkeypatch.setattr(script, "_seconds", {})
    monkeypatch.setattr(script, "_uncached", set())
    monkeypatch.setattr(cache, "read", lambda name: None if "shape" in name else read(name))
    monkeypatch.setattr(cache, "write", lambda name, code: "shape" in name or write(name, code))
    general = {name: entry for name, entry in compiler._addresses.items() if "shape" not in name}
    monkeypatch.setattr(compiler, "_addresses", general)


def shapes_compiled():
    return sum("shape" in name for name in compiler._addresses)


def in_each_tier(monkeypatch, work):
    """At once, or never."""
    results = []
    for specialising in (False, True):

        def record(self, *_, wanted=specialising):
            return wanted and not self._fusions and self.specialise(may_compile=True)

        monkeypatch.setattr(script.Specialiser, "record", record)
        results.append(work())
    assert shapes_compiled()
    return results


@settings(max_examples=25)
@example(
    sizes=[3, 9],
    outputs=3,
    rules=(HIDDEN[2], HEADS[1], OPTIMIZERS[0]),
    batch=3,
    plan=(1, [Strategy.EXAMPLES], 3, 0),
    seed=0,
)
@given(
    sizes=st.lists(st.integers(1, 20), min_size=1, max_size=2),
    outputs=st.integers(1, 5),
    rules=st.tuples(*map(st.sampled_from, (HIDDEN[2:10], HEADS[:7], OPTIMIZERS))),
    batch=st.sampled_from([1, 1, 3, 20]),
    plan=plans.filter(lambda plan: plan[0] < 3),
    seed=seeds,
)
def test_the_bits_are_the_same(monkeypatch, force_plan, sizes, outputs, rules, batch, plan, seed):
    force_plan(*plan)
    hidden, head, optimizer = rules
    sizes = [*sizes, max(outputs, 2) if head[0] == dp.Softmax() else outputs]
    options = {"l2": 0.01, "dropout": 0.2} if seed % 3 == 0 else {}

    def work():
        net, X, T = make(sizes, hidden, head, 2 * batch + 1, seed, "float32", masked=seed % 5 == 0)
        histories = [net.train(X, T, optimizer, batch, epochs=2, **options) for _ in range(2)]
        return histories, net.model.parameters.flat.tobytes(), net._trainer.state.flat.tobytes()

    general, specialised = in_each_tier(monkeypatch, work)
    assert general == specialised


def test_the_bits_are_the_same_in_lanes_and_in_prediction(monkeypatch):
    X = np.random.default_rng(0).normal(size=(5000, 6))

    def work():
        nets = [dp.Network([6, 7, 3], "tanh", "softmax", seed=seed) for seed in range(20)]
        options = {"epochs": 3, "batch_size": 2, "callback": lambda _: False}
        histories = dp.train_many(nets, X[:9], np.arange(9) % 3, dp.Adam(), **options)
        return histories, [nets[-1].predict(X).tobytes() for _ in range(2)]

    general, specialised = in_each_tier(monkeypatch, work)
    assert general == specialised


def test_a_shape_is_compiled_only_for_work_that_repays_it(xor):
    net = dp.Network([2, 3, 1])
    net.train(*xor, dp.SGD(), epochs=1)
    specialiser = net._trainer._program.specialiser
    assert not specialiser.record(100_000, 0.01, to_come=100_000)
    assert not specialiser.record(1, 0.01, to_come=math.inf), "its calls are long"
    assert not shapes_compiled()
    assert specialiser.record(100_000, 0.01, to_come=10**8)

    twin = dp.Network([2, 3, 1])
    twin.train(*xor, dp.SGD(0.3), epochs=1)
    assert twin._trainer._program.specialiser.record(100_000, 0.01, to_come=0), "it is cached"
    assert shapes_compiled() == 1


def test_ctrl_c_in_a_destructor_of_llvms_is_not_lost(monkeypatch, xor):
    class Interrupted:
        def __del__(self):
            signal.raise_signal(signal.SIGINT)

    net, translate = dp.Network([2, 3, 1]), machine.translate
    net.train(*xor, epochs=1)
    monkeypatch.setattr(machine, "translate", lambda *given: Interrupted() and translate(*given))
    with pytest.raises(KeyboardInterrupt):
        net._trainer._program.specialiser.specialise(may_compile=True)


def test_the_cache_keeps_the_newest_shapes(monkeypatch, tmp_path):
    monkeypatch.undo()
    monkeypatch.setattr(cache, "_folder", lambda: tmp_path)
    monkeypatch.setattr(cache, "MOST_SHAPES", 3)
    for name in ("dp0", *(f"shape{number}" for number in range(9))):
        cache.write(name, b"code")
    assert (
        len(list(tmp_path.iterdir())) == 4 and cache.read("dp0") == cache.read("shape8") == b"code"
    )


def test_ctrl_c_in_a_destructor_while_tracing_is_raised_and_not_reported(monkeypatch):
    class Interrupted:
        def __del__(self):
            signal.raise_signal(signal.SIGINT)

    monkeypatch.setattr(sys, "unraisablehook", (reports := []).append)
    with pytest.raises(KeyboardInterrupt), compiler._keeping_ctrl_c(defer=False):
        Interrupted()
    assert not reports
