"""Libraries that are installed only on request."""

from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def require_extra(name: str) -> Iterator[None]:
    try:
        yield
    except ModuleNotFoundError as error:
        raise ModuleNotFoundError(
            f"This needs {error.name}, from deltaprop's extra [{name}]. In a clone of deltaprop, "
            f"run: pip install '.[{name}]'"
        ) from None
