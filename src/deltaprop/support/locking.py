"""The one rule for a model that several threads use.

While a thread trains it, a second trainer is refused, and so is any other thread that would copy,
save or export it. Training waits for a copy that has begun. Predicting takes no lock.
"""

from collections.abc import Callable, Sequence
from functools import partial, wraps
from threading import RLock, get_ident
from typing import Any, Self, cast


class TrainingLock:
    def __init__(self) -> None:
        self.mutex = RLock()  # held briefly, and never while training
        self.trainer: tuple[int] | None = None
        self._delegate: int | None = None

    def __reduce__(self) -> Any:
        return TrainingLock, ()

    def training_elsewhere(self) -> bool:
        return self.trainer not in (None, (get_ident(),)) and self._delegate != get_ident()

    def delegate[Result](self, callback: Callable[[Any], Result], argument: Any) -> Result:
        """Run a callback on a thread that works for the trainer, with the trainer's rights."""
        self._delegate = get_ident()
        try:
            return callback(argument)
        finally:
            self._delegate = None

    def copy[Result](self, work: Callable[[], Result]) -> Result:
        """The training thread itself may copy: it does so between epochs."""
        with self.mutex:
            if self.training_elsewhere():
                raise RuntimeError(
                    "This model is already being trained by another thread, so it cannot be saved, "
                    "copied or exported now. Do that in the training thread, or when it has ended."
                )
            return work()


def train[Result](locks: Sequence[TrainingLock], work: Callable[[], Result]) -> Result:
    """Not a context manager, whose `__exit__` Ctrl-C could skip, locking a model for good."""
    this_call = (get_ident(),)
    try:
        for lock in locks:
            with lock.mutex:
                if lock.trainer is not None:
                    raise RuntimeError("This model is already being trained")
                lock.trainer = this_call
        return work()
    finally:
        for lock in locks:
            if lock.trainer is this_call:
                lock.trainer = None


class _OnFirstUse:
    """scikit-learn allows a constructor to set nothing but its parameters."""

    def __get__(self, model: object, owner: type) -> TrainingLock:
        lock = TrainingLock()
        return lock if model is None else cast(TrainingLock, vars(model).setdefault("_lock", lock))


class Lockable:
    _lock = _OnFirstUse()

    def _pinned(self) -> Self:
        """This model, but untouched by a `fit` that ends meanwhile."""
        pinned = object.__new__(type(self))
        pinned.__dict__ = self.__dict__
        return pinned


def trains[Method: Callable[..., Any]](method: Method) -> Method:
    """For a method that changes a model in place."""

    @wraps(method)
    def locked(model: Lockable, /, *args: Any, **kwargs: Any) -> Any:
        return train((model._lock,), partial(method, model, *args, **kwargs))

    return cast(Method, locked)


def refits[Method: Callable[..., Any]](method: Method) -> Method:
    """For an estimator's `fit`. It runs on a shallow copy, whose attributes the estimator takes all
    at once if it succeeds, so nobody meets the old weights with the new labels."""

    @wraps(method)
    def on_a_copy(estimator: Lockable, /, *args: Any, **kwargs: Any) -> Any:
        fitted = estimator._pinned()
        fitted.__dict__ = dict(estimator.__dict__)
        method(fitted, *args, **kwargs)
        estimator.__dict__ = fitted.__dict__
        return estimator

    return trains(cast(Method, on_a_copy))
