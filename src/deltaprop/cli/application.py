"""What all commands share: bundles of options, messages, and what becomes of a user's mistake."""

import dataclasses
import errno
import inspect
import logging
import os
import sys
import warnings
from collections.abc import Callable, Iterable, Sequence
from functools import wraps
from pathlib import Path
from typing import Any

import typer
from typer.core import TyperGroup

from deltaprop.support.terminal import printable


class _Commands(TyperGroup):
    def main(self, *args: Any, **options: Any) -> Any:
        """Behave alike on every system: pipes carry UTF-8, and patterns are ours to expand."""
        for name in ("stdout", "stderr"):
            stream = getattr(sys, name) or Path(os.devnull).open("w")  # noqa: SIM115 (for good)
            stream.reconfigure(
                errors="backslashreplace", encoding=None if stream.isatty() else "utf-8"
            )
            setattr(sys, name, stream)
        options["windows_expand_args"] = False
        return super().main(*args, **options)


app = typer.Typer(
    cls=_Commands,
    help="Feed-forward neural networks, trained by backpropagation.",
    epilog="Start with: deltaprop train churn.csv --target Churn -o churn.safetensors",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)


def command(function: Callable[..., None]) -> None:
    """Add a command. A parameter whose type is a dataclass stands for an option for each field."""
    bundles: dict[str, Any] = {}
    parameters: list[inspect.Parameter] = []
    for name, parameter in inspect.signature(function).parameters.items():
        if dataclasses.is_dataclass(parameter.annotation):
            bundles[name] = parameter.annotation
            parameters += inspect.signature(bundles[name]).parameters.values()
        else:
            parameters.append(parameter)

    @wraps(function)
    def run(**given: Any) -> None:
        for name, bundle in bundles.items():
            given[name] = bundle(**{f.name: given.pop(f.name) for f in dataclasses.fields(bundle)})
        _run_kindly(lambda: function(**given))

    signature = inspect.Signature([each.replace(kind=each.KEYWORD_ONLY) for each in parameters])
    run.__dict__["__signature__"] = signature
    run.__annotations__ = {each.name: each.annotation for each in parameters}
    app.command()(run)


def say(message: object) -> None:
    print(printable(message), file=sys.stderr, flush=True)


def aligned(rows: Iterable[Sequence[object]]) -> str:
    cells = [[printable(cell).replace("\n", " ") for cell in row] for row in rows]
    widths = [min(max(map(len, column)), 40) for column in zip(*cells, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in cells)


class _Notes(logging.Handler):
    """Says each thing once, however often a file is read. A record's `once` names its topic."""

    def __init__(self) -> None:
        super().__init__()
        self._said: set[str] = set()

    def emit(self, record: logging.LogRecord) -> None:
        if (topic := getattr(record, "once", record.getMessage())) not in self._said:
            self._said.add(topic)
            say(record.getMessage())


def _run_kindly(work: Callable[[], None]) -> None:
    log, notes = logging.getLogger("deltaprop"), _Notes()
    log.setLevel(logging.INFO)
    log.addHandler(notes)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("always", UserWarning)
            warnings.showwarning = lambda message, *_, **__: log.warning("%s", message)
            work()
            sys.stdout.flush()
    except KeyboardInterrupt as interrupt:
        say(f"Interrupted. {interrupt}")
        raise typer.Exit(130) from None
    except (ValueError, OSError, MemoryError, ModuleNotFoundError) as error:
        if _is_broken_pipe(error):  # the reader, such as `head`, has seen enough
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            raise typer.Exit(141) from None
        if isinstance(error, OSError) and error.strerror:
            say(f"Error: {error.strerror}{f': {error.filename}' if error.filename else ''}")
        else:
            say(f"Error: {error}")
        raise typer.Exit(1) from None
    finally:
        log.removeHandler(notes)


def _is_broken_pipe(error: Exception) -> bool:
    if os.name == "nt" and isinstance(error, OSError) and error.errno == errno.EINVAL:
        return error.filename is None and not sys.stdout.isatty()
    return isinstance(error, BrokenPipeError)
