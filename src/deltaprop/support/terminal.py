"""Text on its way to a terminal or a pipe."""

import sys

IN_ASCII = str.maketrans(
    {"δ": "delta", "Δ": "d", "Σ": "sum", "∂": "d", "−": "-", "′": "'", "·": "*", "→": "->"}
    | {"½": "1/2", "²": "^2"}
)


def printable(text: object, keep: str = "\n") -> str:
    """With control characters spelled out, so that no name can steer the terminal."""
    return "".join(c if c.isprintable() or c in keep else ascii(c)[1:-1] for c in str(text))


def encodable(formulas: str) -> str:
    """In ASCII if standard output lacks the symbols, as a pipe on Windows does."""
    try:
        formulas.encode(getattr(sys.stdout, "encoding", None) or "utf-8")
    except UnicodeEncodeError:
        return formulas.translate(IN_ASCII)
    return formulas
