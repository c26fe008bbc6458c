"""A run's state between two rounds, from which it ends as if it had never been broken off."""

import hashlib
import logging
import time
from contextlib import suppress
from pathlib import Path

from deltaprop.documents import Document, ModelFileError
from deltaprop.documents.values import Packer, Unpacker
from deltaprop.io.models import container
from deltaprop.network.callbacks import Callback
from deltaprop.network.document import fill, pack_trainer, unpack_trainer
from deltaprop.network.history import History
from deltaprop.support.writing import content_of
from deltaprop.tabular.ensemble.model import Curves
from deltaprop.tabular.ensemble.run import Run

log = logging.getLogger(__name__)

SHORTEST_WAIT = 1.0  # seconds between checkpoints
SPACING = 50  # and they take at most one part in so many of the time


class Checkpoint(Callback):
    def __init__(self, path: Path, run: Run) -> None:
        self.path = path
        self._run = run
        self._due = time.monotonic() + SHORTEST_WAIT
        plan = repr((run.recipe, [member.seed for member in run.members]))
        self._marks = {
            "data": run.parts.digest(),
            "options": hashlib.sha256(plan.encode()).hexdigest(),
        }
        self._began = time.monotonic()
        self._saved_turns = 0  # if the file is of this run
        self._others_seconds = 0.0  # if it is of another
        with suppress(OSError, ModelFileError), container.reading(path) as (document, *_):
            if self._fits(document):
                self._saved_turns = int(document["turns"])
            else:
                self._others_seconds = float(document["seconds"])

    def is_ahead(self) -> bool:
        """Whether the file holds more work than this run has done, which must not be lost."""
        return self._saved_turns > self._run.turns or self._others_seconds > self._seconds()

    def remove(self) -> None:
        with suppress(OSError):
            if not self.is_ahead() and content_of(self.path) == "checkpoint":
                self.path.unlink()

    def after(self, history: History) -> None:
        began = time.monotonic()
        run = self._run
        packer = Packer()
        if began < self._due or run.is_finished() or self.is_ahead():
            return
        members = []
        for rank, member in enumerate(run.members):
            trainer = pack_trainer(member.trainer, packer, f"{rank}.state.")
            members.append({"trainer": trainer, "converged": member.converged})
            for role, model in member.models().items():
                for name, part in model.parameters.parts().items():
                    packer.tensors[f"{rank}.{role}.{name}"] = part
        curves = packer.pack_each(run.curves.stored())
        state: Document = {"turns": run.turns, "seconds": self._seconds()}
        state |= {"curves": curves, "members": members}
        try:
            container.write(self.path, {"kind": "checkpoint"} | self._marks | state, packer.tensors)
        except OSError as error:
            reason = error.strerror or error
            log.warning("Training goes on without a checkpoint. %s", reason, extra={"once": "save"})
        self._due = time.monotonic() + max(SHORTEST_WAIT, SPACING * (time.monotonic() - began))

    def restore(self) -> None:
        run = self._run
        with container.reading(self.path) as (document, tensors, _):
            if not self._fits(document):
                raise ModelFileError(
                    f"{self.path} is of a run with other data or options. Give the same ones "
                    "again, or leave out --resume to start afresh."
                )
            unpacker = Unpacker(tensors)
            for rank, member in enumerate(run.members):
                for role, model in member.models().items():
                    fill(model.parameters, tensors, f"{rank}.{role}.")
                saved, live = document["members"][rank], member.trainer.model
                member.trainer = unpack_trainer(saved["trainer"], live, unpacker, f"{rank}.state.")
                member.converged = saved["converged"]
            self._began -= document["seconds"]
            run.curves = Curves.of(**unpacker.unpack_each(document["curves"]))

    def _seconds(self) -> float:
        return time.monotonic() - self._began

    def _fits(self, document: Document) -> bool:
        return all(document[what] == mark for what, mark in self._marks.items())
