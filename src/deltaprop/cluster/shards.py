"""Encoded rows that lie on the workers, and the schedule by which the members visit them."""

import hashlib
from collections.abc import Callable
from functools import partial
from operator import itemgetter
from typing import Any

import numpy as np

from deltaprop.cluster import tasks
from deltaprop.cluster.waiting import gather
from deltaprop.support.arrays import Numbers
from deltaprop.tabular.ensemble.member import Member
from deltaprop.tabular.ensemble.parts import Part, Parts
from deltaprop.tabular.ensemble.spill import Records


class Shards(Parts):
    """Parts that lie on the workers. Part n is in lane n % `lanes`, and a lane on a worker."""

    def __init__(
        self, client: Any, futures: list[Any], records: Records, lanes: int, parts_each: int
    ) -> None:
        self.client, self.futures, self.lanes = client, futures, lanes
        self._records, self._parts_each = records, parts_each
        described = gather(client, client.map(tasks.describe, futures))
        sizes, self._digests = zip(*described, strict=True)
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

    def submit(self, indices: list[int], work: Callable[..., Any], *arguments: Any) -> Any:
        """Run `work` on some parts, where they lie."""
        positions = [divmod(index, len(self.futures)) for index in indices]
        cuts = [slice(within, None, self._parts_each) for within, _ in positions]
        task = partial(tasks.with_parts, self._records, cuts, work, arguments)
        return self.client.submit(task, [self.futures[shard] for _, shard in positions], pure=False)

    def turns(self, members: int) -> tuple[int, int]:
        """The members go round the lanes in groups. A round is as long as on one machine."""
        groups, in_a_lane = min(members, self.lanes), len(self) // self.lanes
        return in_a_lane * groups, min(groups, in_a_lane)

    def train(self, members: list[Member], turn: int, passes: int, threads: int) -> None:
        groups, in_a_lane = min(len(members), self.lanes), len(self) // self.lanes
        stay = self.turns(len(members))[1]
        lap, stage = divmod(turn // stay, groups)
        ranks = [range((lane + stage) % groups, len(members), groups) for lane in range(self.lanes)]
        futures = []
        for lane, own in enumerate(ranks):
            parts = [(lap * stay + n) % in_a_lane * self.lanes + lane for n in range(stay)]
            group = [members[rank] for rank in own]
            futures.append(self.submit(parts, tasks.train, group, passes, tasks.VERSION))
        trained = list(zip(ranks, gather(self.client, futures), strict=True))
        for rank, member in enumerate(members):
            member.combine([group[own.index(rank)] for own, group in trained if rank in own])
