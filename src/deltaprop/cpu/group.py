"""Training several networks of one shape together, one in each lane of a vector."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from deltaprop.cpu import host
from deltaprop.cpu.codegen.kernel import compiled_settings
from deltaprop.cpu.examples import Examples
from deltaprop.cpu.kernels.networks import TARGET, TRAINING
from deltaprop.cpu.plan.costs import step_cost
from deltaprop.cpu.plan.group import MOST_EPOCHS, GroupPlan, lanes_pay
from deltaprop.cpu.runtime.runner import Runner
from deltaprop.cpu.trainer import Trainer, TrainingJob
from deltaprop.graph.model import Model
from deltaprop.support.arrays import Numbers, address

MOST_CELLS = 2**22  # of one network's data, which is copied


def group_key(job: TrainingJob) -> tuple[Any, ...]:
    """Only jobs with equal keys can share a group."""
    trainer, examples, options = job
    model, optimizer = trainer.model, trainer.optimizer
    forms = tuple(v != 0 if type(v) is float else v for v in _settings(trainer).values())
    steps = trainer.steps * optimizer.has_own_constants()
    data = examples.size(), examples.labelled(), type(examples.inputs)
    rules = model.activations, model.loss, type(optimizer), forms
    return model[:2], model.bias, not model.masks, rules, steps, data, options._replace(seed=0)


def group_size(job: TrainingJob, count: int, threads: int) -> int:
    """How many to train together, if there are `count` jobs like this one. Where whole vectors
    would leave lanes or cores idle, it is half a vector, which takes half the cache."""
    model, lanes = job.trainer.model, host.lanes(job.trainer.model.dtype)
    small = job.examples.size() * (model.sizes[0] + model.sizes[-1]) < MOST_CELLS
    size = lanes // 2 if 2 * count <= lanes * threads and host.vectors.size > 16 else lanes
    busy = min(threads, -(-count // size)) / min(threads, count)  # of the threads otherwise used
    together = min(size, count) * busy
    return size if small and lanes_pay(model, job.task(), together) else 1


class Group:
    """It is planned for jobs with one key, and then takes some of them at a time."""

    def __init__(self, jobs: Sequence[TrainingJob], size: int) -> None:
        trainer, examples, options = jobs[0]
        model, task = trainer.model, jobs[0].task()
        every = [_settings(job.trainer) for job in jobs]
        differing = [name for name in every[0] if len({each[name] for each in every}) > 1]
        with host.using(host.vectors._replace(size=size * model.dtype.itemsize)):
            self._plan = plan = GroupPlan(model, task, differing, options.shuffle)
            calls = list(plan.calls())
        shape = size, task.shape(model)
        cost = plan.count * step_cost(model, task)
        self._runner = Runner([[calls]], 1, task.batch, shape, cost)
        self._indices = _indices(model)
        self._order = np.zeros((examples.size(), plan.count), np.int32)
        self._data: list[int] = []
        context = self._runner.context
        context.order, context.examples = address(self._order), examples.size()
        context.batch_size, context.l2 = task.batch, options.l2
        self._unread = np.zeros((MOST_EPOCHS, 2))  # the driver's own rates and errors
        context.rates = context.errors = address(self._unread)

    def take(self, jobs: Sequence[TrainingJob]) -> None:
        plan, self._jobs = self._plan, jobs
        distinct = {id(job.examples): job.examples for job in jobs}
        if list(distinct) != self._data:
            self._data = list(distinct)
            self._records = self._as_records(list(distinct.values()))
            context = self._runner.context
            context.inputs, context.input_stride = address(self._records), self._records.strides[0]
        plan.shuffling[2] = 0
        for lane, (trainer, examples, options) in enumerate(jobs):
            plan.shuffling[0, lane] = options.seed
            plan.shuffling[2, lane] = self._data.index(id(examples)) * examples.size()
            for name, values in plan.settings.items():
                values[lane] = getattr(trainer.optimizer, name)
            if plan.masks is not None and trainer.model.masks:
                plan.masks[:, :, lane] = trainer.model.masks.flat[:, self._indices]
            self._fetch(lane)
        self._order[:] = np.arange(len(self._order))[:, np.newaxis] + plan.shuffling[2]

    def epochs_in_a_slice(self) -> int:
        return min(self._runner.epochs_in_a_slice(), MOST_EPOCHS)

    def expect(self, epochs: float) -> None:
        self._runner.expect(epochs)

    def run(
        self, rates: dict[int, Numbers], target_error: float, report: Callable[[], None]
    ) -> Iterator[tuple[int, list[float], list[float]]]:
        """Train each lane in `rates` an epoch at each of its rates. Whenever one meets the target,
        diverges or is done, bring its trainer up to date, and yield the lane, its new errors and
        its penalties. To end its training, delete it from `rates`."""
        plan, runner, context = self._plan, self._runner, self._runner.context
        epochs = len(next(iter(rates.values())))
        for lane, own in rates.items():
            plan.rates[:epochs, lane] = own
            plan.shuffling[1, lane] = self._jobs[lane].trainer.epochs
        plan.tallies[:TARGET], plan.tallies[TARGET] = 0, target_error
        context.step = self._jobs[lane].trainer.steps
        reported, self._steps = dict.fromkeys(rates, 0), dict.fromkeys(rates, context.step)
        runner.start(epochs)
        while rates and context.epoch < epochs:
            plan.tallies[TRAINING] = [lane in rates for lane in range(plan.count)]
            context.epochs = epochs
            try:
                while not runner.advance():
                    report()
            except BaseException:  # after Ctrl-C, each keeps what it has learned
                for lane in rates:
                    self._store(lane, context.epoch - reported[lane])
                raise
            now = context.epoch
            last = plan.errors[now - 1, 0].tolist()
            for lane in [n for n in rates if now == epochs or not target_error < last[n] < np.inf]:
                since, reported[lane] = reported[lane], now
                self._store(lane, now - since)
                errors, penalties = plan.errors[since:now, :, lane].T
                yield (
                    lane,
                    errors.tolist(),
                    penalties.tolist() if context.l2 else [0.0] * len(errors),
                )
                self._fetch(lane)  # a callback may have changed the weights

    def _fetch(self, lane: int) -> None:
        trainer, own = self._jobs[lane].trainer, self._plan.parameters[:, :, lane]
        own[:1] = trainer.model.parameters.flat.take(self._indices, axis=1)
        own[1:] = trainer.state.flat.take(self._indices, axis=1)

    def _store(self, lane: int, epochs: int) -> None:
        trainer, own = self._jobs[lane].trainer, self._plan.parameters[:, :, lane]
        step = self._runner.context.step  # the group's count may differ from its own
        trainer.steps, self._steps[lane] = trainer.steps + step - self._steps[lane], step
        trainer.epochs += epochs
        trainer.model.parameters.flat[:, self._indices] = own[:1]
        trainer.state.flat[:, self._indices] = own[1:]

    def _as_records(self, data: list[Examples]) -> Numbers:
        """Rows of inputs, targets and a weight. Spare ones let a whole vector be read from any."""
        plan, count = self._plan, data[0].size()
        records = np.zeros((len(data) * count + plan.count, plan.record_width), plan.model.dtype)
        for number, examples in enumerate(data):
            assert examples.targets is not None
            own, fan_in = records[number * count :][:count], plan.model.sizes[0]
            own[:, :fan_in], own[:, fan_in:-1] = (
                examples.inputs,
                examples.targets.reshape(count, -1),
            )
            own[:, -1] = (
                1 if examples.weights is None else examples.weights / examples.mean_weight()
            )
        return records


def _settings(trainer: Trainer) -> dict[str, object]:
    """The optimizer's, but for the rate, which is given for each epoch."""
    names = compiled_settings(type(trainer.optimizer))
    return {name: getattr(trainer.optimizer, name) for name in names if name != "rate"}


def _indices(model: Model) -> Numbers:
    """Where each of a lane's parameters lies in a parameter buffer."""
    buffer = model.parameters.like(1)
    buffer.flat[:] = np.arange(buffer.flat.size)
    layers = zip(buffer.weights(), buffer.biases(), strict=True)
    return np.concatenate([part for layer in layers for part in layer], axis=None).astype(np.intp)
