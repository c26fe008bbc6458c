"""A pipeline of scikit-learn's scalers and an MLP. It is saved step by step, and exported as one
network, with the scaling built into its first layer."""

from dataclasses import replace
from typing import Any

import numpy as np
from sklearn import preprocessing
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted

from deltaprop.documents import Document, require
from deltaprop.documents.pickles import from_document
from deltaprop.documents.values import Packer, Unpacker
from deltaprop.estimators.conversion import as_own_mlp
from deltaprop.network.assembly import Dense, assemble
from deltaprop.network.description import Description, describe
from deltaprop.support.arrays import Numbers

SCALERS = "StandardScaler", "MinMaxScaler", "MaxAbsScaler", "RobustScaler"


def describe_pipeline(pipeline: Any) -> Description:
    *first, (last_name, last) = pipeline.steps
    steps = [(name, step) for name, step in first if step not in (None, "passthrough")]
    if (mlp := as_own_mlp(last)) is None:
        raise TypeError(_refusal(last_name, last))
    own = describe(mlp)
    model = own.networks[0].model
    masks = map(model.present, range(len(model.activations)))
    layers = list(map(Dense, model.weights(), model.biases(), model.activations, masks))
    for name, step in reversed(steps):
        layers[0] = layers[0].after(*_line(name, step, model.sizes[0]))

    def pack(packer: Packer) -> Document:
        scalers = [
            {"name": name, "kind": type(step).__name__, "state": packer.pack_each(_state(step))}
            for name, step in steps
        ]
        return {"kind": "Pipeline", "scalers": scalers, "name": last_name, "mlp": own.pack(packer)}

    names = getattr(steps[0][1] if steps else mlp, "feature_names_in_", None)
    network = assemble(layers, "float64", model.loss)  # a large mean would cost float32 its digits
    return replace(own, pack=pack, networks=[network], feature_names=names)


def unpack_pipeline(document: Document, unpacker: Unpacker) -> Any:
    steps = []
    for each in document["scalers"]:
        require(each["kind"] in SCALERS, "a scaler is of no known kind")
        scaler, state = getattr(preprocessing, each["kind"])(), unpacker.unpack_each(each["state"])
        vars(scaler).update(state)
        require(_state(scaler).keys() >= state.keys(), "a scaler has unknown attributes")
        steps.append((each["name"], scaler))
    require(document["mlp"]["kind"] in ("MLPClassifier", "MLPRegressor"), "it ends in no MLP")
    pipeline = Pipeline([*steps, (document["name"], from_document(document["mlp"], unpacker))])
    describe_pipeline(pipeline)  # which refuses steps that do not fit together
    return pipeline


def _state(scaler: Any) -> dict[str, Any]:
    """Its parameters, and what it has learned."""
    names = [*scaler.get_params(), *(n for n in vars(scaler) if n[-1] == "_" != n[0])]
    return {name: vars(scaler)[name] for name in names}


def _line(name: str, step: Any, width: int) -> tuple[Numbers, Numbers]:
    """The step gives factors × x + shifts."""
    kind = type(step).__name__
    if (
        kind not in SCALERS
        or type(step) is not getattr(preprocessing, kind)
        or getattr(step, "clip", False)
    ):
        raise TypeError(_refusal(name, step))
    check_is_fitted(step)
    if step.n_features_in_ != width:
        raise ValueError(
            f"The step {name!r} has {step.n_features_in_} columns, and the MLP {width}."
        )
    if kind == "MinMaxScaler":
        return step.scale_, step.min_
    centre = step.mean_ if getattr(step, "with_mean", False) else getattr(step, "center_", None)
    factors = 1 / np.asarray(1 if step.scale_ is None else step.scale_, float)
    return factors, -factors * (0 if centre is None else centre)


def _refusal(name: str, step: Any) -> str:
    return (
        f"The pipeline's step {name!r} is {step!r}. A pipeline may hold only {', '.join(SCALERS)}, "
        "without clipping, and then an MLP. To save any other, use joblib.dump."
    )
