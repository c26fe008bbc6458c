"""A digest of the source that machine code is compiled from.

It is taken as the package is imported, since an upgrade may replace the files under a process.
"""

import hashlib
from collections.abc import Iterator
from importlib.resources import files
from importlib.resources.abc import Traversable

COMPILED_PACKAGES = "rules", "graph", "cpu", "support"


def of_sources() -> str | None:
    """None if the source cannot be read, as in a frozen program."""
    try:
        sources = [code for name in COMPILED_PACKAGES for code in _read(files("deltaprop") / name)]
    except Exception:  # each kind of loader fails in its own way
        return None
    return hashlib.sha256(b"".join(sources)).hexdigest() if sources else None


def _read(folder: Traversable) -> Iterator[bytes]:
    for entry in sorted(folder.iterdir(), key=lambda entry: entry.name):
        if entry.name.endswith((".py", ".pyc")):
            yield entry.read_bytes()
        elif entry.is_dir() and entry.name != "__pycache__":
            yield from _read(entry)


AT_IMPORT = of_sources()
