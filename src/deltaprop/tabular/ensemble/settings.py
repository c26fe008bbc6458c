"""What a user asks of a table model."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass, fields
from typing import Any

from deltaprop import cpu
from deltaprop.network import building
from deltaprop.rules.optimizers import SGD
from deltaprop.rules.rule import NOT_NEGATIVE, POSITIVE, whole_number
from deltaprop.tabular.ensemble.regression import as_regression_loss
from deltaprop.tabular.hints import Hints
from deltaprop.tabular.table import Table

OPTIMIZERS = ("sgd", "adam", "rprop", "lm")


@dataclass(repr=False, eq=False)
class Parameters:
    """Those that both Table estimators have, which `TableClassifier` describes."""

    effort: float = 1.0
    _: KW_ONLY
    columns: dict[Any, str] | None = None
    decimal: str | None = None
    date_order: str | None = None
    first_year: int | None = None
    zones: dict[str, float] | None = None
    durations: str | None = None
    missing: Sequence[object] | None = None
    hidden_layer_sizes: Sequence[int] | int | None = None
    activation: Any = None
    optimizer: str | None = None
    rate: float | None = None
    momentum: float | None = None
    batch_size: int | None = None
    epochs: int | None = None
    target_error: float | None = None
    max_bytes: int | None = None
    warm_start: bool = False
    n_jobs: int | None = None
    random_state: Any = None
    verbose: bool = False


@dataclass(kw_only=True)
class Settings(Parameters):
    """Those of either."""

    class_weight: dict[Any, float] | str | None = None
    threshold: dict[Any, float] | float | None = None
    loss: Any = None

    def check(self) -> None:
        POSITIVE.check("effort", self.effort)
        if self.optimizer not in (None, *OPTIMIZERS):
            names = ", ".join(OPTIMIZERS)
            raise ValueError(f"optimizer must be one of {names}, not {self.optimizer!r}")
        if self.momentum is not None and self.textbook() != "sgd":
            raise ValueError("momentum is for the optimizer 'sgd'")
        if self.optimizer == "lm" and (self.rate or self.batch_size):
            raise ValueError("The optimizer 'lm' takes no rate and no batch size.")
        for name in ("batch_size", "epochs", "max_bytes"):
            if getattr(self, name) is not None:
                whole_number(name, getattr(self, name))
        if self.rate is not None:
            POSITIVE.check("rate", self.rate)
        if self.target_error is not None:
            NOT_NEGATIVE.check("target_error", self.target_error)
        # Each of these refuses what it cannot use.
        SGD(momentum=self.momentum or 0)
        sizes = (1, *self.hidden(1), 1)
        building.build_model(sizes, self.hidden_activation(), "linear", None, True, "float32")
        self.hints()
        if self.loss is not None:
            as_regression_loss(self.loss)

    def hidden(self, units: int) -> tuple[int, ...]:
        """The hidden layers' sizes: by default two of so many units."""
        sizes: Any = (units, units) if self.hidden_layer_sizes is None else self.hidden_layer_sizes
        return tuple(sizes) if hasattr(sizes, "__iter__") else (sizes,)

    def hidden_activation(self) -> Any:
        """Levenberg–Marquardt needs a smooth one."""
        usual = "tanh" if self.optimizer == "lm" else "relu"
        return usual if self.activation is None else self.activation

    def textbook(self) -> str | None:
        """The optimizer that was named, or implied by momentum. It replaces the whole recipe."""
        return self.optimizer or (None if self.momentum is None else "sgd")

    def hints(self, table: Table | None = None) -> Hints:
        """A column may be given by its position, if the table is at hand."""
        if not isinstance(self.columns, dict | None):
            example = {"zip": "category"}
            raise TypeError(f"columns must be a dict such as {example}, not {self.columns!r}")
        names = dict(enumerate(table.columns if table else ()))
        kinds = {
            str(name) if str(name) in names.values() else names.get(name, str(name)): kind
            for name, kind in (self.columns or {}).items()
        }
        return Hints(kinds, **{each.name: getattr(self, each.name) for each in fields(Hints)[1:]})

    def threads(self) -> int | None:
        return cpu.threads_for(self.n_jobs)
