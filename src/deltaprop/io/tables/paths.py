"""The files that a name stands for."""

import glob
import re
from pathlib import Path, PurePath

STANDARD_INPUT = Path("-")
DOCUMENTATION = re.compile(r"(?i)readme|licen[sc]e|^index$|\.(names|md|pdf|html?|docx?)$")


def expand(pattern: Path) -> list[Path]:
    """A file, those in a folder, or those that fit a pattern; with part2 before part10."""
    if pattern == STANDARD_INPUT or (pattern.exists() and not pattern.is_dir()):
        return [pattern]
    if pattern.is_dir():
        found = [path for path in pattern.rglob("*") if may_be_table(path.relative_to(pattern))]
    else:
        fixed = next((n for n, part in enumerate(pattern.parts) if glob.has_magic(part)), 0)
        paths = map(Path, glob.glob(str(pattern), recursive=True))  # noqa: PTH207 (any root)
        found = [path for path in paths if not _is_hidden(path.parts[fixed:])]
    files = sorted(filter(Path.is_file, found), key=_in_natural_order)
    if not files and pattern.is_dir():
        raise ValueError(f"The folder {pattern} holds no table.")
    return files or [pattern]


def may_be_table(path: PurePath) -> bool:
    """Of a file in a folder or an archive."""
    return not (_is_hidden(path.parts) or DOCUMENTATION.search(path.name))


def _is_hidden(parts: tuple[str, ...]) -> bool:
    """Such as Spark's _SUCCESS and _temporary/, and __MACOSX/."""
    return any(part.startswith(("_", ".")) and part != ".." for part in parts)


def _in_natural_order(path: Path) -> str:
    return re.sub(r"\d+", lambda digits: digits[0].zfill(20), str(path))
