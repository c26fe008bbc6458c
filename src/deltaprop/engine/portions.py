"""Which examples, units and weights fall to one member of a team."""

from itertools import pairwise

from deltaprop.engine import host
from deltaprop.engine.blocking import split
from deltaprop.engine.layout import Model
from deltaprop.engine.sharing import Sharing, Way


class Portions:
    def __init__(self, model: Model, sharing: Sharing, rank: int) -> None:
        self._sizes, self._ways = model.sizes, sharing.ways
        self._members, self._rank = sharing.members, rank
        self._line = host.CACHE_LINE // model.dtype.itemsize
        self._all = range(sharing.round_size)
        self._mine = self._all[split(sharing.round_size, sharing.members)[rank]]

    def passing(self, layer: int) -> tuple[range, slice]:
        """The examples and the units of a layer that this member takes through the passes."""
        if self._ways[layer] is Way.UNITS:
            return self._all, split(self._sizes[layer], self._members, self._line)[self._rank]
        return self._mine, slice(0, self._sizes[layer])

    def descending(self, layer: int) -> tuple[range, slice]:
        """The examples over which, and the units for whose weights, it finds the descent."""
        if self._ways[layer] is Way.WEIGHTS:
            return self._all, self.changing(layer)
        return self.passing(layer)

    def changing(self, layer: int) -> slice:
        """The units whose outgoing weights it changes."""
        size, way = self._sizes[layer], self._ways[layer]
        if way is Way.UNITS:
            return self.passing(layer)[1]
        if way is Way.WEIGHTS:  # a member with no examples never reads them, so leaves them alone
            busy = min(self._members, len(self._all))
            return split(size, busy)[self._rank] if self._rank < busy else slice(0, 0)
        # All such layers are cut as one, so that members border on each other as little as can be.
        loads = [
            a * b * (w is way) for (a, b), w in zip(pairwise(self._sizes), self._ways, strict=False)
        ]
        cuts = (
            sum(loads) * rank // self._members - sum(loads[:layer])
            for rank in (self._rank, self._rank + 1)
        )
        return slice(*(min(max(cut // self._sizes[layer + 1], 0), size) for cut in cuts))
