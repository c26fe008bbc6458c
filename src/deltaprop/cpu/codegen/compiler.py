"""The compilation policy: compile once for this CPU, keep the machine code, and say so once."""

import functools
import hashlib
import os
import sys
import threading
from collections.abc import Callable
from contextlib import suppress

from deltaprop.cpu.codegen import cache, machine

NOTICE = "deltaprop: compiling for this CPU. It takes a few seconds, and is kept for next time.\n"
_lock = threading.RLock()
_addresses: dict[str, int] = {}
translations = 0  # how many functions this process has had to compile

if hasattr(os, "register_at_fork"):  # a child would inherit the lock, but not the thread holding it
    os.register_at_fork(
        before=_lock.acquire, after_in_parent=_lock.release, after_in_child=_lock.release
    )


def compiled(variant: object, write: Callable[[], machine.Function]) -> int:
    """The address of a C function. `write` gives its IR, unless `variant` was compiled before."""
    global translations
    name = "dp" + hashlib.sha256(str(variant).encode()).hexdigest()[:30]
    with _lock:
        if name not in _addresses:
            code = cache.read(name)
            if code is None:
                _give_notice()
                code = machine.translate(write(), name)
                translations += 1
                cache.write(name, code)
            _addresses[name] = machine.load(code, name)
    return _addresses[name]


@functools.cache
def _give_notice() -> None:
    with suppress(AttributeError, OSError, ValueError):  # a service may have no standard error
        sys.stderr.write(NOTICE)
