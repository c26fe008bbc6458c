"""`Network`: a layered feed-forward network, and all that one does with it."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from deltaprop.cpu import Examples, Predictor, Stepper, Trainer, TrainingJob, TrainingOptions
from deltaprop.documents import Document
from deltaprop.documents.pickles import Storable
from deltaprop.documents.values import Packer, Unpacker
from deltaprop.graph.model import Model
from deltaprop.network import building, checks, diagram
from deltaprop.network.callbacks import (
    Callback,
    DivergenceError,
    Function,
    Validation,
    scheduled_rates,
)
from deltaprop.network.description import Description
from deltaprop.network.document import pack_network, unpack_network
from deltaprop.network.history import History
from deltaprop.network.progress import ProgressBar
from deltaprop.network.steps import Step, take_step
from deltaprop.network.training import NetworkRun
from deltaprop.network.views import LayerViews
from deltaprop.rules.activations import Activation
from deltaprop.rules.losses import Loss
from deltaprop.rules.optimizers import SGD, Adam, LevenbergMarquardt, Optimizer
from deltaprop.rules.rule import FRACTION, NOT_NEGATIVE, POSITIVE, whole_number
from deltaprop.support import locking
from deltaprop.support.arrays import DType, Numbers
from deltaprop.support.locking import trains

type Precision = Literal["float32", "float64", "bfloat16", None]


class Network(Storable):
    """A feed-forward network with random weights.

    Args:
        sizes: The number of units in each layer, from input to output.
        activation: Of the hidden layers: a name, an object such as `Gaussian(mu=0, sigma=1)`, or
            a list with one for each.
        output: Of the output layer: the same choices, or "softmax".
        loss: A name or an object. By default, cross-entropy after softmax, else "squared_error".
        bias: Whether units have biases.
        masks: For each layer of weights, None or booleans of shape (fan_in, fan_out) that say which
            connections are present.
        density: The share of connections to keep, at random: one number, or one for each layer.
        dtype: "float32" or "float64".
        seed: Fixes the weights, the random masks, the shuffles and dropout. None draws one.

    >>> from deltaprop import SGD
    >>> X, T = [[0, 0], [0, 1], [1, 0], [1, 1]], [[0], [1], [1], [0]]
    >>> net = Network([2, 4, 1])
    >>> net.train(X, T, SGD(rate=0.5, momentum=0.9), epochs=10_000, target_error=1e-3).converged
    True
    >>> net.predict(X).round().ravel().tolist()
    [0.0, 1.0, 1.0, 0.0]
    """

    def __init__(
        self,
        sizes: Sequence[int],
        activation: str | Activation | Sequence[str | Activation] = "sigmoid",
        output: str | Activation = "sigmoid",
        loss: str | Loss | None = None,
        bias: bool = True,
        masks: Sequence[ArrayLike | None] | None = None,
        dtype: DTypeLike = "float32",
        seed: int | None = 0,
        density: float | Sequence[float] = 1.0,
    ) -> None:
        seed = None if seed is None else whole_number("seed", seed, least=0)
        random = np.random.default_rng(seed)
        model = building.build_model(sizes, activation, output, loss, bias, dtype)
        model = building.connect(model, masks, density, random)
        building.randomise(model, random)
        self._hold(model, int(random.integers(2**63)))

    @classmethod
    def from_model(cls, model: Model, seed: int = 0, trainer: Trainer | None = None) -> Self:
        """For the package's estimators, which choose their own first weights."""
        net = cls.__new__(cls)
        net._hold(model, seed, trainer)
        return net

    def _hold(self, model: Model, seed: int, trainer: Trainer | None = None) -> None:
        self._model, self._seed, self._trainer = model, seed, trainer
        self._predictor = Predictor(model)
        self._stepper: Stepper | None = None

    @property
    def model(self) -> Model:
        """For the package's other parts, like `predictor`. A user who holds `weights` may have
        written where there is no connection, so these two are the only ways in."""
        if self._model.masks:
            self._model.apply_masks()
        return self._model

    @property
    def predictor(self) -> Predictor:
        if self._model.masks:
            self._model.apply_masks()
        return self._predictor

    def train_by[Result](self, train: Callable[[], Result]) -> Result:
        """Let an estimator train this network, under the same lock as `train`."""
        return locking.train((self._lock,), train)

    def pack(self, packer: Packer, prefix: str = "") -> Document:
        """This network's part of a document. `prefix` begins the names of its tensors."""
        return self._lock.copy(
            lambda: pack_network(self.model, self._seed, self._trainer, packer, prefix)
        )

    @classmethod
    def unpack(cls, document: Document, unpacker: Unpacker, prefix: str = "") -> Self:
        return cls.from_model(*unpack_network(document, unpacker, prefix))

    def __describe__(self) -> Description:
        return Description("Network", self._document, [self])

    def _pack(self, packer: Packer) -> Document:
        return {"kind": "Network", "network": self.pack(packer)}

    def _unpack(self, document: Document, unpacker: Unpacker) -> None:
        self._hold(*unpack_network(document["network"], unpacker, ""))

    def _other_attributes(self, document: Document) -> dict[str, Any]:
        own = "_model", "_seed", "_trainer", "_predictor", "_stepper"
        return {name: value for name, value in vars(self).items() if name not in own}

    def __repr__(self) -> str:
        *hidden, output = self.activations
        activation = hidden[0] if len(set(hidden)) == 1 else hidden
        return (
            f"Network({list(self.sizes)}, activation={activation}, output={output}, "
            f"loss={self.loss}, dtype='{self.dtype}')"
        )

    @property
    def sizes(self) -> tuple[int, ...]:
        return self._model.sizes

    @property
    def activations(self) -> tuple[Activation, ...]:
        """One for each layer after the input."""
        return self._model.activations

    @property
    def loss(self) -> Loss:
        return self._model.loss

    @property
    def dtype(self) -> DType:
        return self._model.dtype

    @property
    def weights(self) -> LayerViews:
        """For each layer, the live weights, of shape (fan_in, fan_out)."""
        self.model.parameters.exposed = True
        return LayerViews("weights", self._model.weights())

    @weights.setter
    def weights(self, layers: Sequence[ArrayLike]) -> None:
        self.weights[:] = layers

    @property
    def biases(self) -> LayerViews:
        """For each layer, the live biases. With `bias=False` they are read-only zeros."""
        views = self._model.biases()
        for view in views:
            view.flags.writeable = self._model.bias
        return LayerViews("biases", views)

    @biases.setter
    def biases(self, layers: Sequence[ArrayLike]) -> None:
        self.biases[:] = layers

    @property
    def masks(self) -> list[Numbers]:
        """For each layer, a copy of which connections are present."""
        return [self._model.present(layer).copy() for layer in range(len(self.activations))]

    @trains
    def train(
        self,
        X: ArrayLike,
        T: ArrayLike,
        optimizer: Optimizer | None = None,
        batch_size: int | Literal["full"] | None = None,
        epochs: int = 100,
        target_error: float | None = None,
        shuffle: bool = True,
        threads: int | None = None,
        *,
        sample_weight: ArrayLike | None = None,
        l2: float = 0.0,
        dropout: float | Sequence[float] = 0.0,
        clip: float | None = None,
        validation: tuple[ArrayLike, ArrayLike] | None = None,
        patience: int | None = 10,
        callback: Callable[[History], object] | None = None,
        progress: bool = True,
        precision: Precision = None,
    ) -> History:
        """Train by backpropagation. With an optimizer equal to the last one, carry on from there.

        Args:
            X: Inputs, (examples, inputs): an array, or a SciPy sparse matrix.
            T: Targets, (examples, outputs). After softmax, integer labels will do.
            optimizer: `SGD`, `Adam` (the default), `RProp` or `LevenbergMarquardt`.
            batch_size: Examples in a step, or "full". By default 1 for SGD, 32 for Adam, and all
                for the others.
            epochs: The most passes over the examples.
            target_error: Stop once the mean error is below this.
            shuffle: Visit the examples in a new order each epoch.
            threads: The most threads to use. By default, the cores that are available.
            sample_weight: How much each example counts, relative to the mean.
            l2: Adds ½·l2·Σw² to what is minimised. Biases are exempt.
            dropout: The chance that a hidden unit is silenced: one number, or one for each layer.
            clip: Shorten each step's gradient to this length at most.
            validation: (X, T), whose error is measured after each epoch.
            patience: Stop after so many epochs without a new lowest validation error, and end with
                the weights that had it. None only records the errors.
            callback: Called with the history after each epoch. A true result stops training.
            progress: Show a bar on long runs, in a terminal or notebook.
            precision: "bfloat16" rounds the operands of large products, on CPUs that gain by it.

        Raises:
            DivergenceError: The error ran away. The weights are left finite.
        """
        threads = checks.check_threads(threads)
        examples = checks.check_examples(self.predictor, X, T, sample_weight, threads).laid_out()
        held = None
        if validation is not None:
            pair = checks.as_pair(validation)
            held = checks.check_examples(self._predictor, *pair, None, threads, " of validation")
        options = batch_size, epochs, target_error, shuffle, threads, l2, dropout, clip, precision
        run = self._prepare(examples, optimizer, *options, held, patience, callback)()
        bar = ProgressBar(run.epochs, progress)
        try:
            return run.train(lambda done: bar.show(done, run.history.errors))
        finally:
            bar.close()

    def _prepare(
        self,
        examples: Examples,
        optimizer: Optimizer | None,
        batch_size: int | Literal["full"] | None,
        epochs: int,
        target_error: float | None,
        shuffle: bool,
        threads: int | None,
        l2: float,
        dropout: float | Sequence[float],
        clip: float | None,
        precision: Precision,
        validation: Examples | None,
        patience: int | None,
        function: Callable[[History], object] | None,
    ) -> Callable[[], NetworkRun]:
        """Check the options. Nothing changes until the result is called."""
        model, chosen = self.model, Adam() if optimizer is None else optimizer
        checks.check_optimizer(chosen)
        batch = chosen.customary_batch if batch_size is None else batch_size
        rates = building.per_layer("dropout", dropout, len(model.sizes) - 2)
        options = TrainingOptions(
            batch_size=examples.size() if batch == "full" else whole_number("batch_size", batch),
            shuffle=bool(shuffle),
            seed=self._seed,
            dropout=tuple(FRACTION.check("dropout", rate) for rate in rates),
            l2=NOT_NEGATIVE.check("l2", l2),
            clip=None if clip is None else POSITIVE.check("clip", clip),
            threads=threads,
            bfloat16=checks.wants_bfloat16(precision, model.dtype),
        )
        if isinstance(chosen, LevenbergMarquardt):
            from deltaprop.network import levenberg_marquardt

            levenberg_marquardt.check(model, chosen, options, examples.size())
        target = -math.inf
        if target_error is not None:
            target = NOT_NEGATIVE.check("target_error", target_error)
        epochs = whole_number("epochs", epochs)
        patience = None if patience is None else whole_number("patience", patience)
        callbacks: list[Callback] = []
        if validation is not None:
            measure = partial(self._predictor.error, validation, threads)
            callbacks.append(Validation(model, measure, patience))
        if function is not None:
            if not callable(function):
                raise TypeError(f"callback must be a function of the history, not {function!r}")
            callbacks.append(Function(model, function))

        def start() -> NetworkRun:
            self._trainer = self._trainer_for(chosen)
            return NetworkRun(
                TrainingJob(self._trainer, examples, options), epochs, callbacks, target
            )

        return start

    def _trainer_for(self, optimizer: Optimizer) -> Trainer:
        """The last one, if this optimizer is equal to its own."""
        if self._trainer is None or self._trainer.optimizer != optimizer:
            return Trainer(self._model, optimizer)
        self._trainer.optimizer = optimizer  # a loaded one only names a user's schedule
        return self._trainer

    @trains
    def update(self, X: ArrayLike, gradients: ArrayLike, optimizer: Optimizer) -> None:
        """Take one step down an error of your own, given its derivatives by the outputs.

        `gradients` are ∂E/∂y for each row of X, shaped like `predict(X)`. The step follows their
        mean. With an optimizer equal to the last one it carries on, and a schedule counts each call
        as an epoch. If the weights would not stay finite, it raises and changes nothing.

        >>> from deltaprop import SGD
        >>> net, x = Network([1, 1], output="linear", bias=False), [[1.0]]
        >>> net.update(x, net.predict(x) - 3, SGD(rate=1))  # E = ½ (y − 3)²
        >>> net.predict(x).round(3)
        array([[3.]], dtype=float32)
        """
        model, stepper = self.model if self._model.masks else self._model, self._stepper
        inputs = checks.as_inputs(model, X)
        given = checks.as_gradients(model, gradients, inputs.shape[0])
        if not (
            stepper and stepper.trainer is self._trainer and self._trainer.optimizer is optimizer
        ):
            checks.check_optimizer(optimizer)
            trainer = self._trainer_for(optimizer)
            stepper = stepper if stepper and stepper.trainer is trainer else Stepper(trainer)
        trainer = stepper.trainer
        rate = scheduled_rates(trainer, 1)[0] if optimizer.schedule else optimizer.rate
        if not stepper.step(inputs, given, rate):
            checks.require_finite(inputs, model.dtype, "X")
            checks.require_finite(given, model.dtype, "gradients")
            raise DivergenceError(
                "This step would leave weights that are not finite, so it was not taken. Lower the "
                "rate, or scale the gradients."
            )
        self._stepper, self._trainer = stepper, trainer

    def predict(
        self, X: ArrayLike, threads: int | None = None, precision: Precision = None
    ) -> Numbers:
        """The output activations, of shape (examples, outputs)."""
        model = self.model if self._model.masks else self._model
        inputs = checks.as_inputs(model, X)
        threads = threads if threads is None else checks.check_threads(threads)
        bfloat16 = precision is not None and checks.wants_bfloat16(precision, model.dtype)
        results = self._predictor.outputs(inputs, len(model.activations), threads, bfloat16)
        if results is None:
            checks.require_finite(inputs, model.dtype, "X")
        assert results is not None
        return results

    def hidden_activations(
        self, X: ArrayLike, threads: int | None = None, precision: Precision = None
    ) -> list[Numbers]:
        """For each hidden layer, its outputs, of shape (examples, units)."""
        inputs = checks.as_inputs(self.model, X)
        bfloat16 = checks.wants_bfloat16(precision, self.dtype)
        results = self._predictor.hidden_outputs(inputs, checks.check_threads(threads), bfloat16)
        if results is None:
            checks.require_finite(inputs, self.dtype, "X")
        assert results is not None
        return results

    def jacobian(self, X: ArrayLike, threads: int | None = None) -> Numbers:
        """Each output's derivative by each input, of shape (examples, outputs, inputs)."""
        if self._model.embedded:
            raise ValueError("This network has embeddings, whose inputs have no derivatives.")
        inputs = checks.as_inputs(self.model, X)
        checks.require_finite(inputs, self.dtype, "X")
        return self._predictor.jacobian(inputs, checks.check_threads(threads))

    def bfloat16_layers(self, batch_size: int) -> list[bool]:
        """For each layer of weights, whether `precision="bfloat16"` applies to it on this CPU."""
        rounded = self._predictor.rounded_layers(whole_number("batch_size", batch_size))
        return [n in rounded for n in range(len(self.activations))]

    def error(
        self,
        X: ArrayLike,
        T: ArrayLike,
        sample_weight: ArrayLike | None = None,
        threads: int | None = None,
    ) -> float:
        """The mean error of the present weights on these examples."""
        examples = checks.check_examples(
            self._predictor, X, T, sample_weight, checks.check_threads(threads)
        )
        return self.predictor.error(examples, threads)

    def explain(
        self,
        x: ArrayLike,
        t: ArrayLike,
        rate: float | None = None,
        *,
        optimizer: Optimizer | None = None,
    ) -> Step:
        """Run one example forward and backward, changing nothing, and return every number met.

        Printing the result walks through them. It ends with the change that `optimizer` would make
        next, with what it remembers if it is equal to the last one. Without one, that is the change
        by plain descent at this `rate`: by default the last SGD's, or else SGD's own default.
        """
        target = np.asanyarray(t)
        targets = target if target.ndim == 2 else target[np.newaxis]
        examples = checks.check_examples(self._predictor, x, targets)
        if examples.size() != 1:
            raise ValueError(f"explain takes one example, not {examples.size()}")
        if optimizer is None:
            last = self._trainer and self._trainer.optimizer
            usual = last if isinstance(last, SGD) else SGD()
            optimizer = SGD(usual.rate if rate is None else rate)
        elif rate is not None:
            raise ValueError("Give a rate or an optimizer, not both.")
        checks.check_optimizer(optimizer)
        return take_step(self.predictor, examples, self._trainer_for(optimizer))

    def _repr_html_(self) -> str:
        return diagram.draw(self.model).as_svg()


def require_network(net: object) -> Network:
    if not isinstance(net, Network):
        raise TypeError(
            f"This needs a Network, such as an MLP's `network_`, not a {type(net).__name__}."
        )
    return net
