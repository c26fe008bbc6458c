"""What runs on the workers."""

import copy
import hashlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from importlib.metadata import PackageNotFoundError, version
from itertools import chain
from typing import Any

import numpy as np
import pyarrow as pa
from distributed import get_worker

from deltaprop.support.arrays import Numbers
from deltaprop.tabular.ensemble.fit import Preparation
from deltaprop.tabular.ensemble.member import Member
from deltaprop.tabular.ensemble.parts import Part, train_each
from deltaprop.tabular.ensemble.spill import Records
from deltaprop.tabular.rows import Rows
from deltaprop.tabular.survey import Survey, merged, survey
from deltaprop.tabular.table import Table

VERSION = version("deltaprop")
TARGET = "\0target"  # a Dask frame's y, as a column among the others

type Fragment = Callable[[], Iterator[Table]]
"""Gives a stretch of the table in parts of Arrow arrays, wherever it is called."""


def require_same_version(worker: str, found: object, ours: str) -> None:
    if found != ours:
        has = "no deltaprop" if isinstance(found, PackageNotFoundError) else f"deltaprop {found}"
        raise ValueError(
            f"The worker {worker} has {has}, and this is {ours}. Install the same on all."
        )


def read_partition(X: Any, y: Any, number: int) -> Iterator[Table]:
    labelled = hasattr(X, "iloc") and hasattr(y, "iloc") and not X.index.equals(y.index)
    if labelled and X.index.sort_values().equals(y.index.sort_values()):
        raise ValueError(f"X and y hold the rows of partition {number} in different orders.")
    table = Rows.of(X, y).table
    columns = {name: table.cells(name) for name in table.columns}
    columns[TARGET] = pa.array(y, from_pandas=True)
    if len(table):
        table = replace(table, columns=columns, row_ids=np.arange(len(table)))
        yield table.in_fragment(number, "row {} of partition {}".format)


def survey_fragment(read: Fragment, target: str, number: int) -> Survey | None:
    parts = read()
    for part in parts:
        return survey(chain([part], parts), target, number).thinned(target)
    return None


def merge_surveys(surveys: list[Survey | None], target: str) -> Survey | None:
    found = [each for each in surveys if each is not None]
    return merged(found).thinned(target) if found else None


def encode(
    preparation: Preparation, target: str, seed: int, count: int, read: Fragment, number: int
) -> list[Any]:
    """A share of records for each shard, and then how many rows had no target."""
    piles = [preparation.records(Rows.within(part, target)) for part in read()]
    if not piles:
        return [None] * count + [0]
    records = np.concatenate([pile for pile, _ in piles])
    order = np.random.default_rng([seed, number]).permutation(len(records))
    shares = [records[order[(shard + number) % count :: count]] for shard in range(count)]
    return [*shares, sum(unlabelled for _, unlabelled in piles)]


def mix(shares: list[Numbers | None], seed: list[int]) -> Numbers:
    records = np.concatenate([share for share in shares if share is not None])
    mixed: Numbers = records[np.random.default_rng(seed).permutation(len(records))]
    return mixed


def describe(shard: Numbers) -> tuple[int, str]:
    return len(shard), hashlib.sha256(shard.tobytes()).hexdigest()


def with_parts(
    records: Records,
    cuts: list[slice],
    work: Callable[..., Any],
    arguments: Sequence[Any],
    shards: list[Numbers],
) -> Any:
    return work([records.unpack(s[cut]) for s, cut in zip(shards, cuts, strict=True)], *arguments)


def train(parts: list[Part], members: list[Member], passes: int, ours: str) -> list[Member]:
    worker = get_worker()
    require_same_version(worker.address, VERSION, ours)
    members = copy.deepcopy(members)  # Dask may run a task again
    for part in parts:
        train_each(members, [part] * len(members), passes, worker.state.nthreads)
    return members


def measure_first(parts: list[Part], measure: Callable[[Part], Any]) -> Any:
    return measure(parts[0])
