"""`deltaprop train`."""

import sys
import time
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from deltaprop import storage
from deltaprop.cli.inspection import describe
from deltaprop.cli.options import Learning, Reading, parse_kinds
from deltaprop.cli.plumbing import say
from deltaprop.cli.sources import open_source
from deltaprop.cli.target import hold_out, read_target
from deltaprop.io.tables.reading import expand
from deltaprop.reports.subjects import TableSubject
from deltaprop.reports.trial import Trial, sampled_cases
from deltaprop.storage.checkpoint import Checkpoint
from deltaprop.support.terminal import printable
from deltaprop.support.writing import check_writable, is_stream
from deltaprop.tabular.ensemble.fit import Fit
from deltaprop.tabular.ensemble.model import TableModel
from deltaprop.tabular.ensemble.run import Run
from deltaprop.tabular.ensemble.settings import Settings
from deltaprop.tabular.rows import Rows
from deltaprop.tabular.survey import Survey
from deltaprop.tabular.words import quote

SHOWN_COLUMNS = 60
NEWS_SECONDS = 30  # between lines of progress, for a log


@dataclass(kw_only=True)
class Job:
    file: Path
    target: str
    output: Path
    task: str | None
    kinds: list[str] | None
    holdout: float
    resume: bool
    report: Path | None
    scheduler: str | None
    learning: Learning
    reading: Reading

    @property
    def checkpoint(self) -> Path:
        return Path(f"{self.output}.checkpoint")

    def run(self) -> None:
        """Whatever can be refused is refused before the training."""
        paths, settings = expand(self.file), self._settings()
        self._check_outputs(paths)
        options = replace(self.reading.of_file(), expected=[self.target])
        folder = Path() if is_stream(self.output) else self.output.resolve().parent
        with open_source(paths, options, self.target, self.scheduler, folder) as source:
            fit, learned, held = self._learn_columns(source.survey(), settings)
            scored = held if len(held.y) else learned.sample()
            cases = sampled_cases(TableSubject(fit.model), scored.table, scored.y)
            run = fit.begin(source.parts(fit, learned, held.table.places))
            del learned  # its cells take more memory than all that is left
            checkpoint = self._open_checkpoint(run)
            model = self._train(fit, run, checkpoint)
        storage.save(replace(model, settings=replace(settings, verbose=False)), self.output)
        checkpoint.remove()
        say(f"Saved {self.output}")
        self._score(Trial(TableSubject(model), cases), len(scored.y), held_out=scored is held)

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

    def _learn_columns(self, found: Survey, settings: Settings) -> tuple[Fit, Rows, Rows]:
        """A fit that knows its columns, the rows that it knows them from, and those held out."""
        rows, classify, why = read_target(found.table, self.target, settings.hints(), self.task)
        is_held = hold_out(rows.y, classify, self.holdout, self.learning.seed)
        learned = rows.take(np.flatnonzero(~is_held))
        held = rows.take(np.flatnonzero(is_held))
        fit = Fit(settings, learned, classify, np.random.RandomState(self.learning.seed))
        say(f"{found.rows:,} rows, of which {len(held.y):,} are held out for the score.\n")
        say(describe(fit.model.encoder.columns, SHOWN_COLUMNS))
        doing = f"Classifying into {fit.model.outputs():,} classes" if classify else "Regressing"
        other = "regression" if classify else "classification"
        name = quote(rows.target_name)
        say(f"\n{doing}: the target is {name}, and {why}. (Otherwise: --task {other})")
        return fit, learned, held

    def _train(self, fit: Fit, run: Run, checkpoint: Checkpoint) -> TableModel:
        recipe = run.recipe
        shape = "-".join(map(str, recipe.sizes))
        networks = f"{recipe.members} networks" if recipe.members > 1 else "a network"
        say(f"Training {networks} of {shape} units until epoch {recipe.epochs:,} at most.")
        began = news = time.monotonic()

        def after_round() -> None:
            nonlocal news
            if not is_stream(self.output):
                checkpoint.save_if_due()
            if time.monotonic() > news + NEWS_SECONDS and not sys.stderr.isatty():
                news = time.monotonic()
                error = (run.curves.validation_errors or run.curves.errors)[-1]
                say(f"Epoch {run.curves.epochs[-1]:.3g}: error {error:.4g}")

        try:
            model = fit.complete(run, after_round)
        except KeyboardInterrupt:
            raise KeyboardInterrupt("To carry on, give the same command with --resume.") from None
        seconds = time.monotonic() - began
        say(f"Stopped after epoch {run.curves.epochs[-1]:.5g}, in {seconds:.1f} s.")
        if self.learning.target_error is not None:
            say(f"The target error was {'' if run.curves.converged else 'not '}reached.")
        return model

    def _open_checkpoint(self, run: Run) -> Checkpoint:
        path = self.checkpoint
        checkpoint = Checkpoint(path, run)
        if self.resume and path.exists():
            checkpoint.restore()
            say(f"Resuming after epoch {run.curves.epochs[-1]:.3g}.")
        elif self.resume:
            say(f"There is no checkpoint {path}, so training starts afresh.")
        elif checkpoint.is_ahead():
            say(f"Starting afresh. To carry on from {path}, give its command again with --resume.")
        return checkpoint

    def _score(self, trial: Trial, rows: int, held_out: bool) -> None:
        which = "held out from training" if held_out else "that it learned from (none was held out)"
        print(printable(trial.score.sentence(which)))
        if self.report:
            from deltaprop.page import write_report

            write_report(trial, self.report, f"of {self.file.name}, {which}", rows, held_out)
            say(f"Wrote {self.report}")
