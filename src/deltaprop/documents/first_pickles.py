"""The first release's pickles hold its internal classes. Each is read as a plain record, and each
model's records are then made into a document of format version 1."""

from typing import Any

import numpy as np

from deltaprop.documents import Document, Tensors
from deltaprop.documents.values import Packer

ARGUMENTS = {  # of the classes that were pickled by position
    "Planes": "sizes dtype count looked_up",
    "Model": "sizes dtype activations loss bias parameters masks most_inputs embedded",
    "Grid": "cells gain",
    "Input": "column side curve cells",
    "Squash": "centre spread",
    "Polyline": "xs ys missing",
    "Scale": "mean spread lowest highest signed",
}
MLP_INTERNALS = "_weights", "_progress", "_activations", "_checked", "_binarizer"
TABLE_INTERNALS = "_model", "columns_", "networks_", "curves_", "target_name_", "n_unlabelled_"


class Record:
    """An instance of any class of that release. `Planes` has its arrays in `parts`."""

    def __new__(cls, *arguments: Any) -> "Record":
        record = super().__new__(cls)
        vars(record).update(zip(ARGUMENTS.get(cls.__name__, "").split(), arguments, strict=True))
        return record

    def __setstate__(self, state: Any) -> None:
        vars(self).update(state if isinstance(state, dict) else {"parts": state})


def migrate(state: Any) -> tuple[Document, Tensors, dict[str, Any]]:
    """A model's document, its tensors, and its other attributes."""
    packer = Packer(for_pickle=True)
    if isinstance(state, tuple):
        return {"network": _network(packer, *state)}, packer.tensors, {}
    others = {name: state[name] for name in state if name != "_sklearn_version"}
    document = _table(packer, others) if "effort" in state else _mlp(packer, others)
    return {"parameters": {}} | document, packer.tensors, others


def _parts(planes: Any, prefix: str = "") -> Tensors:
    layers = range(len(planes.sizes) - 1)
    names = [f"{part}.{layer}" for part in ("weights", "biases") for layer in layers] + ["table"]
    return {prefix + name: part for name, part in zip(names, planes.parts, strict=False)}


def _network(packer: Packer, model: Any, seed: int, learner: Any) -> Document:
    packer.tensors |= {name: part[0] for name, part in _parts(model.parameters).items()}
    masks = model.masks and list(_parts(model.masks).values())[: len(model.activations)]
    return {
        "sizes": list(model.sizes),
        "dtype": model.dtype.name,
        "activations": packer.pack(list(model.activations)),
        "loss": packer.pack(model.loss),
        "bias": model.bias,
        "masks": masks and packer.pack([mask[0] != 0 for mask in masks]),
        "grids": [[[grid.cells, grid.gain] for grid in grids] for grids in model.embedded],
        "seed": seed,
        "learner": learner and _learner(packer, learner, "memory."),
    }


def _learner(packer: Packer, learner: Any, prefix: str) -> Document:
    packer.tensors |= _parts(learner.memory, prefix)
    names = "optimizer", "steps", "epochs", "first_error"
    return packer.pack_each({name: getattr(learner, name) for name in names})


def _mlp(packer: Packer, state: dict[str, Any]) -> Document:
    """Takes what it uses out of `state`, as `_table` does."""
    weights, progress, built_with, _, binarizer = (state.pop(n, None) for n in MLP_INTERNALS)
    arrays = [array for arrays in weights.lent.values() for array in arrays] if weights else []
    as_lent = weights._as_lent if weights else []
    if len(arrays) != len(as_lent) or not all(map(np.array_equal, arrays, as_lent)):
        state |= weights.lent  # a user's changes to `coefs_` or `intercepts_`
    if not (weights and weights.network):
        return {}
    if progress and progress.learner.model.sizes == weights.network.sizes:
        progress = vars(progress) | {"learner": _learner(packer, progress.learner, "solver.")}
    attributes = {"n_outputs_": weights.network.sizes[-1], "out_activation_": built_with[1]}
    attributes |= {"classes_": state["classes_"]} if "classes_" in state else {}
    return {
        "parameters": packer.pack_each({"activation": built_with[0]}),
        "attributes": packer.pack_each(attributes),
        "network": weights.network.pack(packer),
        "progress": progress if isinstance(progress, dict) else None,
        "sparse_labels": getattr(binarizer, "sparse_input_", False),
    }


def _table(packer: Packer, state: dict[str, Any]) -> Document:
    model, _, networks, _, target, _ = (state.pop(name, None) for name in TABLE_INTERNALS)
    if model is None:
        return {}
    encoder = model.encoder
    return {
        "kind": "TableRegressor" if model.classes is None else "TableClassifier",
        "parameters": packer.pack_each(vars(model.settings)),
        "target": target,
        "classes": packer.pack(model.classes),
        "scale": model.scale and packer.pack_each(vars(model.scale)),
        "spelling": vars(model.spelling),
        "unlabelled": model.unlabelled,
        "encoder": {
            "named": encoder.named,
            "columns": [{"name": name} | vars(column) for name, column in encoder.columns.items()],
            "categories": {name: words.codes for name, words in encoder.vocabularies.items()},
            "inputs": [vars(each) | {"curve": vars(each.curve)} for each in encoder.inputs],
        },
        "networks": [each.pack(packer, f"member.{n}.") for n, each in enumerate(networks)],
        "curves": packer.pack_each(vars(model.curves)),
    }
