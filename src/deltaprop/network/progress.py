"""A progress bar that appears only when a run is long and someone is watching."""

import sys
import time
from typing import Any

PATIENCE = 1.0  # seconds before the bar appears
REFRESH = 0.1


class ProgressBar:
    def __init__(self, epochs: int, wanted: bool) -> None:
        self._epochs, self._bar = epochs, None
        self._due = time.monotonic() + PATIENCE if wanted else float("inf")

    def show(self, done: float, errors: list[float]) -> None:
        if time.monotonic() < self._due:
            return
        self._bar = bar = self._bar or self._open()
        self._due = time.monotonic() + REFRESH if bar else float("inf")
        if bar:
            note = f"error {errors[-1]:.4g}" if errors else ""
            bar.update(bar.task_ids[0], completed=done, note=note, refresh=True)

    def close(self) -> None:
        if self._bar:
            self._bar.stop()

    def _open(self) -> Any:
        from rich import console, progress

        screen = console.Console(stderr=True)
        if not (screen.is_jupyter or (sys.stderr and sys.stderr.isatty())):
            return None
        bar = progress.Progress(
            "Epoch",
            progress.MofNCompleteColumn(),
            progress.BarColumn(),
            "{task.fields[note]}",
            progress.TimeRemainingColumn(),
            console=screen,
            auto_refresh=False,
            transient=True,
            redirect_stdout=sys.stdout.isatty(),
        )
        bar.add_task("", total=self._epochs, note="")
        bar.start()
        return bar
