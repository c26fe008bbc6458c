"""Writing a file so that a kill or a full disk leaves the earlier one whole."""

import os
import secrets
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO, TypeAlias

Location: TypeAlias = str | os.PathLike[str]


def check_writable(location: Location, inputs: Iterable[Location] = ()) -> None:
    """Refuse now what would fail, or destroy an input, when the work is done."""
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
    if path.is_file() or not path.exists():
        try:
            draft = _draft_of(path.resolve())
            draft.touch(exist_ok=False)
            draft.unlink()
        except OSError as error:
            raise type(error)(f"Cannot write {path}: {error.strerror}.") from None


@contextmanager
def atomically(location: Location) -> Iterator[BinaryIO]:
    check_writable(location)
    path = Path(location)
    if path.exists() and not path.is_file():  # a device or a pipe, which must stay one
        with path.open("wb") as file:
            yield file
        return
    path = path.resolve()
    draft = _draft_of(path)
    try:
        with draft.open("xb") as file:
            if path.exists():
                shutil.copymode(path, draft)
            yield file
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def _draft_of(path: Path) -> Path:
    return path.with_name(f".{path.name[:40]}.{secrets.token_hex(4)}.part")
