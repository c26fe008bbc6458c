"""Writing a file so that a kill or a full disk leaves the earlier one whole."""

import glob
import os
import platform
import re
import secrets
import shutil
import stat
import time
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO, Literal

type Location = str | os.PathLike[str]
type Content = Literal["model", "checkpoint", "other"]

DESCRIPTOR = re.compile(r"(?:/dev|/proc/(?:self|thread-self))/fd/(\d+)")
STANDARD_STREAMS = {"/dev/stdout": "/dev/fd/1", "/dev/stderr": "/dev/fd/2"}
RETRY_SECONDS = (0.01, 0.05, 0.25, 1, 2)


def check_writable(
    location: Location, inputs: Iterable[Location] = (), content: Content = "other"
) -> None:
    """Refuse now what would fail, or destroy an input or a file of another kind, in the end."""
    path = Path(location)
    inputs = ["/dev/stdin" if str(each) == "-" else each for each in inputs]  # `< file`
    if str(path) == "-":
        raise ValueError("This is not written to standard output. Give the name of a file.")
    if path.exists() and any(Path(each).is_file() and path.samefile(each) for each in inputs):
        raise ValueError(f"{path} is an input, so it cannot also be the output.")
    if path.is_dir():
        raise IsADirectoryError(f"{path} is a folder. Give the name of a file to write.")
    if path.exists() and not os.access(path, os.W_OK):
        raise PermissionError(f"{path} is read-only.")
    with _naming(path):
        if is_stream(path):
            return
        draft = _draft_of(path.resolve())
        draft.touch(exist_ok=False)
        draft.unlink()
        found = content_of(path)
    if found not in (None, content):
        what = f"not a {content}" if found == "other" else f"a {found}"
        raise FileExistsError(f"{path} is {what}, so it is not replaced. Give another name.")


def content_of(path: Path) -> Content | None:
    """By the start of its header, so that a model that is cut short is still one. None if empty."""
    if not path.is_file():
        return None
    with path.open("rb") as file:
        start = file.read(200)
    if not start.startswith(b'{"__metadata__":{"deltaprop"', 8):
        return "other" if start else None
    return "checkpoint" if b"checkpoint" in start else "model"


def is_stream(path: Path) -> bool:
    """Whether it is a device, a pipe or an open descriptor, and so is written and not replaced."""
    with suppress(FileNotFoundError):
        return _descriptor(path) is not None or not stat.S_ISREG(path.stat().st_mode)
    return False


@contextmanager
def atomically(location: Location, content: Content = "other") -> Iterator[BinaryIO]:
    check_writable(location, content=content)
    path = Path(location)
    with _naming(path):
        if not is_stream(path):
            with replacing(path.resolve()) as file:
                yield file
        else:  # opened by its name, a descriptor would lose its place, and so `>>` the file
            descriptor = _descriptor(path)
            with open(path if descriptor is None else os.dup(descriptor), "wb") as file:  # noqa: PTH123
                yield file


@contextmanager
def replacing(path: Path, durable: bool = True) -> Iterator[BinaryIO]:
    """Write a draft beside a regular file, and then rename it."""
    _remove_abandoned_drafts(path)
    draft = _draft_of(path)
    try:
        with draft.open("xb") as file:
            if path.exists():
                shutil.copymode(path, draft)
            yield file
            file.flush()
            if durable:
                os.fsync(file.fileno())
        for seconds in RETRY_SECONDS if durable else ():
            with suppress(PermissionError):  # on Windows, while a virus scanner has either open
                draft.replace(path)
                return
            time.sleep(seconds)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


@contextmanager
def _naming(path: Path) -> Iterator[None]:
    """Make the system's errors name the user's file, in place of a draft or of nothing."""
    try:
        yield
    except OSError as error:
        named = str(error.filename or path)  # or it may be an input, which is read meanwhile
        if error.errno and (named == str(path) or named.endswith(".part")):
            raise OSError(error.errno, f"Cannot write {path}: {error.strerror}.") from None
        raise


def _descriptor(path: Path) -> int | None:
    name = path.absolute().as_posix()
    if found := DESCRIPTOR.fullmatch(STANDARD_STREAMS.get(name, name)):
        return int(found[1])
    return (
        _descriptor(path.parent / path.readlink()) if path.is_symlink() and path.exists() else None
    )


def _draft_of(path: Path) -> Path:
    return path.with_name(f"{_draft_prefix(path)}{os.getpid()}-{secrets.token_hex(4)}.part")


def _draft_prefix(path: Path) -> str:
    """It marks the machine too, since a process's number means nothing on any other."""
    return f".{path.name[:40]}.{zlib.crc32(platform.node().encode()):08x}-"


def _remove_abandoned_drafts(path: Path) -> None:
    """Those of this file whose process was killed."""
    prefix = _draft_prefix(path)
    with suppress(OSError):
        for draft in path.parent.glob(f"{glob.escape(prefix)}*-*.part"):
            import psutil

            process = draft.name.removeprefix(prefix).partition("-")[0]
            if process.isdecimal() and not psutil.pid_exists(int(process)):
                draft.unlink()
