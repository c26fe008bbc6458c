"""Encoded rows that lie on the workers, and the members' tour of them."""

import hashlib
from collections import defaultdict
from collections.abc import Callable
from functools import partial
from operator import itemgetter
from typing import Any

import numpy as np

from deltaprop.cluster import tasks
from deltaprop.cluster.waiting import gather
from deltaprop.support.arrays import Numbers
from deltaprop.tabular.ensemble.course import Course, Part, Parts
from deltaprop.tabular.ensemble.member import Member
from deltaprop.tabular.ensemble.spill import Records


class Shards(Parts):
    """Parts that lie on the workers. Part n is in lane n % `lanes`, and a lane on a worker."""

    def __init__(
        self, client: Any, futures: list[Any], records: Records, lanes: int, parts_each: int
    ) -> None:
        self.client, self.futures, self.lanes = client, futures, lanes
        self._records, self._parts_each = records, parts_each
        sizes, self._digests = zip(
            *gather(client, client.map(tasks.describe, futures)), strict=True
        )
        self.rows: int = sum(sizes)
        if min(sizes) < parts_each:
            raise ValueError(f"{self.rows:,} rows are too few to share among {lanes} workers.")

    def __len__(self) -> int:
        return len(self.futures) * self._parts_each

    def __getitem__(self, index: int) -> Part:
        part: Part = gather(self.client, [self.submit([index], itemgetter(0))])[0]
        return part

    def total(self, measure: Callable[[Part], Numbers]) -> Numbers:
        futures = [self.submit([n], tasks.measure_first, measure) for n in range(len(self))]
        return np.asarray(sum(gather(self.client, futures)))

    def digest(self) -> str:
        return hashlib.sha256(repr((self.lanes, self._digests)).encode()).hexdigest()

    def course(self, members: int, threads: int) -> Course:
        return Tour(self, members, threads)

    def submit(self, indices: list[int], work: Callable[..., Any], *arguments: Any) -> Any:
        """Run `work` on some parts, where they lie."""
        positions = [divmod(index, len(self.futures)) for index in indices]
        cuts = [slice(within, None, self._parts_each) for within, _ in positions]
        task = partial(tasks.with_parts, self._records, cuts, work, arguments)
        return self.client.submit(task, [self.futures[shard] for _, shard in positions], pure=False)


class Tour(Course):
    """The members go round the workers in groups."""

    def __init__(self, parts: Shards, members: int, threads: int) -> None:
        super().__init__(parts, threads)
        self._shards = parts
        self._groups = min(members, parts.lanes)
        self._in_a_lane = len(parts) // parts.lanes
        self._stay = min(self._groups, self._in_a_lane)  # parts, so a round is as long as ever
        self.turns_in_an_epoch = self._in_a_lane * self._groups

    def teach(self, members: list[Member], turn: int, passes: int) -> None:
        shards, stay, groups = self._shards, self._stay, self._groups
        lap, stage = divmod(turn // stay, groups)
        visits = []
        for lane in range(shards.lanes):
            ranks = range((lane + stage) % groups, len(members), groups)
            parts = [(lap * stay + n) % self._in_a_lane * shards.lanes + lane for n in range(stay)]
            guests = [members[rank] for rank in ranks]
            future = shards.submit(parts, tasks.teach, guests, passes, tasks.VERSION)
            visits.append((ranks, future))
        copies = defaultdict(list)
        results = gather(shards.client, [future for _, future in visits])
        for (ranks, _), taught in zip(visits, results, strict=True):
            for rank, member in zip(ranks, taught, strict=True):
                copies[rank].append(member)
        for rank, member in enumerate(members):
            member.combine(copies[rank])
