"""`train_many`: networks of one shape, trained together in vector lanes and on all cores."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from functools import partial
from threading import Event
from typing import Any, Literal

import numpy as np

from deltaprop import cpu
from deltaprop.network import checks
from deltaprop.network.callbacks import DivergenceError, scheduled_rates
from deltaprop.network.history import History
from deltaprop.network.network import Network, Precision, require_network
from deltaprop.network.progress import REFRESH, ProgressBar
from deltaprop.network.training import NetworkRun
from deltaprop.rules.optimizers import LevenbergMarquardt, Optimizer
from deltaprop.support import locking
from deltaprop.support.arrays import all_finite
from deltaprop.support.warning import warn


def train_many(
    networks: Sequence[Network],
    X: Any,
    T: Any,
    optimizer: Optimizer | Sequence[Optimizer] | None = None,
    batch_size: int | Literal["full"] | None = None,
    epochs: int = 100,
    target_error: float | None = None,
    shuffle: bool = True,
    threads: int | None = None,
    *,
    sample_weight: Any = None,
    l2: float = 0.0,
    dropout: float | Sequence[float] = 0.0,
    clip: float | None = None,
    validation: tuple[Any, Any] | None = None,
    patience: int | None = 10,
    callback: Callable[[History], object] | None = None,
    progress: bool = True,
    precision: Precision = None,
) -> list[History]:
    """Train each network as its own `train` would, to rounding, and give each one's history.

    `X`, `T`, `optimizer`, `sample_weight` and the two parts of `validation` are each one for all
    networks, or a list with one for each. `callback` may be called from several threads at once. A
    network that diverges is left with finite weights, its history is `stopped_by` "divergence", and
    a warning counts such networks.

    >>> import deltaprop as dp
    >>> X, T = [[0, 0], [0, 1], [1, 0], [1, 1]], [0, 1, 1, 0]
    >>> nets = [dp.Network([2, 4, 1], seed=seed) for seed in range(3)]
    >>> histories = train_many(nets, X, T, dp.SGD(0.5, 0.9), epochs=5000, target_error=1e-3)
    >>> [history.converged for history in histories]
    [True, True, True]
    """
    networks = list(map(require_network, networks))
    if len(shapes := {net.sizes for net in networks}) > 1:
        raise ValueError(f"The networks must have one shape, not {sorted(map(list, shapes))}")
    if len(set(map(id, networks))) < len(networks):
        raise ValueError("A network is listed twice. Make each with a Network(...) of its own.")
    count, threads = len(networks), checks.check_threads(threads) or cpu.default_threads()
    listed = isinstance(optimizer, Sequence | np.ndarray) and not isinstance(optimizer, str)
    optimizers = _one_each("optimizer", optimizer, count, listed)
    threads_each = max(threads // max(count, 1), 1)

    def train_all() -> list[History]:
        data = _examples(networks, X, T, sample_weight, "")
        held: Sequence[cpu.Examples | None] = [None] * count
        if validation is not None:
            held = _examples(networks, *checks.as_pair(validation), None, " of validation")
        starts = []
        for number, (net, own) in enumerate(zip(networks, optimizers, strict=True)):
            if not all_finite(net.model.parameters.flat):
                raise ValueError(
                    f"The weights or biases of networks[{number}] hold NaN or infinity"
                )
            function = partial(net._lock.delegate, callback) if callable(callback) else callback
            takes_turns = isinstance(own, LevenbergMarquardt)
            most = threads if takes_turns else threads_each
            options = batch_size, epochs, target_error, shuffle, most, l2, dropout, clip
            stopping = held[number], patience, function
            starts.append(net._prepare(data[number], own, *options, precision, *stopping))
        runs = [start() for start in starts]
        _train(runs, threads, progress)
        return [run.history for run in runs]

    histories = locking.train([net._lock for net in networks], train_all)
    if diverged := [n for n, each in enumerate(histories) if each.stopped_by == "divergence"]:
        warn(
            f"{len(diverged):,} of {count:,} networks diverged, of which the first is "
            f"networks[{diverged[0]}]. Their weights are back at earlier, finite values.",
            RuntimeWarning,
        )
    return histories


def _one_each(name: str, given: Any, count: int, listed: bool) -> list[Any]:
    if not listed:
        return [given] * count
    if len(given) != count:
        raise ValueError(f"{name} has {len(given)} entries, but there are {count} networks")
    return list(given if isinstance(given, Sequence) else np.asanyarray(given))


def _axes(given: Any) -> int:
    """How many it has, judged by its first entries, since the others may differ in length."""
    if isinstance(given, list | tuple):
        return 1 + _axes(next((each for each in given if each is not None), None))
    return int(np.ndim(given))


def _examples(
    networks: list[Network], X: Any, T: Any, weights: Any, suffix: str
) -> list[cpu.Examples]:
    """Each network's. Data that they share is checked and converted once."""
    count, checked = len(networks), dict[Hashable, cpu.Examples]()
    if not count:
        return []
    Xs = _one_each("X" + suffix, X, count, _axes(X) == 3)
    rows = np.shape(Xs[0])[0] if _axes(Xs[0]) == 2 else 1
    Ts = _one_each("T" + suffix, T, count, _is_listed(T, count, rows, networks[0].sizes[-1]))
    own = zip(Xs, Ts, _one_each("sample_weight", weights, count, _axes(weights) == 2), strict=True)
    found = []
    for number, (net, data) in enumerate(zip(networks, own, strict=True)):
        key = *map(id, data), net.dtype, net.activations[-1], net.model.inputs()
        if key not in checked:
            named = suffix + f" for networks[{number}]" * (data[0] is not X or data[1] is not T)
            checked[key] = checks.check_examples(net.predictor, *data, None, named).laid_out()
        found.append(checked[key])
    return found


def _is_listed(T: Any, networks: int, rows: int, outputs: int) -> bool:
    """With two axes, targets may be [example, output], or else [network, example]."""
    if _axes(T) != 2:
        return _axes(T) == 3
    shape = len(T), len(T[0]) if isinstance(T, list | tuple) else np.shape(T)[-1]
    if networks > 1 and shape == (networks, rows) == (rows, outputs):
        raise ValueError(
            f"T has shape {shape}, so it may be shared or have a row for each network. Give it as "
            "(networks, examples, outputs)."
        )
    if shape[0] == rows:
        return shape == (networks, rows) != (rows, outputs)
    return shape[0] == networks or shape[1] == rows


def _train(runs: list[NetworkRun], threads: int, progress: bool) -> None:
    by_key: dict[Hashable, list[NetworkRun]] = defaultdict(list)
    for run in runs:
        by_key[cpu.group_key(run.job)].append(run)
    stopping, tasks = Event(), list[Callable[[], None]]()

    def check() -> None:
        if stopping.is_set():
            raise KeyboardInterrupt

    for alike in by_key.values():
        if isinstance(alike[0].job.trainer.optimizer, LevenbergMarquardt):
            tasks += [partial(_train_alone, run, check) for run in alike]
            continue
        size = cpu.group_size(alike[0].job, len(alike), threads)
        if size == 1:
            tasks += [partial(_train_alone, run, check) for run in alike]
        else:  # each thread plans one group, and takes the next networks whenever it is free
            waiting = [alike[first : first + size] for first in range(0, len(alike), size)][::-1]
            plan = partial(cpu.Group, [run.job for run in alike], size)
            tasks += [partial(_train_in_lanes, plan, waiting, check)] * min(threads, len(waiting))
    bar = ProgressBar(sum(run.epochs for run in runs), progress)
    with ThreadPoolExecutor(threads) as pool:
        try:
            pending = {pool.submit(task) for task in tasks}
            while pending:
                done, pending = wait(pending, REFRESH, FIRST_EXCEPTION)
                for future in done:
                    future.result()
                bar.show(sum(run.epochs - run.epochs_left() for run in runs), [])
        finally:
            stopping.set()
            pool.shutdown(cancel_futures=True)
            bar.close()


def _train_alone(run: NetworkRun, check: Callable[[], None]) -> None:
    try:
        run.train(lambda _: check())
    except DivergenceError:
        run.history.stopped_by = "divergence"


def _train_in_lanes(
    plan: Callable[[], cpu.Group], waiting: list[list[NetworkRun]], check: Callable[[], None]
) -> None:
    group = plan()
    while True:
        try:
            runs = waiting.pop()
        except IndexError:
            return
        group.take([run.job for run in runs])
        group.expect(runs[0].certain_epochs() * (1 + len(waiting) / 2))
        going = dict(enumerate(runs))
        try:
            while going:
                _advance(group, going, check)
        except BaseException as error:
            for run in going.values():
                run.finish(error)
            raise


def _advance(group: cpu.Group, going: dict[int, NetworkRun], check: Callable[[], None]) -> None:
    check()
    first = next(iter(going.values()))
    epochs = first.epochs_at_once(group.epochs_in_a_slice())
    rates = {lane: scheduled_rates(run.job.trainer, epochs) for lane, run in going.items()}
    for lane, errors, penalties in group.run(rates, first.target_error, check):
        run, failure = going[lane], None
        try:
            run.record(errors, penalties)
        except DivergenceError as error:
            run.history.stopped_by, failure = "divergence", error
        if not run.epochs_left():
            del going[lane], rates[lane]
            run.finish(failure)
