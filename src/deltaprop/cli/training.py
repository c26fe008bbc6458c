"""`deltaprop train`."""

import sys
import time
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any

import numpy as np
import pandas as pd

from deltaprop import storage
from deltaprop.cli.inspection import describe
from deltaprop.cli.options import Learning, Reading, parse_kinds
from deltaprop.cli.plumbing import printable, say
from deltaprop.cli.target import choose_task, one_spelling_each
from deltaprop.ensemble.course import Course, Parts
from deltaprop.ensemble.run import Run
from deltaprop.ensemble.spill import Spill
from deltaprop.estimators.table import TableClassifier, TableRegressor
from deltaprop.files import reading as files
from deltaprop.reports.trial import Trial
from deltaprop.storage.checkpoint import Checkpoint
from deltaprop.tables import targets
from deltaprop.tables.rows import Rows
from deltaprop.tables.survey import Survey
from deltaprop.tables.table import quote
from deltaprop.writing import check_writable

MOST_HELD_OUT, FEWEST_TO_SPLIT = 50_000, 20  # rows
SHOWN_COLUMNS = 60
NEWS_SECONDS = 30  # between lines of progress, for a log


@dataclass
class Job:
    file: Path
    target: str
    output: Path
    task: str | None
    kinds: list[str] | None
    holdout: float
    resume: bool
    report: Path | None
    learning: Learning
    reading: Reading

    def run(self, scheduler: str | None) -> None:
        paths, options = files.expand(self.file), self.reading.of_file()
        checkpoint = Path(f"{self.output}.checkpoint")
        self._check_outputs(paths, checkpoint)
        parameters = self.learning.parameters() | self.reading.of_cells()
        parameters |= {"columns": parse_kinds(self.kinds) or None, "verbose": True}
        model = TableRegressor(**parameters)
        model._wishes(), model._hints()  # a mistake in these should not wait for the file

        with ExitStack() as stack:
            cluster = _join(scheduler, paths, options, stack) if scheduler else None
            found = (
                cluster.survey(self.target)
                if cluster
                else files.survey_files(paths, options, self.target)
            )
            model, learned, held = self._learn_columns(found, parameters)
            parts: Parts
            if cluster:
                parts = cluster.shards(model, learned, held.table.places)
            elif found.is_whole():
                parts = model._in_memory(learned)
            elif not all(path.is_file() for path in paths):
                raise ValueError(
                    "A table this large is read twice, so it must be a file, not a pipe."
                )
            else:
                spill = stack.enter_context(TemporaryFile(dir=self.output.resolve().parent))
                stretches = (
                    part.excluding(held.table.places) for part in files.read_files(paths, options)
                )
                examples = (model._examples(Rows.within(part, self.target)) for part in stretches)
                parts = Spill(spill, examples, found.rows, model._seed)
            del found
            scored = held if len(held.y) else learned.sample()
            model._encode(scored.table)  # a stray cell should not wait for the training
            del learned
            self._train(
                model, model._begin(parts, cluster.course if cluster else Course), checkpoint
            )

        storage.save(model.set_params(verbose=False), self.output)
        checkpoint.unlink(missing_ok=True)
        say(f"Saved {self.output}")
        which = (
            "held out from training"
            if scored is held
            else "that it learned from (none was held out)"
        )
        trial = Trial.of(model, scored.table, scored.y)
        print(printable(trial.score.sentence(which)))
        if self.report:
            from deltaprop.page import write_report

            write_report(
                trial, self.report, f"of {self.file.name}, {which}", len(scored.y), scored is held
            )
            say(f"Wrote {self.report}")

    def _check_outputs(self, inputs: list[Path], checkpoint: Path) -> None:
        for path in (self.output, checkpoint, self.report):
            if path is not None:
                check_writable(path, inputs)
        if self.report and self.report.resolve() == self.output.resolve():
            raise ValueError("The report and the model need files of their own.")

    def _learn_columns(self, found: Survey, parameters: dict[str, Any]) -> tuple[Any, Rows, Rows]:
        """A model that knows its columns, the rows that it knows them from, and those held out."""
        rows, model = Rows.within(found.table, self.target), TableRegressor(**parameters)
        name, classify, why = (
            found.table.find(self.target),
            self.task == "classification",
            "as asked",
        )
        if self.task is None:
            classify, why = choose_task(found.table, name, model._hints())
        if classify:
            rows, model = rows._replace(y=one_spelling_each(rows.y)), TableClassifier(**parameters)
        if any(found.table.find(column) == name for column in model.columns or ()):
            raise ValueError("--as is for the inputs. For the target, give --task.")
        held = self._hold_out(rows, classify)
        learned = rows.take(np.flatnonzero(~held))
        model._learn_columns(learned)
        model.target_name_ = name
        held_rows = rows.take(np.flatnonzero(held))
        model._read_target(held_rows)
        say(f"{found.rows:,} rows, of which {held.sum():,} are held out for the score.\n")
        say(describe(model.columns_, SHOWN_COLUMNS))
        doing = f"Classifying into {len(model.classes_):,} classes" if classify else "Regressing"
        other = "regression" if classify else "classification"
        say(f"\n{doing}: the target is {quote(name)}, and {why}. (Otherwise: --task {other})")
        return model, learned, held_rows

    def _hold_out(self, rows: Rows, classify: bool) -> np.ndarray:
        """Evenly from each class, but never its first row, nor a row without a target."""
        codes, distinct = pd.factorize(rows.y)
        order = np.random.default_rng(self.learning.seed).permutation(len(codes))
        order = order[~np.isin(codes[order], [-1, *targets.absent_among(distinct)])]
        if classify:
            order = order[np.argsort(codes[order], kind="stable")]
            order = order[1:][codes[order[1:]] == codes[order[:-1]]]
        count = min(round(self.holdout * len(order)), MOST_HELD_OUT) * (
            len(codes) >= FEWEST_TO_SPLIT
        )
        held = np.zeros(len(codes), bool)
        held[order[np.linspace(0, len(order), count, endpoint=False).astype(int)]] = True
        return held

    def _train(self, model: Any, run: Run, path: Path) -> None:
        checkpoint, recipe = Checkpoint(path, run), run.recipe
        if self.resume and path.exists():
            checkpoint.restore()
            say(f"Resuming after epoch {run.curves.epochs[-1]:.3g}.")
        elif self.resume:
            say(f"There is no checkpoint {path}, so training starts afresh.")
        elif path.exists():
            say(f"Starting afresh. To carry on from {path}, stop now and give --resume.")
        shape, count = "-".join(map(str, recipe.sizes)), recipe.members
        networks = f"{count} networks" if count > 1 else "a network"
        say(f"Training {networks} of {shape} units until epoch {recipe.epochs:,} at most.")
        began = news = time.monotonic()

        def after_round() -> None:
            nonlocal news
            checkpoint.save_if_due()
            if time.monotonic() > news + NEWS_SECONDS and not sys.stderr.isatty():
                news, curves = time.monotonic(), run.curves
                error = (curves.validation_errors or curves.errors)[-1]
                say(f"Epoch {curves.epochs[-1]:.3g}: error {error:.4g}")

        try:
            model._complete(run, after_round)
        except KeyboardInterrupt:
            raise KeyboardInterrupt("To carry on, give the same command with --resume.") from None
        say(
            f"Stopped after epoch {run.curves.epochs[-1]:.5g}, in {time.monotonic() - began:.1f} s."
        )
        if self.learning.target_error is not None:
            say(f"The target error was {'' if run.curves.converged else 'not '}reached.")


def _join(address: str, paths: Sequence[Path], options: Any, stack: ExitStack) -> Any:
    from deltaprop import cluster

    if files.STANDARD_INPUT in paths:
        raise ValueError("A cluster's workers read the files themselves, so they cannot be a pipe.")
    paths = [path.resolve() for path in paths]
    readers = [partial(files.read_one_of, paths, number, options) for number in range(len(paths))]
    return cluster.Cluster(stack.enter_context(cluster.connect(address)), readers)
