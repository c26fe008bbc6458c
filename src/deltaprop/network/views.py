"""A list of live arrays in which assignment writes through, so that it is never silently lost."""

from typing import Any

import numpy as np

from deltaprop.support.arrays import Numbers


class LayerViews(list[Numbers]):
    """`views[0] = array` means `views[0][:] = array`. A copy or a pickle of it is a plain list."""

    def __init__(self, name: str, views: list[Numbers]) -> None:
        super().__init__(views)
        self._name = name

    def __setitem__(self, index: Any, given: Any) -> None:
        several = isinstance(index, slice)
        views = self[index] if several else [self[index]]
        arrays = [np.array(layer, self[0].dtype) for layer in (given if several else [given])]
        needed = [view.shape for view in views]
        found = [array.shape for array in arrays]
        if found != needed:
            raise ValueError(f"These {self._name} must have shapes {needed}, not {found}")
        for view, array in zip(views, arrays, strict=True):
            view[...] = array

    def __reduce__(self) -> Any:
        return list, (list(self),)
