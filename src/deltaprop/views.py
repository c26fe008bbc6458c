"""A list of live arrays in which assignment writes through, so that it is never silently lost."""

from typing import Any

import numpy as np

from deltaprop.engine.layout import Numbers


class LayerViews(list[Numbers]):
    """`views[0] = array` means `views[0][:] = array`. A copy or a pickle of it is a plain list."""

    def __init__(self, name: str, views: list[Numbers]) -> None:
        super().__init__(views)
        self._name = name

    def __setitem__(self, index: Any, given: Any) -> None:
        views, layers = (
            (self[index], given) if isinstance(index, slice) else ([self[index]], [given])
        )
        arrays = [np.array(layer, view.dtype) for view in self[:1] for layer in layers]
        needed, found = [view.shape for view in views], [array.shape for array in arrays]
        if found != needed:
            raise ValueError(f"These {self._name} must have shapes {needed}, not {found}")
        for view, array in zip(views, arrays, strict=True):
            view[...] = array

    def __reduce__(self) -> Any:
        return list, (list(self),)
