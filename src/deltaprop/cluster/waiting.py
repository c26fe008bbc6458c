"""Waiting for Dask's results, and saying so while no worker is there to make them."""

import logging
import math
import time
from contextlib import suppress
from typing import Any

from distributed import wait

log = logging.getLogger(__name__)

CHECK_SECONDS = 3


def gather(client: Any, futures: list[Any], patience: float = math.inf) -> list[Any]:
    """Give up after `patience` seconds without a worker."""
    deadline, said = time.monotonic() + patience, False
    while True:
        with suppress(TimeoutError), client.as_current():
            wait(futures, timeout=min(CHECK_SECONDS, patience))
        if all(future.done() for future in futures):
            return list(client.gather(futures))
        if client.nthreads():
            deadline, said = time.monotonic() + patience, False
        elif time.monotonic() > deadline:
            raise ConnectionError("The scheduler has no workers. Start some with `dask worker`.")
        elif not said:
            said = True
            log.warning("Waiting for a Dask worker: the scheduler has none.")
