"""Where `train` gets its rows: from files that it reads itself, or that a cluster's workers do."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO, Protocol

from deltaprop.io.tables.header import Options
from deltaprop.io.tables.reading import STANDARD_INPUT, read_files, read_one_of, survey_files
from deltaprop.support.arrays import Numbers
from deltaprop.tabular.ensemble.course import Parts
from deltaprop.tabular.ensemble.fit import Fit
from deltaprop.tabular.rows import Rows
from deltaprop.tabular.survey import Survey


class Source(Protocol):
    def survey(self) -> Survey: ...

    def parts(self, fit: Fit, sample: Rows, left_out: Numbers) -> Parts:
        """All rows but those whose places are `left_out`. `sample` is those that were surveyed."""


@contextmanager
def open_source(
    paths: Sequence[Path], options: Options, target: str, scheduler: str | None, folder: Path
) -> Iterator[Source]:
    """`folder` takes the encoded rows, if they do not fit in memory."""
    if not scheduler:
        with ExitStack() as stack:

            def temporary_file() -> IO[bytes]:
                return stack.enter_context(TemporaryFile(dir=folder))

            yield _Files(paths, options, target, temporary_file)
        return
    from deltaprop.cluster.client import Cluster, connect

    if STANDARD_INPUT in paths:
        raise ValueError("A cluster's workers read the files themselves, so they cannot be a pipe.")
    paths = [path.resolve() for path in paths]
    files = [partial(read_one_of, paths, number, options) for number in range(len(paths))]
    with connect(scheduler) as client:
        yield Cluster(client, files, target)


@dataclass
class _Files:
    paths: Sequence[Path]
    options: Options
    target: str
    temporary_file: Callable[[], IO[bytes]]
    _rows: int = 0  # these two are known after the survey
    _whole: bool = False

    def survey(self) -> Survey:
        found = survey_files(self.paths, self.options, self.target)
        self._rows, self._whole = found.rows, found.is_whole()
        return found

    def parts(self, fit: Fit, sample: Rows, left_out: Numbers) -> Parts:
        if self._whole:
            return fit.in_memory(sample)
        if not all(path.is_file() for path in self.paths):
            raise ValueError("A table this large is read twice, so it must be a file, not a pipe.")
        tables = read_files(self.paths, self.options)
        stretches = (Rows.within(table.excluding(left_out), self.target) for table in tables)
        return fit.spilled(stretches, self._rows, self.temporary_file())
