"""Single steps from a user's own ∂E/∂y. For a few rows, each must take only microseconds."""

import math
from typing import Any

import numpy as np

from deltaprop.cpu.examples import Examples
from deltaprop.cpu.plan.costs import WAKING_COST, step_cost
from deltaprop.cpu.plan.task import InputFormat, Task
from deltaprop.cpu.program import Program
from deltaprop.cpu.trainer import Epochs, Trainer, TrainingJob, TrainingOptions
from deltaprop.rules.losses import GivenGradient
from deltaprop.support.arrays import Numbers, address, all_finite

MOST_PROGRAMS = 16  # of which each serves one number of rows


class Stepper:
    """It shares a trainer's weights and state, but its loss takes gradients for targets."""

    def __init__(self, trainer: Trainer) -> None:
        self.trainer = trainer
        self._own = trainer.with_loss(GivenGradient())
        self._weights, self._state = trainer.model.parameters.flat, trainer.state.flat
        self._saved = self._weights.copy(), self._state.copy()
        self._rate = np.zeros(1)
        self._programs: dict[Any, Program | None] = {}

    def step(self, inputs: Any, gradients: Numbers, rate: float) -> bool:
        """If the weights would not be finite, nothing changes, and the result is False."""
        trainer, (weights, state) = self.trainer, self._saved
        weights[...], state[...], self._rate[0] = self._weights, self._state, rate
        sound = False
        try:
            plain = type(inputs) is np.ndarray and inputs.flags.c_contiguous
            if program := plain and self._small_program(inputs):
                program.context.step = trainer.steps
                program.run_once(inputs, gradients)
            else:
                self._own.steps = trainer.steps
                job = TrainingJob(
                    self._own, Examples(inputs, gradients), TrainingOptions(len(gradients))
                )
                Epochs(job).run(self._rate, -np.inf, lambda _: None)
            squares = np.vdot(self._weights, self._weights)  # the quickest look at them all
            sound = math.isfinite(squares) or all_finite(self._weights)
        finally:
            if not sound:  # also after Ctrl-C
                self._weights[...], self._state[...] = weights, state
                self._programs.clear()  # a NaN may linger in their padding
                self._own = trainer.with_loss(GivenGradient())
        trainer.steps += sound
        trainer.epochs += sound
        return sound

    def _small_program(self, inputs: Numbers) -> Program | None:
        """One that is started by a single call, if the step is too short to need Ctrl-C."""
        key = len(inputs), inputs.itemsize
        if key not in self._programs:
            if len(self._programs) == MOST_PROGRAMS:
                self._programs.clear()
            own = self._own
            task = Task("train", InputFormat(inputs.dtype), len(inputs), 1, optimizer=own.optimizer)
            program = None
            if step_cost(own.model, task) < WAKING_COST:
                program = Program(own.model, task, own.state)
                program.context.rates = address(self._rate)
            self._programs[key] = None if program and program.work.connections else program
        return self._programs[key]
