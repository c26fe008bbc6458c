"""`TableClassifier` and `TableRegressor`: a raw table in, and nothing to tune."""

from dataclasses import dataclass, fields, replace
from tempfile import TemporaryFile
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin, is_classifier
from sklearn.metrics import r2_score
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted

from deltaprop.cpu import LARGEST_COPY
from deltaprop.documents import Document
from deltaprop.documents.pickles import Storable
from deltaprop.documents.values import Packer, Unpacker
from deltaprop.estimators.parameters import set_parameters
from deltaprop.network.description import Description
from deltaprop.support.arrays import Numbers
from deltaprop.support.locking import refits
from deltaprop.tabular.ensemble.fit import Fit, Source, Streamed
from deltaprop.tabular.ensemble.model import TableModel
from deltaprop.tabular.ensemble.settings import Parameters, Settings
from deltaprop.tabular.ensemble.shapley import contributions_by_name
from deltaprop.tabular.ensemble.task import Task
from deltaprop.tabular.ensemble.threshold import as_threshold, decide
from deltaprop.tabular.frames import as_table
from deltaprop.tabular.rows import Rows
from deltaprop.tabular.splits import Splitter
from deltaprop.tabular.survey import sample_of_rows
from deltaprop.tabular.targets import read_truth

PARAMETERS = [field.name for field in fields(Settings)]


class BaseTable(Parameters, Storable, BaseEstimator):  # type: ignore[misc]
    """scikit-learn's conventions around a `TableModel`."""

    _model: TableModel | None = None

    @refits
    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        *,
        groups: Any = None,
        X_val: Any = None,
        y_val: Any = None,
    ) -> Self:
        """Rows without a target are left out, with a warning that counts them.

        Early stopping is judged on `X_val` and `y_val`, or else on rows that are held back. Those
        with the same value in `groups`, such as one patient's, are held back together.
        """
        if (X_val is None) != (y_val is None) or not (groups is None or X_val is None):
            raise ValueError("Give X_val together with y_val, and then no groups.")
        rows = Rows.of(X, y, sample_weight, groups)
        validation = None if X_val is None else Rows.of(X_val, y_val)
        if not (isinstance(X, np.memmap) and X.nbytes > LARGEST_COPY):
            return self._fit(rows, None, validation)
        with TemporaryFile() as file:
            source = Streamed(rows.parts, len(rows.y), lambda: file)
            return self._fit(sample_of_rows(rows), source, validation)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = True
        return tags

    def __describe__(self) -> Description:
        return replace(self._pinned()._table_model().__describe__(), pack=self._document)

    def _pack(self, packer: Packer) -> Document:
        if packer.for_pickle and self._model is None:
            return {"parameters": packer.pack_each(vars(self._settings()))}
        return self._table_model().pack(packer)

    def _unpack(self, document: Document, unpacker: Unpacker) -> None:
        if unpacker.for_pickle and "networks" not in document:
            set_parameters(self, unpacker.unpack_each(document["parameters"]))
        else:
            model = TableModel.unpack(document, unpacker)
            set_parameters(self, vars(model.settings))
            self._adopt(model)

    def _other_attributes(self, document: Document) -> dict[str, Any]:
        fitted = vars(BaseTable()._adopt(self._model)) if self._model else {}
        return {n: v for n, v in vars(self).items() if n not in fitted and n not in PARAMETERS}

    def _fit(self, rows: Rows, source: Source | None, validation: Rows | None = None) -> Self:
        """With a `source`, `rows` are a sample of it."""
        earlier = self._table_model() if self.warm_start and self._model else None
        task = Task.of(self._settings(), rows, is_classifier(self), earlier)
        random = check_random_state(self.random_state)
        splitter = Splitter.usual(task.rows, task.schema)
        fit = Fit(task, random, splitter, source=source, validation=validation)
        return self._adopt(fit.complete())

    def _adopt(self, model: TableModel) -> Self:
        self._model = model
        self.columns_ = dict(model.encoder.columns)
        self.networks_ = model.networks
        self.curves_ = model.curves
        self.target_name_ = model.target_name
        self.n_unlabelled_ = model.unlabelled
        self.n_features_in_ = len(self.columns_)
        self.__dict__.pop("feature_names_in_", None)
        if model.encoder.named:
            self.feature_names_in_ = np.array(list(self.columns_), object)
        if model.classes is not None:
            self.classes_ = model.classes
        else:
            self.loss_ = model.networks[0].loss
        return self

    def _settings(self) -> Settings:
        return Settings(**{name: getattr(self, name) for name in PARAMETERS if hasattr(self, name)})

    def _table_model(self) -> TableModel:
        """With the parameters and attributes as they are now, as users may set them."""
        if self._model is None:
            check_is_fitted(self, "networks_")
        assert self._model is not None
        return replace(
            self._model,
            settings=self._settings(),
            networks=self.networks_,
            classes=getattr(self, "classes_", None),
            target_name=self.target_name_,
        )

    def _answers(self, X: Any) -> Numbers:
        estimator = self._pinned()
        model = estimator._model
        as_fitted = model and estimator.networks_ is model.networks
        as_fitted = as_fitted and not estimator.missing and estimator.decimal != ","
        if type(X) is dict and model and as_fitted and (answers := model.answer_row(X)) is not None:
            return answers
        return estimator._table_model().predict(as_table(X))

    def _contributions(self, X: Any, label: Any) -> pd.DataFrame:
        model, table = self._pinned()._table_model(), as_table(X)
        return pd.DataFrame(contributions_by_name(model, model.encode(table), label), table.row_ids)

    def _scored(self, X: Any, y: Any, sample_weight: Any) -> tuple[Numbers, Numbers, Any]:
        """The truth, the answers and the weights of the rows that have a target."""
        model = self._pinned()._table_model()
        rows = Rows.of(X, y, sample_weight)
        truth, known = read_truth(rows, model.classes, model.settings.hints(), model.target_column)
        return truth[known], model.predict(rows.table)[known], rows.weights_of(known)


@dataclass(kw_only=True, repr=False, eq=False)
class TableClassifier(ClassifierMixin, BaseTable):  # type: ignore[misc]
    """An ensemble of networks that takes a pandas, polars or Arrow frame, or an array, as it is.

    Parameters
    ----------
    effort : float, default=1.0
        Trades time for accuracy: the longest that a fit can take is about proportional to it.
    columns : dict, default=None
        Overrides what columns mean: by name, "number", "category", "date" or "ignored".
    decimal : {".", ","}, default=None
        The decimal mark of numbers held as text, for when the cells leave it open.
    date_order : {"dmy", "mdy", "ymd"}, default=None
        Likewise, the order of the day, month and year in a date such as 01/02/03.
    first_year : int, default=None
        The earliest year that two digits stand for.
    zones : dict, default=None
        The hours east of UTC of a zone's name that has several meanings, such as {"IST": 5.5}.
    durations : {"m:ss", "h:mm"}, default=None
        What a cell such as 12:30 means, if it is no time of day.
    missing : list, default=None
        Further texts or numbers that stand for a missing value, in any column or the target.
    hidden_layer_sizes, activation, rate, batch_size, epochs : default=None
        Each replaces the recipe's choice. `epochs` is the most that are run.
    optimizer : {"sgd", "adam", "rprop", "lm"}, default=None
        Replaces the recipe by the textbook algorithm: one network, trained on all rows.
    momentum : float, default=None
        Implies "sgd".
    target_error : float, default=None
        Stop once the training error is below this, and not before.
    max_bytes : int, default=None
        Make a model whose C export takes at most so much flash.
    warm_start : bool, default=False
        Carry on from the fitted weights, with the columns and classes that they were made for.
    n_jobs : int, default=None
        The most threads to use. By default, the cores that are available.
    random_state : int or RandomState, default=None
    verbose : bool, default=False
        Show a progress bar on long fits, in a terminal or notebook.
    class_weight : dict or "balanced", default=None
    threshold : float or dict, default=None
        Of two classes, predict the second from this probability on; or name one, as {"fraud": 0.1}.
        It can be changed after a fit.

    Attributes
    ----------
    columns_ : dict
        By name, each column's `kind`, and the `reason` for it.
    networks_ : list of Network
    curves_ : Curves
        The training and validation error after each round.
    n_unlabelled_ : int
        How many rows had no target, and were left out.

    Examples
    --------
    >>> import pandas as pd
    >>> frame = pd.DataFrame({"height": ["1,85", "0,92", "?", "1,71"], "shoe": [44, 24, 26, 39]})
    >>> model = TableClassifier(random_state=0).fit(frame, ["adult", "child", "child", "adult"])
    >>> model.columns_["height"].reason
    'every cell is a number, with a decimal comma, but for 1 missing'
    >>> model.predict(pd.DataFrame({"shoe": [43], "height": [1.8]})).tolist()
    ['adult']
    """

    class_weight: dict[Any, float] | str | None = None
    threshold: dict[Any, float] | float | None = None

    def predict_proba(self, X: Any) -> Numbers:
        return self._answers(X)

    def predict(self, X: Any) -> Any:
        estimator = self._pinned()
        indices = estimator._decide(estimator._answers(X))
        return estimator.classes_[indices]

    def contributions(self, X: Any, label: Any = None) -> pd.DataFrame:
        """Each column's share of each row's probability of a class, beside a "baseline". A row adds
        up to that probability. By default the class is the second of two, or the predicted one."""
        return self._contributions(X, label)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The accuracy, on the rows that have a target."""
        truth, answers, weights = self._scored(X, y, sample_weight)
        return float(np.average(self._decide(answers) == truth, weights=weights))

    def _decide(self, answers: Numbers) -> Numbers:
        return decide(answers, as_threshold(self.threshold, self.classes_))


@dataclass(kw_only=True, repr=False, eq=False)
class TableRegressor(RegressorMixin, BaseTable):  # type: ignore[misc]
    """`TableClassifier`'s counterpart for a target that is a number, with the same parameters but
    for `class_weight` and `threshold`. It predicts nothing negative if no target was.

    Parameters
    ----------
    loss : str or Loss, default=None
        "squared_error", "poisson" or "tweedie" for the mean; "absolute_error" for the median;
        "huber" for between the two; or one with a setting, such as `Quantile(0.9)`. By default
        Tweedie's if the target is never negative and has a long tail, or else the squared error.

    Attributes
    ----------
    loss_ : Loss
        The one that was used.
    """

    loss: Any = None

    def predict(self, X: Any) -> Numbers:
        return self._answers(X)[:, 0]

    def predict_interval(self, X: Any, coverage: float = 0.9) -> tuple[Numbers, Numbers]:
        """The low and the high ends of intervals that hold this share of new rows' targets, if
        those are like the training rows."""
        model = self._pinned()._table_model()
        low, high = model.interval(model.encode(as_table(X)), coverage).T
        return low, high

    def contributions(self, X: Any) -> pd.DataFrame:
        """Each column's share of each row's prediction, beside a "baseline". They add up to it."""
        return self._contributions(X, None)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """R², on the rows that have a target."""
        truth, answers, weights = self._scored(X, y, sample_weight)
        return float(r2_score(truth, answers[:, 0], sample_weight=weights))


def fit_on_source(estimator: BaseTable, sample: Rows, source: Source) -> None:
    """For rows that are not in this process."""
    estimator._fit(sample, source)
