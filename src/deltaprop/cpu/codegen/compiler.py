"""The compilation policy: compile once for this CPU, keep the machine code, and say so once."""

import functools
import hashlib
import os
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

from deltaprop.cpu.codegen import cache, machine

NOTICE = "deltaprop: compiling for this CPU. It takes a few seconds, and is kept for next time.\n"
_lock = threading.RLock()
_addresses: dict[str, int] = {}
translations = 0  # how many general functions this process has had to compile

if hasattr(os, "register_at_fork"):  # a child would inherit the lock, but not the thread holding it
    os.register_at_fork(
        before=_lock.acquire, after_in_parent=_lock.release, after_in_child=_lock.release
    )


def compiled(variant: object, trace: Callable[[], str] | None, for_one_shape: bool = False) -> int:
    """The address of a C function. `trace` gives its IR, unless `variant` was compiled before.
    If it was not, and there is no `trace`, the address is 0."""
    global translations
    prefix = cache.SHAPE if for_one_shape else "dp"
    name = prefix + hashlib.sha256(str(variant).encode()).hexdigest()[:30]
    with _lock:
        if name not in _addresses:
            code = cache.read(name)
            if code is None:
                if trace is None:
                    return 0
                if not for_one_shape:
                    _give_notice()
                    translations += 1
                with _keeping_ctrl_c(defer=False):
                    text = trace()
                with _keeping_ctrl_c(defer=True):
                    code = machine.translate(text, name)
                cache.write(name, code)
            with _keeping_ctrl_c(defer=True):
                _addresses[name] = machine.load(code, name)
    return _addresses[name]


@contextmanager
def _keeping_ctrl_c(defer: bool) -> Iterator[None]:
    """Python drops one that strikes in a destructor or a collector's callback, and compiling runs
    many. So it is raised again at the end; or with `defer`, only then."""
    handler, received = signal.getsignal(signal.SIGINT), []
    if threading.current_thread() is not threading.main_thread() or not callable(handler):
        yield
        return

    def note(*arguments: Any) -> None:
        received.append(arguments)
        if not defer:
            handler(*arguments)

    def report_others(dropped: Any) -> None:
        if dropped.exc_type is not KeyboardInterrupt:
            report(dropped)

    report = sys.unraisablehook
    signal.signal(signal.SIGINT, note)
    try:
        sys.unraisablehook = report_others
        yield
    finally:
        sys.unraisablehook = report
        signal.signal(signal.SIGINT, handler)
    if received and (defer or handler is signal.default_int_handler):
        handler(*received[0])


@functools.cache
def _give_notice() -> None:
    with suppress(AttributeError, OSError, ValueError):  # a service may have no standard error
        sys.stderr.write(NOTICE)
