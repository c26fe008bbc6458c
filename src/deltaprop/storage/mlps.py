"""An MLP estimator's part of a model file."""

from typing import Any

import numpy as np
from sklearn.preprocessing import LabelBinarizer
from sklearn.utils.validation import check_is_fitted

from deltaprop.estimators.mlp import MLPClassifier, MLPRegressor, settings
from deltaprop.estimators.mlp.stopping import RECORDS, Progress
from deltaprop.estimators.mlp.weights import Weights
from deltaprop.storage.container import Document, require
from deltaprop.storage.networks import pack_learner, pack_network, unpack_learner, unpack_network
from deltaprop.storage.values import Packer, Unpacker

KINDS = {kind.__name__: kind for kind in (MLPClassifier, MLPRegressor)}
ATTRIBUTES = (
    *("classes_", "n_features_in_", "feature_names_in_", "n_outputs_", "out_activation_"),
    *("n_layers_", "n_iter_", "t_", "loss_", *RECORDS, "_stale_epochs", "_scored_by"),
)


def pack_mlp(mlp: Any, packer: Packer) -> Document:
    kind = next((kind for kind in KINDS.values() if isinstance(mlp, kind)), None)
    if kind is None:
        raise TypeError(
            f"Only deltaprop's own models can be saved, not a {type(mlp).__name__}. "
            "For a pipeline or a search that holds one, use joblib.dump."
        )
    check_is_fitted(mlp, "coefs_")
    network, progress = mlp.network_, mlp._progress
    parameters = {name: getattr(mlp, name) for name in kind().get_params()}
    attributes = {name: vars(mlp)[name] for name in ATTRIBUTES if name in vars(mlp)}
    document: Document = {
        "kind": kind.__name__,
        "parameters": packer.pack_each(parameters),
        "attributes": packer.pack_each(attributes),
        "network": pack_network(network, packer),
        "progress": None,
    }
    if progress and progress.learner.model.sizes == network.sizes:
        progress.learner.move_to(network._model)
        document["progress"] = {
            "learner": pack_learner(progress.learner, packer, "solver."),
            "rate": progress.rate,
            "schedule": progress.schedule,
        }
    return document


def unpack_mlp(document: Document, unpacker: Unpacker) -> Any:
    mlp: Any = KINDS[document["kind"]](**unpacker.unpack_each(document["parameters"]))
    attributes = unpacker.unpack_each(document["attributes"])
    require(set(attributes) <= set(ATTRIBUTES), "it has unknown attributes")
    vars(mlp).update(attributes)

    network = unpack_network(document["network"], unpacker)
    inputs, *_, outputs = network.sizes
    output = settings.as_activation(mlp.out_activation_)
    require(getattr(mlp, "n_features_in_", inputs) == inputs, "the inputs do not fit")
    require((mlp.n_outputs_, output) == (outputs, network.activations[-1]), "the outputs differ")
    require(not network._model.embedded, "an MLP has no grids")
    mlp._weights = Weights(network)
    mlp._activations = mlp.activation, mlp.out_activation_
    if isinstance(mlp, MLPClassifier):
        counts = (1, 2) if outputs == 1 else (outputs,)
        require(mlp.classes_.ndim == 1 and len(mlp.classes_) in counts, "the classes do not fit")
        labels = np.eye(2, outputs) if mlp._is_multilabel() else mlp.classes_
        mlp._binarizer = LabelBinarizer().fit(labels)
    if progress := document["progress"]:
        learner = unpack_learner(progress["learner"], network._model, unpacker, "solver.")
        mlp._progress = Progress(learner, float(progress["rate"]), str(progress["schedule"]))
    return mlp
