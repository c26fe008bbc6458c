"""A run's state between two rounds, from which it ends as if it had never been broken off."""

import dataclasses
import hashlib
import time
from pathlib import Path

from deltaprop.ensemble.run import Curves, Run
from deltaprop.storage import container
from deltaprop.storage.networks import fill, pack_learner, unpack_learner
from deltaprop.storage.values import Packer, Unpacker

SHORTEST_WAIT = 1.0  # seconds between checkpoints
SPACING = 50  # and they take at most one part in so many of the time


class Checkpoint:
    def __init__(self, path: Path, run: Run) -> None:
        self.path, self._run, self._due = path, run, time.monotonic() + SHORTEST_WAIT
        plan = repr((run.recipe, [member.seed for member in run.members]))
        self._marks = {
            "data": run.course.parts.digest(),
            "options": hashlib.sha256(plan.encode()).hexdigest(),
        }

    def save_if_due(self) -> None:
        began, run, packer = time.monotonic(), self._run, Packer()
        if began < self._due or run.finished():
            return
        members = []
        for rank, member in enumerate(run.members):
            learner = pack_learner(member.learner, packer, f"{rank}.memory.")
            members.append({"learner": learner, "converged": member.converged})
            for role, model in member.models().items():
                packer.tensors |= {
                    f"{rank}.{role}.{k}": v for k, v in model.parameters.parts().items()
                }
        curves = packer.pack(dataclasses.asdict(run.curves))
        state = {"turns": run.turns, "curves": curves, "members": members}
        container.write(self.path, {"kind": "checkpoint"} | self._marks | state, packer.tensors)
        self._due = time.monotonic() + max(SHORTEST_WAIT, SPACING * (time.monotonic() - began))

    def restore(self) -> None:
        run = self._run
        with container.reading(self.path) as (document, tensors):
            for what, mark in self._marks.items():
                if document[what] != mark:
                    raise container.ModelFileError(
                        f"{self.path} is of a run with other data or options. Give the same ones "
                        "again, or leave out --resume to start afresh."
                    )
            unpacker = Unpacker(tensors)
            for rank, (member, saved) in enumerate(
                zip(run.members, document["members"], strict=True)
            ):
                for role, model in member.models().items():
                    fill(model.parameters, tensors, f"{rank}.{role}.")
                live = member.learner.model
                member.learner = unpack_learner(saved["learner"], live, unpacker, f"{rank}.memory.")
                member.converged = saved["converged"]
            run.turns, run.curves = document["turns"], Curves(**unpacker.unpack(document["curves"]))
