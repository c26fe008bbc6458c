"""`deltaprop train`."""

import sys
import time
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from deltaprop.cli.application import say
from deltaprop.cli.evaluate import in_words
from deltaprop.cli.holdout import Split, how_chosen
from deltaprop.cli.inspect import describe
from deltaprop.cli.options import Learning, Reading, Training, parse_kinds
from deltaprop.cli.sources import open_source
from deltaprop.cli.target import read_target
from deltaprop.inspection.evaluation import Evaluation, most_rows
from deltaprop.inspection.fitted import Cases, FittedTable
from deltaprop.io import models
from deltaprop.io.models.checkpoint import Checkpoint
from deltaprop.io.tables.paths import expand
from deltaprop.network.callbacks import Callback
from deltaprop.network.history import History
from deltaprop.support.writing import check_writable, is_stream
from deltaprop.tabular.ensemble.fit import NONE_HELD, Fit
from deltaprop.tabular.ensemble.model import TableModel
from deltaprop.tabular.ensemble.run import Run
from deltaprop.tabular.ensemble.settings import Settings
from deltaprop.tabular.ensemble.task import Task
from deltaprop.tabular.rows import Rows
from deltaprop.tabular.splits import NO_FOLD, Folds
from deltaprop.tabular.table import some_rows
from deltaprop.tabular.words import quote

SHOWN_COLUMNS = 60
LOG_SECONDS = 30


@dataclass(frozen=True, kw_only=True)
class Job(Training):
    file: Path
    learning: Learning
    reading: Reading

    def run(self) -> None:
        """Whatever can be refused is refused before the training."""
        paths, settings, split = expand(self.file), self._settings(), Split.parse(self.split)
        self._check_outputs(paths)
        options = replace(self.reading.of_file(), expected=[self.target])
        folder = Path() if is_stream(self.output) else self.output.resolve().parent
        seed, checkpoints = self.learning.seed, []
        with open_source(paths, options, self.target, self.scheduler, folder) as (found, source):
            rows, classify, why = read_target(found.table, self.target, settings.hints(), self.task)
            settings = split.without_groups(settings, rows.table)
            task = Task.of(settings, rows, classify)
            splitter, holdout = split.hold_out(task, self.holdout, seed)
            held = task.rows.where(holdout.marks != NO_FOLD)
            chosen = f", {how_chosen(splitter)}" if len(held.y) else ""
            counts = f"{found.rows:,} rows, of which {len(held.y):,} are held out"
            say(f"{counts} for the score{chosen}.")
            if chosen and splitter.by == "time" and not split.by:
                say("That is how a forecast would fare. (Otherwise: --split random)")
            _describe(task, why)

            def train(holdout: Folds, suffix: str) -> TableModel:
                random = np.random.RandomState(seed)
                fit = Fit(task, random, splitter, source=source, holdout=holdout)
                checkpoints.append(self._open_checkpoint(Path(f"{self.output}{suffix}"), fit.run))
                return self._train(fit, checkpoints[-1])

            model = scored = train(holdout, ".checkpoint")
            if splitter.by == "time" and len(held.y):
                say("Training again with the latest rows too, for the model that is saved.")
                model = train(NONE_HELD, ".refit.checkpoint")
        models.save(replace(model, settings=replace(settings, verbose=False)), self.output)
        for checkpoint in checkpoints:
            checkpoint.remove()
        say(f"Saved {self.output}")
        self._score(FittedTable(scored), held if len(held.y) else task.rows, chosen)

    def _settings(self) -> Settings:
        given = self.learning.parameters() | self.reading.of_cells()
        settings = Settings(**given, columns=parse_kinds(self.kinds) or None, verbose=True)
        settings.check()
        return settings

    def _check_outputs(self, inputs: list[Path]) -> None:
        check_writable(self.output, inputs, "model")
        if self.report:
            check_writable(self.report, inputs)
        if self.report and self.report.resolve() == self.output.resolve():
            raise ValueError("The report and the model need files of their own.")

    def _train(self, fit: Fit, checkpoint: Checkpoint) -> TableModel:
        run, recipe = fit.run, fit.run.recipe
        shape = "-".join(map(str, recipe.sizes))
        networks = f"{len(run.members)} networks" if run.members[1:] else "a network"
        say(f"Training {networks} of {shape} units until epoch {recipe.epochs:,} at most.")
        if fit.others:
            say("Smooth networks and linear models follow, and count as far as they help.")
        began = time.monotonic()
        callbacks = [_Log(run)] if is_stream(self.output) else [_Log(run), checkpoint]
        try:
            model = fit.complete(*callbacks)
        except KeyboardInterrupt:
            raise KeyboardInterrupt("To carry on, give the same command with --resume.") from None
        seconds = time.monotonic() - began
        say(f"Stopped after epoch {run.curves.epochs[-1]:.5g}, in {seconds:.1f} s.")
        if self.learning.target_error is not None:
            say(f"The target error was {'' if run.curves.converged else 'not '}reached.")
        return model

    def _open_checkpoint(self, path: Path, run: Run) -> Checkpoint:
        checkpoint = Checkpoint(path, run)
        if self.resume and path.exists():
            checkpoint.restore()
            say(f"Resuming after epoch {run.curves.epochs[-1]:.3g}.")
        elif self.resume:
            say(f"There is no checkpoint {path}, so training starts afresh.")
        elif checkpoint.is_ahead():
            say(f"Starting afresh. To carry on from {path}, give its command again with --resume.")
        return checkpoint

    def _score(self, fitted: FittedTable, rows: Rows, chosen: str) -> None:
        """`chosen` says how the rows were held out, if they were."""
        which = f"held out from training{chosen}"
        if not chosen:
            which = "that it learned from (none was held out)"
        some = rows.take(some_rows(len(rows.y), most_rows(fitted, rows.table)))
        truth = some.y[:, np.newaxis] if fitted.classes is None else some.y
        inputs = fitted.model.encode(some.table, training=True)
        evaluation = Evaluation(fitted, Cases(inputs, truth))
        print(in_words(evaluation.score, which))
        if self.report:
            from deltaprop.inspection.report import write_report

            about = f"of {self.file.name}, {which}"
            write_report(evaluation, self.report, about, len(rows.y), held_out=bool(chosen))
            say(f"Wrote {self.report}")


class _Log(Callback):
    """A line of progress now and then, where there is no terminal to show a bar."""

    def __init__(self, run: Run) -> None:
        self._run, self._due = run, time.monotonic() + LOG_SECONDS

    def after(self, history: History) -> None:
        if time.monotonic() > self._due and not sys.stderr.isatty():
            self._due = time.monotonic() + LOG_SECONDS
            error = (history.validation_errors or history.errors)[-1]
            say(f"Epoch {self._run.curves.epochs[-1]:.3g}: error {error:.4g}")


def _describe(task: Task, why: str) -> None:
    doing, other = "Regressing", "classification"
    if task.classes is not None:
        doing, other = f"Classifying into {len(task.classes):,} classes", "regression"
    say(f"\n{describe(task.schema, SHOWN_COLUMNS)}\n")
    name = quote(task.rows.target_name)
    say(f"{doing}: the target is {name}, and {why}. (Otherwise: --task {other})")
