"""JAX with XLA told to compile a whole loop as one function, which suits small steps.

XLA reads the flag once, so this runs in a process of its own.
"""

import os
from concurrent.futures import ProcessPoolExecutor
from functools import cache
from importlib import import_module
from multiprocessing import get_context

import jax  # noqa: F401 (without it, this contender is skipped)

from benchmarks.peers import Entry

FLAGS = "--xla_backend_extra_options=xla_cpu_small_while_loop_byte_threshold=100000000"
_entry = None


@cache
def _process():
    return ProcessPoolExecutor(1, get_context("spawn"), os.putenv, ("XLA_FLAGS", FLAGS))


def _enter(module, *arguments):
    global _entry
    _entry = import_module(module).enter(*arguments)
    return _entry and _entry.examples


def _train():
    _entry.train()
    return _entry.errors[-1]


def enter(*arguments, module="benchmarks.peers.jax_scan"):
    examples, errors = _process().submit(_enter, module, *arguments).result(), []
    return examples and Entry(
        lambda: errors.append(_process().submit(_train).result()), examples, errors
    )
