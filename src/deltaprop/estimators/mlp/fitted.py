"""A fitted MLP estimator: its weights, the network behind them, and what can be read from it."""

import copy
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator
from sklearn.utils import check_array
from sklearn.utils.validation import check_is_fitted, validate_data

from deltaprop import cpu
from deltaprop.documents import Document
from deltaprop.documents.pickles import Storable
from deltaprop.documents.values import Packer, Unpacker
from deltaprop.estimators.mlp import settings
from deltaprop.estimators.mlp.coefs import Coefs
from deltaprop.estimators.mlp.document import other_attributes, pack_mlp, unpack_mlp
from deltaprop.graph.model import Model
from deltaprop.network import Network, building, checks
from deltaprop.network.description import Description
from deltaprop.rules.losses import Loss
from deltaprop.support.arrays import Numbers, all_finite


class Lent:
    """The attribute `coefs_` or `intercepts_`."""

    def __set_name__(self, owner: type, name: str) -> None:
        self.name = name

    def __get__(self, mlp: Any, owner: type) -> Any:
        if mlp is None:
            return self
        with mlp._lock.mutex:
            lent = mlp._coefs.lend() if mlp._coefs else {}
        if self.name not in lent:
            raise AttributeError(f"{owner.__name__!r} object has no attribute {self.name!r}")
        return lent[self.name]

    def __set__(self, mlp: Any, arrays: Any) -> None:
        with mlp._lock.mutex:
            mlp._coefs = mlp._coefs or Coefs()
            mlp._coefs.lend()[self.name] = arrays

    def __delete__(self, mlp: Any) -> None:
        mlp._coefs = None


class FittedMLP(Storable, BaseEstimator):  # type: ignore[misc]
    coefs_, intercepts_ = Lent(), Lent()
    _coefs: Coefs | None = None
    _activations: Any = None  # `activation` and `out_activation_`, as the network was built

    @property
    def network_(self) -> Network:
        """The `Network` that this estimator predicts with."""
        coefs = self._coefs
        if coefs is None:
            check_is_fitted(self, "coefs_")
        assert coefs is not None
        if coefs.lent or self._activations != (self.activation, self.out_activation_):
            with self._lock.mutex:
                if not (coefs.network and self._lock.training_elsewhere()):
                    self._take_changes(coefs)
        assert coefs.network is not None
        return coefs.network

    def hidden_activations(self, X: ArrayLike) -> list[Numbers]:
        """For each hidden layer, its outputs, of shape (samples, units)."""
        mlp = self._pinned()
        network = mlp.network_
        inputs = mlp._inputs(network.model, X)
        if isinstance(inputs, np.ndarray) and not all_finite(inputs):
            check_array(inputs, input_name="X", estimator=self)  # for scikit-learn's own message
        rounds = self.precision == "bfloat16" and network.dtype == np.float32
        layers = network.hidden_activations(inputs, self._threads(), "bfloat16" if rounds else None)
        return [mlp._widened(outputs, inputs) for outputs in layers]

    def input_gradients(self, X: ArrayLike) -> Numbers:
        """How each output unit changes with each input, of shape (samples, outputs, features).

        The outputs are a regressor's predictions or a classifier's probabilities. With one output
        unit, as in binary classification, the shape is (samples, features).
        """
        mlp = self._pinned()
        network = mlp.network_
        gradients = network.jacobian(mlp._inputs(network.model, X), self._threads())
        return gradients[:, 0] if network.sizes[-1] == 1 else gradients

    def __describe__(self) -> Description:
        mlp = self._pinned()
        network, classes = mlp.network_, getattr(mlp, "classes_", None)
        multilabel = classes is not None and mlp._is_multilabel()
        return Description(
            type(self).__name__,
            self._document,
            [network],
            None if multilabel else classes,
            multilabel,
            getattr(mlp, "feature_names_in_", None),
            mlp if hasattr(mlp, "loss_curve_") else None,
        )

    def _pack(self, packer: Packer) -> Document:
        return pack_mlp(self, packer)

    def _unpack(self, document: Document, unpacker: Unpacker) -> None:
        unpack_mlp(self, document, unpacker)

    def _other_attributes(self, document: Document) -> dict[str, Any]:
        return other_attributes(self, document)

    def _take_changes(self, coefs: Coefs) -> None:
        """Carry what a user has assigned or written into the network."""
        if self._activations != (self.activation, self.out_activation_):
            self._rebuild()
        elif not coefs.lent:
            return
        elif not coefs.edited():
            coefs.lend()
        elif coefs.network and _sizes(coefs.lent["coefs_"]) == coefs.network.sizes:
            coefs.take_edits(coefs.network)
        else:
            self._rebuild()
        coefs.reclaim()

    def _threads(self) -> int | None:
        return cpu.threads_for(self.n_jobs)

    def _new_network(self, sizes: Any, dtype: Any, loss: Loss | None) -> Network:
        hidden = settings.hidden_activations(self, len(sizes) - 2)
        output = settings.as_activation(self.out_activation_)
        model = building.build_model(sizes, hidden, output, loss, True, dtype)
        network = Network.from_model(building.connect(model, self.masks))
        self._activations = copy.copy(self.activation), self.out_activation_
        return network

    def _rebuild(self, training: bool = False) -> None:
        """Move the weights into a network built from the parameters as they are now."""
        assert self._coefs is not None
        coefs, old = self.coefs_, self._coefs.network
        usual = old.dtype if old else np.result_type(np.asarray(coefs[0]), np.float32)
        dtype = settings.dtype(self, usual)
        loss = settings.loss(self, dtype)
        fitting = isinstance(settings.as_activation(self.out_activation_), loss.links or object)
        network = self._new_network(_sizes(coefs), dtype, loss if fitting or training else None)
        self._coefs.take_edits(network)

    def _is_plain(self, X: Any) -> bool:
        """Whether `validate_data` would pass X as it is, if it is finite. Asking it takes longer
        than running a small network."""
        return (
            type(X) is np.ndarray
            and X.ndim == 2
            and X.dtype in checks.PRECISIONS
            and X.shape[1] == getattr(self, "n_features_in_", None)
            and len(X) > 0
            and not hasattr(self, "feature_names_in_")
        )

    def _inputs(self, model: Model, X: Any) -> Any:
        if not self._is_plain(X):
            checks.require_unmasked(X, "X")
            X = validate_data(self, X, accept_sparse=["csr", "csc"], reset=False)
            if X.dtype not in checks.PRECISIONS and self.dtype is None:
                X = X.astype(np.result_type(X.dtype, model.dtype))
        return checks.as_inputs(model, X)

    def _outputs(self, predictor: cpu.Predictor, inputs: Any, layer: int) -> Numbers:
        outputs = predictor.outputs(
            inputs, layer, self.n_jobs and self._threads(), self.precision == "bfloat16"
        )
        if outputs is None:
            check_array(inputs, input_name="X", estimator=self)  # for scikit-learn's own message
            checks.require_finite(inputs, predictor.model.dtype, "X")
        assert outputs is not None
        return outputs if inputs.dtype is outputs.dtype else self._widened(outputs, inputs)

    def _widened(self, outputs: Numbers, inputs: Any) -> Numbers:
        wider = self.dtype is None and inputs.dtype.itemsize > outputs.itemsize
        return outputs.astype(inputs.dtype) if wider else outputs

    def _forward(self, X: Any) -> Numbers:
        mlp = self if type(X) is np.ndarray else self._pinned()  # a frame's names are checked too
        predictor = mlp.network_.predictor
        model = predictor.model
        return mlp._outputs(predictor, mlp._inputs(model, X), len(model.activations))


def _sizes(coefs: list[Any]) -> tuple[int, ...]:
    return len(coefs[0]), *(np.shape(weights)[-1] for weights in coefs)
