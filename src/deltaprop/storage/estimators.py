"""The four estimators' parts of a model file."""

import dataclasses
import math
from typing import Any

import numpy as np
from sklearn.preprocessing import LabelBinarizer
from sklearn.utils.validation import check_is_fitted

from deltaprop.ensemble.run import Curves
from deltaprop.estimators import settings
from deltaprop.estimators.mlp import MLPClassifier, MLPRegressor
from deltaprop.estimators.stopping import RECORDS, Progress
from deltaprop.estimators.table import TableClassifier, TableRegressor
from deltaprop.estimators.tabular import BaseTable
from deltaprop.estimators.weights import Weights
from deltaprop.storage import encoders
from deltaprop.storage.container import Document, require
from deltaprop.storage.networks import pack_learner, pack_network, unpack_learner, unpack_network
from deltaprop.storage.values import Packer, Unpacker
from deltaprop.tables.targets import Scale

KINDS = {
    kind.__name__: kind for kind in (MLPClassifier, MLPRegressor, TableClassifier, TableRegressor)
}
ATTRIBUTES = (
    *("classes_", "n_features_in_", "feature_names_in_", "target_name_", "n_unlabelled_"),
    *("n_outputs_", "out_activation_", "n_layers_", "n_iter_", "t_", "loss_", *RECORDS),
    *("_stale_epochs", "_scored_by"),
)


def pack_estimator(estimator: Any, packer: Packer) -> Document:
    kind = next((kind for kind in KINDS.values() if isinstance(estimator, kind)), None)
    if kind is None:
        raise TypeError(
            f"Only deltaprop's own models can be saved, not a {type(estimator).__name__}."
        )
    check_is_fitted(estimator, None if isinstance(estimator, BaseTable) else "coefs_")
    parameters = {name: getattr(estimator, name) for name in kind().get_params()}
    attributes = {name: vars(estimator)[name] for name in ATTRIBUTES if name in vars(estimator)}
    own = _pack_table if isinstance(estimator, BaseTable) else _pack_mlp
    return {
        "kind": kind.__name__,
        "parameters": {name: packer.pack(value) for name, value in parameters.items()},
        "attributes": {name: packer.pack(value) for name, value in attributes.items()},
    } | own(estimator, packer)


def unpack_estimator(document: Document, unpacker: Unpacker) -> Any:
    parameters, attributes = (
        {name: unpacker.unpack(value) for name, value in document[part].items()}
        for part in ("parameters", "attributes")
    )
    estimator = KINDS[document["kind"]](**parameters)
    require(set(attributes) <= set(ATTRIBUTES), "it has unknown attributes")
    estimator.__dict__.update(attributes)
    (_unpack_table if isinstance(estimator, BaseTable) else _unpack_mlp)(
        estimator, document, unpacker
    )
    return estimator


def _pack_mlp(mlp: Any, packer: Packer) -> Document:
    network, progress = mlp.network_, mlp._progress
    document: Document = {"network": pack_network(network, packer), "progress": None}
    if progress and progress.learner.model.sizes == network.sizes:
        progress.learner.move_to(network._model)
        learner = pack_learner(progress.learner, packer, "solver.")
        document["progress"] = {
            "learner": learner,
            "rate": progress.rate,
            "schedule": progress.schedule,
        }
    return document


def _unpack_mlp(mlp: Any, document: Document, unpacker: Unpacker) -> None:
    network = unpack_network(document["network"], unpacker)
    sizes, output = network.sizes, settings.as_activation(mlp.out_activation_)
    require(getattr(mlp, "n_features_in_", sizes[0]) == sizes[0], "the inputs do not fit")
    require(
        mlp.n_outputs_ == sizes[-1] and output == network.activations[-1], "the outputs do not fit"
    )
    require(not network._model.embedded, "an MLP has no grids")
    mlp._weights, mlp._activations = Weights(network), (mlp.activation, mlp.out_activation_)
    if isinstance(mlp, MLPClassifier):
        classes = mlp.classes_
        require(
            classes.ndim == 1 and len(classes) in ((1, 2) if sizes[-1] == 1 else sizes[-1:]),
            "the classes do not fit",
        )
        mlp._binarizer = LabelBinarizer().fit(
            np.eye(2, sizes[-1]) if mlp._is_multilabel() else classes
        )
    if progress := document["progress"]:
        learner = unpack_learner(progress["learner"], network._model, unpacker, "solver.")
        mlp._progress = Progress(learner, float(progress["rate"]), str(progress["schedule"]))


def _pack_table(table: Any, packer: Packer) -> Document:
    members = enumerate(table.networks_)
    return {
        "encoder": encoders.pack(table.encoder_),
        "scale": packer.pack(list(table.scale_)) if isinstance(table, TableRegressor) else None,
        "networks": [pack_network(network, packer, f"member.{n}.") for n, network in members],
        "curves": {k: packer.pack(v) for k, v in dataclasses.asdict(table.curves_).items()},
    }


def _unpack_table(table: Any, document: Document, unpacker: Unpacker) -> None:
    table.encoder_ = encoder = encoders.unpack(document["encoder"])
    table.curves_ = Curves(**{k: unpacker.unpack(v) for k, v in document["curves"].items()})
    members = enumerate(document["networks"])
    table.networks_ = [unpack_network(each, unpacker, f"member.{n}.") for n, each in members]
    if isinstance(table, TableRegressor):
        *numbers, signed = unpacker.unpack(document["scale"])
        mean, spread, lowest, highest = map(float, numbers)
        require(math.isfinite(mean + spread), "the target's scale is not finite")
        table.scale_ = Scale(mean, spread, lowest, highest, bool(signed))
    else:
        require(table.classes_.ndim == 1, "the classes are not a list")
    require(table.networks_ and table.n_features_in_ == len(encoder.columns), "a part is missing")
    table._hints()
    table._threads()
    cells = [each.cells for each in encoder.inputs]
    for model in (network._model for network in table.networks_):
        grids = [0] * model.plain_inputs() + [grids[0].cells for grids in model.embedded]
        require(grids == cells, "the columns do not fit the networks")
        require(model.sizes[-1] == table._output_units(), "the outputs do not fit the target")
