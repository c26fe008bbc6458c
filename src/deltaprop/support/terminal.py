"""Text on its way to a terminal or a pipe."""

import codecs
import io
import sys
from typing import Any

SPELLING = "deltaprop-"  # begins the name of an error handler
IN_ASCII = {"δ": "delta", "Δ": "d", "Σ": "sum", "∂": "d", "−": "-", "′": "'", "→": "->"}
IN_ASCII |= {"·": "*", "½": "1/2", "²": "^2"}


def printable(text: object, keep: str = "\n") -> str:
    """With control characters spelled out, so that no name can steer the terminal."""
    return "".join(c if c.isprintable() or c in keep else ascii(c)[1:-1] for c in str(text))


def allow_symbols() -> None:
    """If standard output lacks the formulas' symbols, as a pipe on Windows does, let it spell them
    in ASCII. It treats any other character as it did before."""
    stream = sys.stdout
    if not isinstance(stream, io.TextIOWrapper):
        return
    if (usual := str(stream.errors)).startswith(SPELLING):
        return

    def spell(error: Any) -> tuple[str | bytes, int]:
        symbol = error.object[error.start]
        if symbol in IN_ASCII:
            return IN_ASCII[symbol], error.start + 1
        return codecs.lookup_error(usual)(error)

    if "?" in "".join(IN_ASCII).encode(stream.encoding, "replace").decode(stream.encoding):
        codecs.register_error(SPELLING + usual, spell)
        stream.reconfigure(errors=SPELLING + usual)
