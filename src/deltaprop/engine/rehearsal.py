"""Compiling, at a task's first use, every kernel that it could need for another shape.

Sizes decide which kernels a plan calls. Without this, a larger batch or a wider layer would stop
for the compiler again some day.
"""

from itertools import chain

from deltaprop.engine.changes import close_step
from deltaprop.engine.layout import Model, Planes
from deltaprop.engine.member import Member
from deltaprop.engine.passes import each_round
from deltaprop.engine.sharing import Sharing, Way
from deltaprop.engine.task import Source, Task
from deltaprop.engine.workspace import Workspace

WIDTH = 320  # enough for operands to be packed


def rehearse(model: Model, task: Task) -> None:
    """Plan the task on a stand-in network, in each of the ways that a shape might choose."""
    sizes = (WIDTH + model.sizes[0] - model.plain_inputs(), *[WIDTH] * len(model.activations))
    model = model._replace(
        sizes=sizes,
        parameters=Planes(sizes, model.dtype, 1, model.parameters.looked_up),
        masks=model.masks and Planes(sizes, model.masks.flat.dtype, 1),
        most_inputs=(1,) * len(sizes),
    )
    dense = Source(task.source.dtype, strided=task.source.strided)
    sources = [task.source] if task.source.index_dtype else [dense, dense._replace(nonzeros=WIDTH)]
    for source in sources:
        for batch, way in [(128, Way.EXAMPLES), (128, Way.UNITS), (2, Way.UNITS), (1, Way.UNITS)]:
            _plan(model, task._replace(source=source, batch=batch), way)
    if model.masks and task._replace(batch=1).steps_by_example():
        _plan(model, task._replace(source=dense, batch=1), Way.LISTED)
    _plan(model, Task("predict", dense, 1), Way.EXAMPLES)  # the scan of a large input


def _plan(model: Model, task: Task, way: Way) -> None:
    depth = task.depth(model)
    ways = [way] * depth + [Way.EXAMPLES] * (len(model.sizes) - depth)
    if model.embedded and ways[0] is Way.UNITS:
        ways[0] = Way.WEIGHTS
    sharing = Sharing(2, task.batch, tuple(ways))
    memory = model.parameters.like(task.optimizer.memory) if task.optimizer else None
    member = Member(model, task, sharing, Workspace(model, task, sharing, memory), rank=0)
    for _ in chain(each_round(member), close_step(member)):
        pass
