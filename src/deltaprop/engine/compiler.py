"""The compilation policy: compile once for this CPU, keep the machine code, and say so once.

Numba's own disk cache would run stale code after an edit to another file, and reading it means
starting Numba, which takes twice as long as all the rest of a new process's first fit.
"""

import hashlib
import os
import sys
import tempfile
import threading
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path

from platformdirs import user_cache_path

from deltaprop.engine.llvm import machine

NOTICE = "deltaprop: compiling for this CPU. It takes a few seconds, and is kept for next time."
_lock = threading.RLock()
_addresses: dict[str, int] = {}
translations = 0  # how many functions this process has had to compile


def compiled(variant: object, write: Callable[[], machine.Function]) -> int:
    """The address of a C function. `write` gives its IR, unless `variant` was compiled before."""
    global translations
    name = "dp" + hashlib.sha256(f"{_fingerprint()} {variant}".encode()).hexdigest()[:30]
    with _lock:
        if name not in _addresses:
            path = _folder() / name
            code = _read(path)
            if code is None:
                _give_notice()
                code = machine.translate(write(), name)
                translations += 1
                _write(path, code)
            _addresses[name] = machine.load(code, name)
    return _addresses[name]


@cache
def _fingerprint() -> str:
    """All that machine code depends on, besides the variant."""
    package = Path(__file__).parent.parent
    files = sorted(path for part in ("rules", "engine") for path in (package / part).rglob("*.py"))
    sources = b"".join(path.read_bytes() for path in files)
    return hashlib.sha256(sources + machine.identity().encode()).hexdigest()[:16]


def _folder() -> Path:
    chosen = os.environ.get("NUMBA_CACHE_DIR")
    root = Path(chosen, "deltaprop") if chosen else user_cache_path("deltaprop")
    return root / _fingerprint()


def _read(path: Path) -> bytes | None:
    with suppress(OSError):
        saved = path.read_bytes()
        if hashlib.sha256(saved[32:]).digest() == saved[:32]:
            return saved[32:]
    return None


def _write(path: Path, code: bytes) -> None:
    with suppress(OSError):  # with nowhere to keep it, each process compiles for itself
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.NamedTemporaryFile(dir=path.parent, delete=False) as file:
            file.write(hashlib.sha256(code).digest() + code)
        Path(file.name).replace(path)


@cache
def _give_notice() -> None:
    print(NOTICE, file=sys.stderr)
