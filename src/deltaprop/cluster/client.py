"""A table that the workers read: surveying it, then encoding and mixing it where it lies."""

import math
from collections.abc import Sequence
from functools import partial
from importlib.metadata import version
from operator import getitem
from typing import Any

from dask import delayed
from distributed import Client

from deltaprop.cluster import tasks
from deltaprop.cluster.shards import Shards
from deltaprop.cluster.waiting import gather
from deltaprop.tabular.ensemble.fit import Preparation
from deltaprop.tabular.ensemble.spill import Records
from deltaprop.tabular.survey import Survey

WAIT = 15  # seconds, for the scheduler and then for a first worker
PARTS_IN_A_SHARD = 16
MERGED_AT_ONCE = 8  # surveys


def connect(address: str) -> Any:
    try:
        return Client(address, timeout=WAIT, set_as_default=False)
    except (OSError, ValueError) as error:
        raise ConnectionError(f"No Dask scheduler answers at {address}: {error}") from None


class Cluster:
    def __init__(self, client: Any, fragments: Sequence[Any], target: str) -> None:
        """Each fragment is a `tasks.Fragment`, or a Dask task that gives one."""
        self._client, self._fragments, self._target = client, fragments, target
        self.rows = 0
        self._workers()

    def _workers(self) -> list[str]:
        """Those that are there now. An adaptive cluster starts none until it has a task."""
        client = self._client
        versions: dict[str, object] = {}
        patience = WAIT if client.cluster is None else math.inf  # a cluster may be starting some
        while not versions:
            task = client.submit(int, pure=False)
            gather(client, [task], patience)
            versions = client.run(version, "deltaprop", on_error="return")
        for worker, found in versions.items():
            tasks.require_same_version(worker, found, tasks.VERSION)
        return sorted(versions)

    def survey(self) -> Survey:
        look = delayed(tasks.survey_fragment)
        merge = delayed(tasks.merge_surveys)
        pending = [look(fragment, self._target, n) for n, fragment in enumerate(self._fragments)]
        while len(pending) > 1:
            firsts = range(0, len(pending), MERGED_AT_ONCE)
            pending = [merge(pending[n : n + MERGED_AT_ONCE], self._target) for n in firsts]
        found: Survey | None = gather(self._client, self._client.compute(pending))[0]
        if found is None:
            raise ValueError("X has no rows.")
        self.rows = found.rows
        return found

    def parts(self, preparation: Preparation, records: Records, seed: int) -> tuple[Shards, int]:
        """Encode the rows, and mix them: each shard gets a share of every fragment's."""
        client, workers = self._client, self._workers()
        lanes = len(workers)
        parts_in_a_lane = math.ceil(records.parts_for(self.rows) / lanes)
        parts_each = min(parts_in_a_lane, PARTS_IN_A_SHARD)
        count = lanes * math.ceil(parts_in_a_lane / parts_each)
        task = partial(tasks.encode, preparation, self._target, seed, count)
        encode = delayed(task, traverse=False)
        encoded = client.compute([encode(each, n) for n, each in enumerate(self._fragments)])
        shards = []
        for number in range(count):
            shares = [client.submit(getitem, each, number) for each in encoded]
            home = {"workers": workers[number % lanes], "allow_other_workers": True}
            shards.append(client.submit(tasks.mix, shares, [seed, number], **home))
        unlabelled = sum(gather(client, [client.submit(getitem, e, -1) for e in encoded]))
        return Shards(client, shards, records, lanes, parts_each), unlabelled
