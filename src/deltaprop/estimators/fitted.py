"""A fitted MLP estimator: its `coefs_`, the network behind them, and what can be read from it."""

from operator import is_
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted, validate_data

from deltaprop import building, checks
from deltaprop.engine.examples import Examples
from deltaprop.engine.layout import Numbers
from deltaprop.engine.reader import Reader
from deltaprop.estimators import settings
from deltaprop.network import Network
from deltaprop.rules.losses import Projection


class FittedMLP(BaseEstimator):  # type: ignore[misc]
    """`coefs_` and `intercepts_` are plain lists, as in scikit-learn. After a fit they hold live
    views of the network. Any other array that a user puts there is copied in before each use."""

    coefs_: list[Numbers]
    intercepts_: list[Numbers]
    _network: Network
    _views: tuple[Numbers, ...] = ()
    _built_with: tuple[Any, ...] = ()

    @property
    def network_(self) -> Network:
        """The `Network` that this estimator trains and predicts with."""
        if "coefs_" not in vars(self):
            check_is_fitted(self, "coefs_")
        arrays = [*self.coefs_, *self.intercepts_]
        same_rules = self._built_with and all(map(is_, self._rules(), self._built_with))
        if not (
            same_rules and len(arrays) == len(self._views) and all(map(is_, arrays, self._views))
        ):
            self._adopt(bool(same_rules))
        return self._network

    def hidden_activations(self, X: ArrayLike) -> list[Numbers]:
        """For each hidden layer, its outputs, of shape (samples, units)."""
        inputs = self._inputs(X)
        return [self._outputs(inputs, layer) for layer in range(1, len(self.coefs_))]

    def input_gradients(self, X: ArrayLike) -> Numbers:
        """How each output unit changes with each input, of shape (samples, outputs, features).

        The outputs are a regressor's predictions or a classifier's probabilities. With one output
        unit, as in binary classification, the shape is (samples, features).
        """
        inputs, model = self._inputs(X), self.network_._model
        checks.require_finite(inputs, model.dtype, "X")
        reader, count = Reader(model._replace(loss=Projection())), inputs.shape[0]
        gradients = np.empty((count, model.sizes[-1], model.sizes[0]), model.dtype)
        for output, pick in enumerate(np.eye(model.sizes[-1], dtype=model.dtype)):
            examples = Examples(inputs, np.broadcast_to(pick, (count, len(pick))))
            gradients[:, output] = reader.input_deltas(examples, settings.threads(self))
        return gradients[:, 0] if model.sizes[-1] == 1 else gradients

    def __getstate__(self) -> dict[str, Any]:
        if not self._views:
            return dict(super().__getstate__())
        state = {"_network": self.network_} | dict(super().__getstate__())
        return state | {"coefs_": None, "intercepts_": None, "_views": (), "_built_with": ()}

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        if "_network" in state:
            self._use(self._network)
            self._expose_views()

    def _rules(self) -> tuple[Any, ...]:
        """The parameters that are built into the network."""
        return (
            self.activation,
            self.loss,
            self.masks,
            *map(vars(self).get, ("quantile", "huber_delta")),
        )

    def _new_network(self, sizes: list[int], dtype: Any) -> Network:
        hidden = settings.hidden_activations(self, len(sizes) - 2)
        output = settings.as_activation(self.out_activation_)
        model = building.build_model(sizes, hidden, output, settings.loss(self), True, dtype)
        return Network.from_model(building.connect(model, self.masks))

    def _use(self, network: Network) -> None:
        self._network, self._built_with = network, self._rules()
        self._views = (*network.weights, *network.biases)

    def _expose_views(self) -> None:
        layers = len(self._views) // 2
        self.coefs_, self.intercepts_ = list(self._views[:layers]), list(self._views[layers:])

    def _adopt(self, same_rules: bool) -> None:
        """Copy in the arrays that a user has assigned, into a new network if they need one."""
        arrays = [np.asarray(array) for array in (*self.coefs_, *self.intercepts_)]
        layers, old = len(self.coefs_), vars(self).get("_network")
        sizes = [len(arrays[0]), *(array.shape[-1] for array in arrays[:layers])]
        network = old
        if not (network and same_rules and list(network.sizes) == sizes):
            dtype = old.dtype if old else np.result_type(arrays[0].dtype, np.float32)
            network = self._new_network(sizes, dtype)
        # scikit-learn broadcasts intercepts
        biases = [
            np.broadcast_to(b.ravel(), size)
            for b, size in zip(arrays[layers:], sizes[1:], strict=True)
        ]
        biases = [bias.copy() for bias in biases]
        network.weights, network.biases = arrays[:layers], biases
        if network is not old:
            self._use(network)
        for place, array in enumerate(arrays):  # a view of the old weights has just gone stale
            if old and np.may_share_memory(array, old._model.parameters.flat):
                (self.coefs_ if place < layers else self.intercepts_)[place % layers] = self._views[
                    place
                ]

    def _is_plain(self, X: Any) -> bool:
        """Whether `validate_data` would pass X as it is, if it is finite. Asking it takes longer
        than running a small network."""
        return (
            type(X) is np.ndarray
            and X.ndim == 2
            and X.dtype in checks.PRECISIONS
            and X.shape[1] == vars(self).get("n_features_in_")
            and len(X) > 0
            and "feature_names_in_" not in vars(self)
        )

    def _inputs(self, X: Any) -> Any:
        model = self.network_._model
        if not self._is_plain(X):
            X = validate_data(self, X, accept_sparse=["csr", "csc"], reset=False)
            if X.dtype.kind != "f" and self.dtype is None:
                X = X.astype(np.result_type(X.dtype, model.dtype))
        return checks.as_inputs(model, X)

    def _outputs(self, inputs: Any, layer: int) -> Numbers:
        network = self._network
        outputs = network._reader.outputs(inputs, layer, settings.threads(self))
        if outputs is None:
            validate_data(self, inputs, reset=False)  # for scikit-learn's own message
            checks.require_finite(inputs, network.dtype, "X")
        assert outputs is not None
        if self.dtype is None and inputs.dtype.itemsize > outputs.itemsize:
            return outputs.astype(inputs.dtype)
        return outputs

    def _forward(self, X: Any) -> Numbers:
        return self._outputs(self._inputs(X), len(self.coefs_))
