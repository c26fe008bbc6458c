"""Where `train` gets its rows: from files that it reads itself, or that a cluster's workers do."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from tempfile import TemporaryFile

from deltaprop.io.tables.options import Options
from deltaprop.io.tables.paths import STANDARD_INPUT
from deltaprop.io.tables.reading import read_files, read_one_of, survey_files
from deltaprop.tabular.ensemble.fit import Source, Streamed
from deltaprop.tabular.rows import Rows
from deltaprop.tabular.survey import Survey


@contextmanager
def open_source(
    paths: Sequence[Path], options: Options, target: str, scheduler: str | None, folder: Path
) -> Iterator[tuple[Survey, Source | None]]:
    """The rows, or a sample and their source. `folder` takes those that do not fit in memory."""
    if scheduler:
        from deltaprop.cluster.client import Cluster, connect

        if STANDARD_INPUT in paths:
            raise ValueError("A cluster's workers read the files, so they cannot be a pipe.")
        paths = [path.resolve() for path in paths]
        files = [partial(read_one_of, paths, number, options) for number in range(len(paths))]
        with connect(scheduler) as client:
            cluster = Cluster(client, files, target)
            yield cluster.survey(), cluster
        return
    found = survey_files(paths, options, target)
    if not (found.is_whole() or all(path.is_file() for path in paths)):
        raise ValueError("A table this large is read twice, so it must be a file, not a pipe.")
    with ExitStack() as stack:
        streamed = Streamed(
            lambda: (Rows.within(table, target) for table in read_files(paths, options)),
            found.rows,
            lambda: stack.enter_context(TemporaryFile(dir=folder)),
        )
        yield found, None if found.is_whole() else streamed
