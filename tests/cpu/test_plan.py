"""The planner alone: what it chooses, and that its parts cover the work once."""

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

import deltaprop as dp
from deltaprop.cpu.plan.costs import Strategy
from deltaprop.cpu.plan.lowering import each_micro_batch
from deltaprop.cpu.plan.packing import OperandPacker, split
from deltaprop.cpu.plan.partition import BARRIER, Partition
from deltaprop.cpu.plan.strategy import choose_plan
from deltaprop.cpu.plan.task import InputFormat, Task
from deltaprop.cpu.plan.updates import end_step
from deltaprop.cpu.plan.workspace import Workspace

FLOAT = np.dtype(np.float32)


def planned(sizes, batch, threads):
    model = dp.Network(sizes).model
    task = Task("train", InputFormat(FLOAT), batch, threads, optimizer=dp.SGD())
    return model, task, choose_plan(model, task)


def test_the_strategy_follows_the_shape():
    assert planned([2, 4, 1], 32, 8)[2].partitions == 1
    assert planned([50, 100, 7], 2000, 2)[2].strategies[0] is Strategy.EXAMPLES
    assert planned([2000, 1000, 10], 4, 2)[2].strategies[0] is Strategy.UNITS
    assert planned([2000, 1000, 10], 400, 2)[2].strategies[0] is Strategy.COLUMNS


@settings(max_examples=40)
@given(
    st.lists(st.integers(1, 600), min_size=2, max_size=4), st.integers(1, 700), st.integers(1, 5)
)
def test_partitions_cover_everything_once_and_wait_alike(sizes, batch, threads):
    model, task, plan = planned(sizes, batch, threads)
    work = Workspace(model, task, plan, model.parameters.like(0))
    parts = [Partition(work, rank) for rank in range(plan.partitions)]
    assert (plan.threads or plan.partitions) <= threads
    for layer, size in enumerate(sizes[:-1]):
        passed, summed = np.zeros((2, plan.micro_batch, size))
        updated = np.zeros(size)
        for part in parts:
            passed[part.passing(layer)] += 1
            share = len(range(sizes[layer + 1])[part.columns(layer)]) / sizes[layer + 1]
            summed[part.summing(layer)] += share
            updated[part.updating(layer)] += 1
        assert (passed == 1).all() and np.allclose(summed, 1) and (updated == 1).all()
    assert len({[*each_micro_batch(p), *end_step(p)].count(BARRIER) for p in parts}) == 1


@given(st.integers(0, 500), st.integers(1, 9), st.sampled_from([1, 16]))
def test_split(total, parts, unit):
    pieces = [range(total)[piece] for piece in split(total, parts, unit)]
    assert [number for piece in pieces for number in piece] == list(range(total))
    assert all(piece.start % unit == 0 for piece in pieces if piece)
    assert max(map(len, pieces)) - min(map(len, pieces)) < 2 * unit


@given(st.integers(1, 300), st.integers(1, 40), st.booleans())
def test_blocks_are_the_right_operand_cut_into_panels(depth, vectors, tall):
    right = np.arange(depth * vectors * 16, dtype=FLOAT).reshape(depth, -1)
    blocks = list(OperandPacker(FLOAT).blocks(right, tall, rows=2))
    assert (np.hstack([panel for block in blocks for panel in block.panels]) == right).all()
