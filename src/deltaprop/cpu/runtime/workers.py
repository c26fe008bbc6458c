"""Worker threads. Ctrl-C can strike between any two lines here, which would leave a
ThreadPoolExecutor's locks held, or its worker running on memory that has been freed."""

import _thread
import ctypes
import os
import sys
from collections.abc import Callable
from contextlib import suppress
from queue import SimpleQueue
from threading import Lock, RLock
from types import BuiltinFunctionType

_idle: list[SimpleQueue["Job"]] = []  # each waiting worker's inbox

if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_idle.clear)


def reserve(count: int) -> list[SimpleQueue["Job"]]:
    """The inboxes of idle workers or new ones. There are fewer if the system allows no more,
    and none if gevent or the like has put coroutines for threads, which never run at once."""
    inboxes: list[SimpleQueue[Job]] = []
    with suppress(RuntimeError):
        while len(inboxes) < count and isinstance(_thread.start_new_thread, BuiltinFunctionType):
            try:
                inbox = _idle.pop()
            except IndexError:
                inbox = SimpleQueue()
                _thread.start_new_thread(_serve, (inbox,))
            inboxes.append(inbox)
    return inboxes


def keeping_apart(work: Callable[[], object]) -> Callable[[], object]:
    """Work that a worker does on any core but the caller's. When another program is busy, Linux
    would otherwise put both on one core, and leave that program the other."""
    if sys.platform != "linux":
        return work
    allowed = os.sched_getaffinity(0)
    others = allowed - {ctypes.pythonapi.sched_getcpu()}

    def apart() -> None:
        with suppress(OSError):
            os.sched_setaffinity(0, others)
        work()
        with suppress(OSError):
            os.sched_setaffinity(0, allowed)

    return apart


class Job:
    def __init__(self, work: Callable[[], object]) -> None:
        self._work = work
        self._running = RLock()
        self._unfinished = Lock()
        self._unfinished.acquire()

    def wait(self) -> None:
        self._unfinished.acquire()

    def cancel(self) -> None:
        """Return only when the work has ended, or can never begin."""
        while True:
            with suppress(KeyboardInterrupt):
                self._running.acquire()
                return

    def _run(self, inbox: SimpleQueue["Job"]) -> None:
        if self._running.acquire(blocking=False):
            self._work()
            self._running.release()
        _idle.append(inbox)
        self._unfinished.release()


def _serve(inbox: SimpleQueue[Job]) -> None:
    while True:
        inbox.get()._run(inbox)
