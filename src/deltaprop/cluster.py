"""One model, trained on a Dask cluster, from rows that stay on its workers.

A step takes far less time than a message, so networks travel and rows do not. In each round a
worker takes some of the ensemble's members through some of its own parts, and in the next they move
on to another worker. With more workers than members, several take copies of one, and the copies'
weights are then averaged (local SGD). Dask does the scheduling, and remakes what a worker loses.
"""

import copy
import hashlib
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from importlib.metadata import PackageNotFoundError, version
from itertools import chain
from operator import getitem
from typing import Any

import numpy as np
import pyarrow as pa

from deltaprop.engine.examples import Examples
from deltaprop.engine.layout import Numbers
from deltaprop.ensemble.course import Course, Parts, subset, teach_each
from deltaprop.ensemble.member import Member
from deltaprop.ensemble.spill import Records
from deltaprop.estimators.tabular import BaseTable
from deltaprop.extras import require_extra
from deltaprop.tables.rows import Rows
from deltaprop.tables.survey import Survey, merged, survey
from deltaprop.tables.table import Table

with require_extra("dask"):
    from dask import delayed
    from distributed import Client, get_client, get_worker

VERSION = version("deltaprop")
WAIT = 15  # seconds, for the scheduler and then for a first worker
PARTS_IN_A_SHARD = 16
TARGET = "\0target"  # as a column among the others
PLACE_STRIDE = 10**12

Reader = Callable[[], Iterator[Table]]
"""Gives a stretch of the table in parts of Arrow arrays, wherever it is called."""


def fit(estimator: BaseTable, X: Any, y: Any, client: Any = None) -> Any:
    """Fit a `TableClassifier` or `TableRegressor` on a Dask frame or array, and return it.

    `y` is a Dask series or array with the same partitions. `client` is by default the current one.
    """
    if not isinstance(estimator, BaseTable):
        raise TypeError("cluster.fit takes a TableClassifier or a TableRegressor.")
    if not (hasattr(X, "to_delayed") and hasattr(y, "to_delayed")):
        raise TypeError("X and y must be Dask frames or arrays. For data in memory, call fit.")
    name = getattr(y, "name", None) if hasattr(y, "divisions") else None
    if hasattr(X, "chunks"):
        X = X.rechunk({1: -1}) if X.ndim == 2 and len(X.chunks[1]) > 1 else X
        y = y.rechunk(X.chunks[:1]) if hasattr(y, "chunks") and y.chunks != X.chunks[:1] else y
    xs, ys = (np.array(data.to_delayed(), object).ravel() for data in (X, y))
    if len(xs) != len(ys):
        raise ValueError(f"X has {len(xs)} partitions, but y has {len(ys)}.")
    readers = [
        delayed(partial)(_read_partition, *each)
        for each in zip(xs, ys, range(len(xs)), strict=True)
    ]
    with estimator._all_or_nothing():
        cluster = Cluster(client or get_client(), readers)
        rows = Rows.within(cluster.survey(TARGET).table, TARGET)
        estimator._learn_columns(rows._replace(target_name=None if name is None else str(name)))
        shards = cluster.shards(estimator, rows, left_out=np.zeros(0))
        estimator._complete(estimator._begin(shards, Tour))
    return estimator


def connect(address: str) -> Any:
    try:
        return Client(address, timeout=WAIT, set_as_default=False)
    except (OSError, ValueError) as error:
        raise ConnectionError(f"No Dask scheduler answers at {address}: {error}") from None


class Cluster:
    def __init__(self, client: Any, readers: Sequence[Any]) -> None:
        """Each reader is a `Reader`, or a Dask task that gives one."""
        self.client, self._readers = client, readers
        try:
            client.wait_for_workers(1, timeout=WAIT)
        except TimeoutError:
            raise ConnectionError(
                "The scheduler has no workers. Start some with `dask worker`."
            ) from None
        versions = client.run(version, "deltaprop", on_error="return")
        for worker, found in versions.items():
            _require_same_version(worker, found, VERSION)
        self.workers, self._rows = sorted(versions), 0

    @staticmethod
    def course(parts: "Shards", members: int, threads: int, validated: bool) -> Course:
        return Tour(parts, members, threads, validated)

    def survey(self, target: str) -> Survey:
        pending = [delayed(_survey)(read, target, n) for n, read in enumerate(self._readers)]
        while len(pending) > 1:
            pending = [
                delayed(_merge)(pending[n : n + 8], target) for n in range(0, len(pending), 8)
            ]
        found: Survey | None = self.client.compute(pending[0]).result()
        if found is None:
            raise ValueError("X has no rows.")
        self._rows = found.rows
        return found

    def shards(self, estimator: BaseTable, sample: Rows, left_out: Numbers) -> "Shards":
        """Encode the rows, and mix them: each shard gets a share of every reader's."""
        client, lanes = self.client, len(self.workers)
        records = Records(copy.copy(estimator)._examples(sample.take(slice(1))))
        turns = -(-records.parts_for(self._rows) // lanes)
        parts_each = min(turns, PARTS_IN_A_SHARD)
        count = lanes * -(-turns // parts_each)
        job = delayed(
            partial(_encode, estimator, str(sample.target_name), left_out, count), traverse=False
        )
        encoded = client.compute([job(read, n) for n, read in enumerate(self._readers)])
        futures = []
        for number in range(count):
            shares = [client.submit(getitem, each, number) for each in encoded]
            home = {"workers": self.workers[number % lanes], "allow_other_workers": True}
            futures.append(client.submit(_mix, shares, [estimator._seed, number], **home))
        estimator.n_unlabelled_ = sum(
            client.gather([client.submit(getitem, e, count) for e in encoded])
        )
        return Shards(client, futures, records, lanes, parts_each)


class Shards(Parts):
    """Parts that lie on the workers. Part n is in lane n % `lanes`, and a lane on a worker."""

    def __init__(
        self, client: Any, futures: list[Any], records: Records, lanes: int, parts_each: int
    ) -> None:
        self.client, self.futures, self.lanes = client, futures, lanes
        self._records, self._parts_each = records, parts_each
        sizes, self._digests = zip(*client.gather(client.map(_describe, futures)), strict=True)
        self.rows: int = sum(sizes)
        if min(sizes) < parts_each:
            raise ValueError(f"{self.rows:,} rows are too few to share among {lanes} workers.")

    def __len__(self) -> int:
        return len(self.futures) * self._parts_each

    def __getitem__(self, index: int) -> Examples:
        examples: Examples = self.submit([index], _first).result()
        return examples

    def digest(self) -> str:
        return hashlib.sha256(repr((self.lanes, self._digests)).encode()).hexdigest()

    def submit(self, indices: list[int], work: Callable[..., Any], *arguments: Any) -> Any:
        """Run `work` on some parts, where they lie."""
        places = [divmod(index, len(self.futures)) for index in indices]
        cuts = [slice(within, None, self._parts_each) for within, _ in places]
        task = partial(_with_parts, self._records, cuts, work, arguments)
        return self.client.submit(task, [self.futures[shard] for _, shard in places], pure=False)


class Tour(Course):
    """The members go round the workers in groups."""

    def __init__(self, parts: Shards, members: int, threads: int, validated: bool) -> None:
        super().__init__(parts, members, threads, validated)
        self._shards, self._groups = parts, min(members, parts.lanes)
        self._parts_each = len(parts) // parts.lanes
        self._stay = min(self._groups, self._parts_each)  # parts, so a round is as long as ever
        self.turns_in_an_epoch = self._parts_each * self._groups

    def teach(self, members: list[Member], turn: int, passes: int) -> None:
        shards, stay, groups = self._shards, self._stay, self._groups
        lap, stage = divmod(turn // stay, groups)
        visits = []
        for lane in range(shards.lanes):
            ranks = range((lane + stage) % groups, len(members), groups)
            parts = [(lap * stay + n) % self._parts_each * shards.lanes + lane for n in range(stay)]
            held = [[self.held[rank] for rank in ranks if self.held and not part] for part in parts]
            guests = [members[rank] for rank in ranks]
            visits.append((ranks, shards.submit(parts, _teach, guests, held, passes, VERSION)))
        copies = defaultdict(list)
        for ranks, future in visits:
            for rank, member in zip(ranks, future.result(), strict=True):
                copies[rank].append(member)
        for rank, member in enumerate(members):
            member.combine(copies[rank])


def _require_same_version(worker: str, found: object, ours: str) -> None:
    if found != ours:
        has = "no deltaprop" if isinstance(found, PackageNotFoundError) else f"deltaprop {found}"
        raise ValueError(
            f"The worker {worker} has {has}, and this is {ours}. Install the same on all."
        )


# The rest runs on the workers.


def _read_partition(X: Any, y: Any, number: int) -> Iterator[Table]:
    table = Rows.of(X, y).table
    columns = {name: table.cells(name) for name in table.columns}
    columns[TARGET] = pa.array(y, from_pandas=True)
    if len(table):
        places = np.arange(len(table)) + number * PLACE_STRIDE
        yield replace(table, columns=columns, places=places, describe=_name_place)


def _name_place(place: int) -> str:
    return f"row {place % PLACE_STRIDE} of partition {place // PLACE_STRIDE}"


def _survey(read: Reader, target: str, number: int) -> Survey | None:
    parts = read()
    for first in parts:
        return survey(chain([first], parts), target, number * PLACE_STRIDE).thinned(target)
    return None


def _merge(surveys: list[Survey | None], target: str) -> Survey | None:
    found = [each for each in surveys if each is not None]
    return merged(found).thinned(target) if found else None


def _encode(
    estimator: BaseTable, target: str, left_out: Numbers, count: int, read: Reader, number: int
) -> list[Any]:
    """A share of records for each shard, and then how many rows had no target."""
    estimator, piles = copy.copy(estimator), []
    for part in read():
        examples = estimator._examples(Rows.within(part.excluding(left_out), target))
        piles.append(Records(examples).pack(examples))
    if not piles:
        return [None] * count + [0]
    records = np.concatenate(piles)
    order = np.random.default_rng([estimator._seed, number]).permutation(len(records))
    shares = [records[order[(shard + number) % count :: count]] for shard in range(count)]
    return [*shares, estimator.n_unlabelled_]


def _mix(shares: list[Numbers | None], seed: list[int]) -> Numbers:
    records = np.concatenate([share for share in shares if share is not None])
    mixed: Numbers = records[np.random.default_rng(seed).permutation(len(records))]
    return mixed


def _describe(shard: Numbers) -> tuple[int, str]:
    return len(shard), hashlib.sha256(shard.tobytes()).hexdigest()


def _with_parts(
    records: Records,
    cuts: list[slice],
    work: Callable[..., Any],
    arguments: Sequence[Any],
    shards: list[Numbers],
) -> Any:
    return work([records.unpack(s[cut]) for s, cut in zip(shards, cuts, strict=True)], *arguments)


def _first(parts: list[Examples]) -> Examples:
    return subset(parts[0], np.arange(parts[0].size()))


def _teach(
    parts: list[Examples], members: list[Member], held: list[list[Numbers]], passes: int, ours: str
) -> list[Member]:
    worker = get_worker()
    _require_same_version(worker.address, VERSION, ours)
    members = copy.deepcopy(members)  # Dask may run a task again
    for part, folds in zip(parts, held, strict=True):
        teach_each(members, part, folds, passes, worker.state.nthreads)
    return members
