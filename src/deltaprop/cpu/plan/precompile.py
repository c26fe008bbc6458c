"""Compiling, at a task's first use, every kernel that it could need for another shape.

Sizes decide which kernels a plan calls. Without this, a larger batch or a wider layer would stop
for the compiler again some day.
"""

from itertools import chain

from deltaprop.cpu.plan.costs import NO_LAYER, Strategy
from deltaprop.cpu.plan.lowering import each_micro_batch
from deltaprop.cpu.plan.partition import Partition
from deltaprop.cpu.plan.strategy import Plan, rounded_layers
from deltaprop.cpu.plan.task import InputFormat, Task
from deltaprop.cpu.plan.updates import end_step
from deltaprop.cpu.plan.workspace import Workspace
from deltaprop.graph.model import Model
from deltaprop.graph.parameters import ParameterBuffer
from deltaprop.rules.activations import Custom

WIDTH = 320  # enough for operands to be packed
CASES = (128, Strategy.EXAMPLES), (128, Strategy.UNITS), (2, Strategy.UNITS), (1, Strategy.UNITS)


def precompile(model: Model, task: Task) -> None:
    """Plan the task on a stand-in network, in each case that has kernels of its own."""
    hidden = [WIDTH] * (len(model.activations) - 1)
    outputs = 2 if task.goes_backward_for_each_output() else WIDTH
    sizes = (WIDTH + model.sizes[0] - model.plain_inputs(), *hidden, outputs)
    model = model._replace(
        sizes=sizes,
        parameters=ParameterBuffer(sizes, model.dtype, 1, model.parameters.embedded),
        masks=model.masks and ParameterBuffer(sizes, model.masks.flat.dtype, 1),
        most_inputs=(1,) * len(sizes),
    )
    dense = InputFormat(task.inputs.dtype, strided=task.inputs.strided)
    formats = [task.inputs] if task.inputs.index_dtype else [dense, dense._replace(nonzeros=WIDTH)]
    for inputs in formats:
        for batch, strategy in CASES:
            _plan(model, task._replace(inputs=inputs, batch=batch), strategy)
    if not task.goes_backward_for_each_output() and Custom not in map(type, model.activations):
        for batch in (128, 256):  # of one micro-batch, and of two
            _plan(model, task._replace(inputs=dense, batch=batch), Strategy.EXAMPLES, across=1)
    if model.masks and task._replace(batch=1).steps_by_example():
        _plan(model, task._replace(inputs=dense, batch=1), Strategy.LISTED)
    _plan(model, Task("scan", dense, 1), Strategy.EXAMPLES)


def _plan(model: Model, task: Task, strategy: Strategy, across: int = NO_LAYER) -> None:
    depth = task.depth(model)
    strategies = [strategy] * depth + [Strategy.EXAMPLES] * (len(model.sizes) - depth)
    if model.embedded and strategies[0] is Strategy.UNITS:
        strategies[0] = Strategy.WEIGHTS
    state = model.parameters.like(task.optimizer.state_size) if task.optimizer else None
    if across < NO_LAYER:
        plan = Plan(1, 128, tuple(strategies), across)
    else:
        plan = Plan(2, task.batch, tuple(strategies), rounded=rounded_layers(model, task))
    part = Partition(Workspace(model, task, plan, state), rank=0)
    list(chain(each_micro_batch(part), end_step(part)))
