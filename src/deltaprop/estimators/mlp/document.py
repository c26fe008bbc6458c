"""An MLP estimator's document."""

from contextlib import suppress
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import is_classifier
from sklearn.preprocessing import LabelBinarizer
from sklearn.utils.validation import check_is_fitted

from deltaprop.documents import Document, require
from deltaprop.documents.values import Packer, Unpacker
from deltaprop.estimators.mlp import settings
from deltaprop.estimators.mlp.callback import RECORDS, Solver
from deltaprop.estimators.mlp.coefs import Coefs
from deltaprop.estimators.parameters import set_parameters
from deltaprop.network import Network
from deltaprop.network.document import pack_trainer, unpack_trainer

ATTRIBUTES = (
    *("classes_", "n_features_in_", "feature_names_in_", "n_outputs_", "out_activation_"),
    *("n_layers_", "n_iter_", "t_", "loss_", *RECORDS, "_stale_epochs", "_scored_by"),
)
REBUILT = "_coefs", "_solver", "_activations", "_checked", "_binarizer"


def pack_mlp(mlp: Any, packer: Packer) -> Document:
    document: Document = {
        "kind": "MLPClassifier" if is_classifier(mlp) else "MLPRegressor",
        "parameters": packer.pack_each(
            {n: v for n, v in vars(mlp).items() if n in settings.ALLOWED}
        ),
    }
    if packer.for_pickle and not _can_predict(mlp):
        return document
    check_is_fitted(mlp, "coefs_")
    network, solver = mlp.network_, mlp._solver
    attributes = {name: vars(mlp)[name] for name in ATTRIBUTES if name in vars(mlp)}
    document["attributes"] = packer.pack_each(attributes)
    document |= {"network": network.pack(packer), "progress": None}
    if solver and solver.trainer.model.sizes == network.sizes:
        if solver.trainer.model is not network.model:
            solver.trainer.move_to(network.model)
        document["progress"] = {
            "learner": pack_trainer(solver.trainer, packer, "solver."),
            "rate": solver.rate,
            "schedule": solver.schedule,
        }
    if hasattr(mlp, "_binarizer") and mlp._binarizer.sparse_input_:
        document["sparse_labels"] = True
    return document


def _can_predict(mlp: Any) -> bool:
    """A pickle may also be made before a fit, or while a user assigns `coefs_` and the rest."""
    with suppress(AttributeError, LookupError, TypeError, ValueError):
        return bool(mlp.network_ and mlp.n_outputs_)
    return False


def other_attributes(mlp: Any, document: Document) -> dict[str, Any]:
    packed = {*document["parameters"], *document.get("attributes", ()), *REBUILT}
    others = {name: value for name, value in vars(mlp).items() if name not in packed}
    return others | (mlp._coefs.lend() if mlp._coefs and "network" not in document else {})


def unpack_mlp(mlp: Any, document: Document, unpacker: Unpacker) -> None:
    set_parameters(mlp, unpacker.unpack_each(document["parameters"]))
    if unpacker.for_pickle and "network" not in document:
        return
    attributes = unpacker.unpack_each(document["attributes"])
    require(set(attributes) <= set(ATTRIBUTES), "it has unknown attributes")
    vars(mlp).update(attributes)
    network = Network.unpack(document["network"], unpacker)
    if not unpacker.for_pickle:
        _require_consistent(mlp, network)
    mlp._coefs = Coefs(network)
    mlp._activations = mlp.activation, mlp.out_activation_
    if "classes_" in attributes:
        labels = np.eye(2, network.sizes[-1]) if mlp._is_multilabel() else mlp.classes_
        labels = sparse.csr_array(labels) if document.get("sparse_labels") else labels
        mlp._binarizer = LabelBinarizer().fit(labels)
    if solver := document["progress"]:
        trainer = unpack_trainer(solver["learner"], network.model, unpacker, "solver.")
        mlp._solver = Solver(trainer, float(solver["rate"]), str(solver["schedule"]))


def _require_consistent(mlp: Any, network: Network) -> None:
    inputs, *_, outputs = network.sizes
    output = settings.as_activation(mlp.out_activation_)
    require(getattr(mlp, "n_features_in_", inputs) == inputs, "the inputs do not fit")
    require((mlp.n_outputs_, output) == (outputs, network.activations[-1]), "the outputs differ")
    require(settings.ALLOWED["n_jobs"].test(mlp.n_jobs), "n_jobs is not a number of threads")
    require(not network.model.embedded, "an MLP has no grids")
    if is_classifier(mlp):
        counts = (1, 2) if outputs == 1 else (outputs,)
        require(mlp.classes_.ndim == 1 and len(mlp.classes_) in counts, "the classes do not fit")
