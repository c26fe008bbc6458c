"""A network's part of a model file, and that of a trainer in mid-training."""

from deltaprop.cpu import Trainer
from deltaprop.documents import Document, Tensors, require
from deltaprop.documents.values import Packer, Unpacker
from deltaprop.graph.embedding import WIDTH, Grid
from deltaprop.graph.model import Model
from deltaprop.graph.parameters import ParameterBuffer
from deltaprop.network import building
from deltaprop.rules.optimizers import Optimizer
from deltaprop.rules.rule import FINITE, NOT_NEGATIVE, whole_number
from deltaprop.support.arrays import all_finite


def pack_network(
    model: Model, seed: int, trainer: Trainer | None, packer: Packer, prefix: str
) -> Document:
    if not (packer.for_pickle or all_finite(model.parameters.flat)):
        raise ValueError("The network's weights hold NaN or infinity, so it is not saved.")
    packer.tensors |= {prefix + n: part[0].copy() for n, part in model.parameters.parts().items()}
    return {
        "sizes": list(model.sizes),
        "dtype": model.dtype.name,
        "activations": packer.pack(list(model.activations)),
        "loss": packer.pack(model.loss),
        "bias": model.bias,
        "masks": model.masks
        and packer.pack([model.present(n) for n in range(len(model.activations))]),
        "grids": [[list(grid) for grid in grids] for grids in model.embedded],
        "seed": seed,
        "learner": trainer and pack_trainer(trainer, packer, prefix + "memory."),
    }


def unpack_network(
    document: Document, unpacker: Unpacker, prefix: str
) -> tuple[Model, int, Trainer | None]:
    sizes, tensors = document["sizes"], unpacker.tensors
    for layer in range(len(sizes) - 1):  # before so much memory is asked for
        shape = tensors[f"{prefix}weights.{layer}"].shape
        require(list(shape) == sizes[layer : layer + 2], "sizes differ")
    embedded = tuple(
        tuple(Grid(whole_number("cells", n), FINITE.check("gain", gain)) for n, gain in grids)
        for grids in document["grids"]
    )
    if embedded:
        points = sum(grid.cells + 1 for grids in embedded for grid in grids)
        require(tensors[prefix + "table"].shape == (WIDTH * points,), "grids and table differ")
        require(all(embedded) and max(g.cells for gs in embedded for g in gs) < 2**24, "a bad grid")
        require(WIDTH * len(embedded) <= sizes[0] and not document["masks"], "too many grids")
    *hidden, output = unpacker.unpack(document["activations"])
    loss = unpacker.unpack(document["loss"])
    bias = document["bias"]
    model = building.build_model(sizes, hidden, output, loss, bias, document["dtype"], embedded)
    model = building.connect(model, unpacker.unpack(document["masks"]))
    fill(model.parameters, tensors, prefix, finite=not unpacker.for_pickle)
    if model.masks is not None:
        absent = model.parameters.flat[model.masks.flat == 0]
        require(not absent.any(), "an absent connection has a weight")
    require(
        bias or unpacker.for_pickle or not any(part.any() for part in model.parameters.biases()),
        "it has biases",
    )
    trainer = None
    if document["learner"] is not None:
        trainer = unpack_trainer(document["learner"], model, unpacker, prefix + "memory.")
    return model, whole_number("seed", document["seed"], least=0), trainer


def pack_trainer(trainer: Trainer, packer: Packer, prefix: str) -> Document:
    if trainer.optimizer.state_size:
        packer.tensors |= {prefix + n: part.copy() for n, part in trainer.state.parts().items()}
    names = "optimizer", "steps", "epochs", "first_error"
    scalars = {"scalars": packer.pack_each(trainer.scalars)} if trainer.scalars else {}
    return packer.pack_each({name: getattr(trainer, name) for name in names}) | scalars


def unpack_trainer(document: Document, model: Model, unpacker: Unpacker, prefix: str) -> Trainer:
    optimizer, first_error = (unpacker.unpack(document[k]) for k in ("optimizer", "first_error"))
    require(isinstance(optimizer, Optimizer), "the optimizer is none")
    trainer = Trainer(model, optimizer)
    trainer.steps, trainer.epochs = (whole_number(k, document[k], 0) for k in ("steps", "epochs"))
    trainer.first_error = None if first_error is None else float(first_error)
    scalars = unpacker.unpack_each(document.get("scalars", {}))
    trainer.scalars = {name: NOT_NEGATIVE.check(name, each) for name, each in scalars.items()}
    if optimizer.state_size:
        fill(trainer.state, unpacker.tensors, prefix, finite=False)
        if model.masks is not None:  # or else momentum could move an absent weight
            trainer.state.flat[:, model.masks.flat[0] == 0] = 0
    return trainer


def fill(buffer: ParameterBuffer, tensors: Tensors, prefix: str, finite: bool = True) -> None:
    for name, part in buffer.parts().items():
        tensor = tensors[prefix + name]
        shapes = (part.shape, part.shape[1:]) if len(part) == 1 else (part.shape,)
        require(tensor.shape in shapes and tensor.dtype == part.dtype, f"{name} has the wrong form")
        require(not finite or all_finite(tensor), f"{name} is not finite")
        part[:] = tensor
