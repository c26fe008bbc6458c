"""Backpropagation in plain float64 NumPy. It shares no code, and no formula, with the package."""

import numpy as np
from scipy import special, stats
from sklearn.metrics import mean_tweedie_deviance

import deltaprop as dp

SELU_SCALE, SELU_ALPHA = 1.0507009873554804934, 1.6732632423543772848


def activate(rule, z):
    """f(z) and f′(z)."""
    match rule:
        case dp.Linear(beta):
            return beta * z, np.full_like(z, beta)
        case dp.Threshold(theta):
            return 1.0 * (z >= theta), (1 + abs(z - theta)) ** -2
        case dp.Sigmoid(gamma):
            return special.expit(gamma * z), gamma * stats.logistic.pdf(gamma * z)
        case dp.Gaussian(mu, sigma):
            y = np.exp(-(((z - mu) / sigma) ** 2))
            return y, -2 * (z - mu) / sigma**2 * y
        case dp.Tanh():
            return np.tanh(z), 4 * stats.logistic.pdf(2 * z)
        case dp.ReLU():
            return z * (z > 0), 1.0 * (z > 0)
        case dp.LeakyReLU(leak):
            return np.where(z > 0, z, leak * z), np.where(z > 0, 1, leak)
        case dp.GELU():
            return z * stats.norm.cdf(z), stats.norm.cdf(z) + z * stats.norm.pdf(z)
        case dp.SELU():
            below = SELU_ALPHA * np.exp(np.minimum(z, 0))
            y = np.where(z > 0, z, SELU_ALPHA * np.expm1(np.minimum(z, 0)))
            return SELU_SCALE * y, SELU_SCALE * np.where(z > 0, 1, below)
        case dp.SiLU():
            return z * special.expit(z), special.expit(z) + z * stats.logistic.pdf(z)
        case dp.Exponential():
            return np.exp(z), np.exp(z)
        case dp.Ramp(low):
            return np.clip(z, low, 1), 1.0 * ((low < z) & (z < 1))
        case dp.Elliott(low):
            return np.interp(z / (1 + abs(z)), [-1, 1], [low, 1]), (1 - low) / 2 / (1 + abs(z)) ** 2
        case dp.Stepwise(low):
            knots = np.arctanh([-0.99, -0.9, -0.5, 0.5, 0.9, 0.99])
            heights = np.interp(np.tanh(knots), [-1, 1], [low, 1])
            slopes = np.pad(np.diff(heights) / np.diff(knots), 1)
            return np.interp(z, knots, heights, low, 1), slopes[np.searchsorted(knots, z)]
        case dp.Softmax():
            return special.softmax(z, axis=1), None
        case dp.Custom(function, derivative):
            return np.vectorize(function)(z), np.vectorize(derivative)(z)
    raise AssertionError(f"The oracle does not know {rule}")


def judge(loss, output, t, y):
    """Each unit's error and ∂E/∂y."""
    if share := getattr(loss, "smoothing", 0):
        t = t + share * ((1 / t.shape[1] if output == dp.Softmax() else 0.5) - t)
    miss = y - t
    match loss:
        case dp.SquaredError():
            return miss**2 / 2, miss
        case dp.AbsoluteError():
            return abs(miss), np.sign(miss)
        case dp.Huber(width):
            return special.huber(width, miss), miss.clip(-width, width)
        case dp.Quantile(q):
            return np.maximum(-q * miss, (1 - q) * miss), (miss >= 0) - q
        case dp.Poisson():
            return special.kl_div(t, y), 1 - t / y
        case dp.Tweedie(p):
            deviance = np.vectorize(lambda t, y: mean_tweedie_deviance([t], [y], power=p))
            return deviance(t, y) / 2, miss / y**p
        case dp.CrossEntropy() if output == dp.Softmax():
            return -special.xlogy(t, y), -t / y
        case dp.CrossEntropy():
            return -special.xlogy(t, y) - special.xlog1py(1 - t, -y), miss / (y * (1 - y))
    raise AssertionError(f"The oracle does not know {loss}")


def to_bfloat16(numbers):
    """Eight significant bits, with ties to even."""
    fraction, exponent = np.frexp(np.float32(numbers).astype(float))
    return np.ldexp(np.rint(fraction * 256) / 256, exponent)


class Oracle:
    """A copy of a network."""

    def __init__(self, net, bias=True, rounded=()):
        """`rounded` are the layers whose products take their operands in bfloat16."""
        self.rounded = rounded
        self.weights = [np.array(w, float) for w in net.weights]
        self.biases = [np.array(b, float) for b in net.biases]
        self.masks, self.activations, self.loss = net.masks, net.activations, net.loss
        self.bias, self.memory, self.steps = bias, {}, 0

    def product(self, layer, left, right):
        return to_bfloat16(left) @ to_bfloat16(right) if layer in self.rounded else left @ right

    def forward(self, X, dropout=None):
        """`dropout` holds, for each layer, the factors on its outputs."""
        self.sums, self.outputs, self.slopes = [], [np.array(X, float)], []
        for layer, rule in enumerate(self.activations):
            self.sums.append(
                self.product(layer, self.outputs[-1], self.weights[layer]) + self.biases[layer]
            )
            y, slope = activate(rule, self.sums[-1])
            if dropout and layer < len(dropout):
                y, slope = y * dropout[layer], slope * dropout[layer]
            self.outputs.append(y)
            self.slopes.append(slope)
        return self.outputs[-1]

    def backward(self, X, T, shares=None, dropout=None):
        """The error, and its gradient for the weights followed by the biases."""
        y = self.forward(X, dropout)
        T = np.eye(y.shape[1])[T] if np.ndim(T) == 1 else np.array(T, float)
        shares = np.full(len(y), 1 / len(y)) if shares is None else shares
        errors, pull = judge(self.loss, self.activations[-1], T, y)
        if self.activations[-1] == dp.Softmax():
            jacobians = np.array([np.diag(row) - np.outer(row, row) for row in y])
            delta = -np.einsum("eij,ej->ei", jacobians, pull)
        else:
            delta = -self.slopes[-1] * pull
        self.deltas = [delta * shares[:, None]]
        for layer in range(len(self.weights) - 1, 0, -1):
            self.deltas.insert(
                0,
                self.slopes[layer - 1] * self.product(layer, self.deltas[0], self.weights[layer].T),
            )
        layers = enumerate(zip(self.outputs, self.deltas, self.masks, strict=False))
        gradients = [-self.product(n, y.T, delta) * mask for n, (y, delta, mask) in layers]
        gradients += [-delta.sum(axis=0) for delta in self.deltas] if self.bias else []
        return shares @ errors.sum(axis=1), gradients

    def train(self, X, T, optimizer, batch_size, epochs, sample_weight=None, l2=0, clip=None):
        weights = np.ones(len(X)) if sample_weight is None else sample_weight / sample_weight.mean()
        errors = np.zeros(epochs)
        for epoch in range(epochs):
            rate = optimizer.rate * (optimizer.schedule(epoch) if optimizer.schedule else 1)
            for start in range(0, len(X), batch_size):
                rows = slice(start, start + batch_size)
                size = len(X[rows])
                error, gradients = self.backward(X[rows], T[rows], weights[rows] / size)
                errors[epoch] += error * size / len(X)
                length = np.sqrt(sum((g**2).sum() for g in gradients))
                if clip and length > clip:
                    gradients = [g * clip / length for g in gradients]
                self.step(optimizer, rate, gradients, l2)
        return errors

    def step(self, optimizer, rate, gradients, l2=0):
        self.steps += 1
        for place, (w, g) in enumerate(zip(self.weights + self.biases, gradients, strict=False)):
            decays = w.ndim == 2
            g = g + l2 * w * decays
            a, b = self.memory.get(place, (0 * w, 0 * w))
            match optimizer:
                case dp.SGD(_, momentum, nesterov):
                    a = momentum * a - rate * g
                    w += momentum * a - rate * g if nesterov else a
                case dp.Adam(_, beta1, beta2, epsilon, decay):
                    a, b = beta1 * a + (1 - beta1) * g, beta2 * b + (1 - beta2) * g**2
                    mean, square = a / (1 - beta1**self.steps), b / (1 - beta2**self.steps)
                    w -= rate * (mean / (np.sqrt(square) + epsilon) + decay * w * decays)
                case dp.RProp(_, grow, shrink, smallest, largest):
                    b = np.full_like(w, rate) if self.steps == 1 else b
                    b = np.select([g * a > 0, g * a < 0], [b * grow, b * shrink], b)
                    a, b = np.where(g * a < 0, 0, g), b.clip(smallest, largest)
                    w -= np.sign(a) * b
            self.memory[place] = a, b
