"""The compilation policy: Numba's options, its disk cache, and the notice of a first run."""

import hashlib
import sys
from collections.abc import Callable
from functools import cache
from pathlib import Path
from types import FunctionType
from typing import Any

import numba
from numba.core import event

OPTIONS = {"error_model": "numpy"}  # no checks for division by zero
KERNEL = numba.void(numba.int64, numba.int64)


@cache
def source_digest() -> str:
    package = Path(__file__).parent.parent
    files = sorted(path for part in ("rules", "engine") for path in (package / part).rglob("*.py"))
    return hashlib.sha256(b"".join(path.read_bytes() for path in files)).hexdigest()


def compile_cached(compiler: Any, function: Any, variant: object, **names: Any) -> Any:
    """Compile with `numba.njit` or `numba.cfunc`, with `names` among the function's globals.

    Numba looks only at a function's own file to tell whether its cache is stale. It names cache
    files after the function, though, so a name that digests every compiled source cannot be.
    """
    digest = hashlib.sha256(f"{source_digest()} {variant}".encode()).hexdigest()
    copy = FunctionType(function.__code__, function.__globals__ | names)
    copy.__qualname__ = f"{function.__name__}_{digest[:20]}"
    with event.install_listener("numba:compile", _notice):
        try:
            return compiler(cache=True, **OPTIONS)(copy)
        except (RuntimeError, OSError):  # no folder to cache in, or no room there
            return compiler(**OPTIONS)(copy)


def inlined(function: Callable[..., Any]) -> Any:
    """A helper of compiled functions, which is compiled as a part of each caller."""
    return numba.extending.register_jitable(forceinline=True, **OPTIONS)(function)


class _Notice(event.Listener):  # type: ignore[misc]
    """Explain the wait, once."""

    given = False

    def on_start(self, _: Any) -> None:
        if not self.given:
            self.given = True
            message = "deltaprop: compiling for this CPU. This takes a few seconds, and is kept."
            print(message, file=sys.stderr)

    def on_end(self, _: Any) -> None:
        pass


_notice = _Notice()
