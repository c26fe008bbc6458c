"""Worker threads. Ctrl-C can strike between any two lines here, which would leave a
ThreadPoolExecutor's locks held, or its worker running on memory that has been freed."""

import _thread
import os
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
