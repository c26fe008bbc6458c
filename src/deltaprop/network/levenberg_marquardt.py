"""Levenberg–Marquardt on the one training loop, where each epoch is one accepted step."""

import math
import threading
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import Any

import numpy as np
from scipy.linalg import lapack
from threadpoolctl import ThreadpoolController

from deltaprop import cpu
from deltaprop.cpu import Predictor, TrainingJob, TrainingOptions
from deltaprop.graph.model import Model
from deltaprop.network import building
from deltaprop.network.callbacks import Callback
from deltaprop.network.gauss_newton import NormalEquations, Unknowns, count_unknowns, in_order
from deltaprop.network.history import History
from deltaprop.rules.losses import SquaredError
from deltaprop.rules.optimizers import LevenbergMarquardt
from deltaprop.support.arrays import Numbers, require_memory

OTHERS = "Adam or RProp (for an MLP, solver='adam' or 'lbfgs')"
LEAST_GAIN = 1e-15  # as a share of the error: any less is lost in its rounding
PROBE, MOST_BEND = 0.1, 0.75  # as shares of a change
MOST_FOR_SHARES = 2000  # weights; with more, BLAS shares out each block as well, in less memory
LEAST_SHARE = 20_000_000  # multiply-adds that repay a thread
FIRST_L2 = 1e-3  # of the first error. With far less it overfits, and with far more it may not start

_thread_pools = cache(ThreadpoolController)
_limiting = threading.Lock()  # BLAS's limit is the whole process's


def check(model: Model, rule: LevenbergMarquardt, options: TrainingOptions, examples: int) -> None:
    if not isinstance(model.loss, SquaredError):
        raise ValueError(
            f"Levenberg–Marquardt minimises the squared error, and this loss is "
            f"{type(model.loss).__name__}. Give loss='squared_error', or use {OTHERS}."
        )
    unfit = {
        "a batch_size": options.batch_size < examples,
        "dropout": any(options.dropout),
        "clip": options.clip,
        "bfloat16": options.bfloat16,
    }
    for name in filter(unfit.get, unfit):
        raise ValueError(f"Levenberg–Marquardt cannot train with {name}. For that, use Adam.")
    if rule.bayesian and options.l2:
        raise ValueError("With bayesian=True the evidence sets the penalty, so give no l2.")
    count = count_unknowns(model)
    purpose = f"Levenberg–Marquardt's matrices for {count:,} weights"
    require_memory(16 * count * (count + 512), purpose, f"Use a smaller network, or {OTHERS}.")


class Iterations(Callback):
    """It works on a float64 copy of the model, since JᵀJ squares the problem's condition number.
    The copy only ever holds weights that the model itself can."""

    def __init__(self, job: TrainingJob) -> None:
        self._trainer, examples, options = job
        assert isinstance(self._trainer.optimizer, LevenbergMarquardt)
        self._rule: LevenbergMarquardt = self._trainer.optimizer
        check(self._trainer.model, self._rule, options, examples.size())
        self._model, self._own = self._trainer.model, building.in_float64(self._trainer.model)
        self._positions, self._unknowns = Unknowns.of(self._model).positions, Unknowns.of(self._own)
        if not examples.labelled():
            examples = examples._replace(targets=np.asarray(examples.targets, np.float64))
        self._examples, self._predictor = examples, Predictor(self._own)
        spared = self._unknowns.of_outputs if self._rule.bayesian else self._unknowns.is_bias
        total = examples.size() * examples.mean_weight()
        self._penalised, self._l2 = ~spared, options.l2 / (total if options.weigh_by_batch else 1)

        size, threads = len(spared), options.threads or cpu.default_threads()
        work = examples.size() * self._model.sizes[-1] * (size + 30) ** 2
        shares = 1 if size > MOST_FOR_SHARES else min(threads, work // LEAST_SHARE + 1)
        self._threads = threads
        self._blas_threads = threads if size > MOST_FOR_SHARES else 1
        self._equations = NormalEquations(self._predictor, examples, shares)
        self._pool = ThreadPoolExecutor(shares) if shares > 1 else None
        self._factor = self._equations.scratch[: size**2].reshape(size, size).T
        self._measured: tuple[bytes, float] = b"", 0.0  # the last weights, and their error
        self._at_minimum = self._stopping = False
        self._effective: float | None = None

    def expect(self, epochs: float) -> None:
        """Nothing is compiled for it."""

    def in_a_slice(self) -> int:
        return 1

    def run(
        self, rates: Numbers, target_error: float, report: Any
    ) -> tuple[list[float], list[float]]:
        with _limiting, _thread_pools().limit(limits=self._blas_threads, user_api="blas"):
            error, penalty = self._iterate()
        self._trainer.steps += 1
        self._trainer.epochs += 1
        return [error], [penalty]

    def after(self, history: History) -> None:
        history.effective_parameters = self._effective
        if self._at_minimum:
            history.stopped_by = "minimum"

    def finish(self, history: History, error: BaseException | None) -> None:
        self._stopping = True
        if self._pool:
            self._pool.shutdown()

    def _go_on(self) -> None:
        if self._stopping:  # after Ctrl-C, which only the calling thread hears
            raise KeyboardInterrupt

    def _iterate(self) -> tuple[float, float]:
        """Gives the error and the penalty of the weights that it began with."""
        state, flat = self._trainer.scalars, self._model.parameters.flat[0]
        weights = flat[self._positions].astype(np.float64)
        error = self._error(weights)
        self._sums = self._equations.sums(self._pool.map if self._pool else map, self._go_on)
        if not (math.isfinite(error) and np.isfinite(self._sums.diagonal()).all()):
            return math.inf, 0.0
        l2 = state.setdefault("l2", FIRST_L2 * error) if self._rule.bayesian else self._l2
        penalties = l2 * self._penalised
        penalty = penalties @ weights**2 / 2
        descent = self._sums[-1, :-1] - penalties * weights

        damping, growth = state.get("damping") or self._rule.damping, 2.0
        self._at_minimum = True
        while damping < math.inf:
            if self._factorise(penalties + damping):
                change = lapack.dpotrs(self._factor, descent, lower=1)[0]
                expected = change @ (damping * change + descent) / 2
                if expected <= LEAST_GAIN * (error + penalty):
                    break
                with np.errstate(over="ignore", invalid="ignore"):
                    bend = self._bend(weights, change) if self._rule.geodesic else 0
                    trial = (weights + change + bend).astype(flat.dtype).astype(np.float64)
                    gain = error + penalty - self._error(trial) - penalties @ trial**2 / 2
                if gain > 0:
                    flat[self._positions], self._at_minimum = trial, False
                    state["damping"] = self._rule.eased(damping, gain / expected)
                    break
            damping, growth = damping * growth, 2 * growth
        if self._rule.bayesian:
            self._weigh_evidence(weights, error, l2)
        return error, float(penalty)

    def _bend(self, weights: Numbers, change: Numbers) -> Numbers | float:
        """−½ (JᵀJ + μ)⁻¹ · Jᵀy″, where y″ is the outputs' second derivative along the change.

        A share h of the way along, the outputs have moved by h·J·change + ½h²·y″. With those for
        targets, the descent is Jᵀ times that.
        """
        examples, own = self._examples, self._own
        self._set(weights + PROBE * change)
        outputs = self._predictor.outputs(examples.inputs, len(own.activations), self._threads)
        self._set(weights)
        found = self._predictor.derivatives(examples._replace(targets=outputs), self._threads)
        moved = -in_order(own, found)
        curved = (moved - self._sums[:-1, :-1] @ (PROBE * change)) / PROBE**2
        bend = -lapack.dpotrs(self._factor, curved, lower=1)[0]
        return bend if bend @ bend < MOST_BEND**2 * (change @ change) else 0.0

    def _set(self, weights: Numbers) -> None:
        self._own.parameters.flat[0, self._unknowns.positions] = weights

    def _error(self, weights: Numbers) -> float:
        self._set(weights)
        if weights.tobytes() != self._measured[0]:
            self._measured = weights.tobytes(), self._predictor.error(self._examples, self._threads)
        return self._measured[1]

    def _factorise(self, diagonal: Numbers) -> bool:
        """Cholesky's factor of JᵀJ with this added, unless rounding leaves that singular."""
        self._factor.T[:] = self._sums[:-1, :-1]
        np.einsum("ii->i", self._factor)[:] += diagonal
        return not lapack.dpotrf(self._factor, lower=1, overwrite_a=1)[1]

    def _weigh_evidence(self, weights: Numbers, error: float, l2: float) -> None:
        """γ = (the number of weights) − l2 · trace((JᵀJ + l2)⁻¹), over those that are penalised."""
        floor = 1e-13 * self._sums.diagonal()[:-1].max() + 1e-300  # below it, JᵀJ is only rounding
        l2, free = max(l2, floor), int((~self._penalised).sum())
        if not self._factorise(np.where(self._penalised, l2, floor)):
            return
        lapack.dtrtri(self._factor, lower=1, overwrite_c=1)
        trace = np.einsum("ij,ij->j", self._factor, self._factor) @ self._penalised
        determined = max(len(weights) - free - l2 * trace, 0.0)
        self._effective = determined + free
        weighted = self._examples.subset(slice(None)).weights
        rows = self._examples.size() if weighted is None else np.count_nonzero(weighted)
        spare = rows * self._model.sizes[-1] - self._effective
        new = self._rule.penalty(l2, determined, spare, error, weights**2 @ self._penalised)
        self._trainer.scalars["l2"] = new
        self._at_minimum &= math.isclose(new, l2, rel_tol=1e-3) or new < floor
