"""PyTorch, with fused optimizers, no data loader, and its better thread count."""

from contextlib import nullcontext
from functools import partial
from itertools import pairwise

import torch
from scipy import sparse
from torch import nn

from benchmarks.peers import Entry, shortened
from benchmarks.timing import seconds

CORES = torch.get_num_threads()


class Formula(nn.Module):
    def __init__(self, formula):
        super().__init__()
        self.forward = formula


def threshold(z):
    smooth = nn.functional.softsign(z)
    return smooth + ((z >= 0).to(z.dtype) - smooth).detach()


ACTIVATIONS = {
    "linear": nn.Identity,
    "sigmoid": nn.Sigmoid,
    "gaussian": lambda: Formula(lambda z: torch.exp(-z * z)),
    "threshold": lambda: Formula(threshold),
    "tanh": nn.Tanh,
    "relu": nn.ReLU,
    "leaky_relu": nn.LeakyReLU,
    "gelu": nn.GELU,
    "selu": nn.SELU,
    "silu": nn.SiLU,
}


def enter(work, X, T):
    if work.density < 1:
        return None
    X, T, epochs = shortened(work, X, T)
    X, T = torch.from_numpy(X.toarray() if sparse.issparse(X) else X), torch.from_numpy(T)
    torch.manual_seed(0)
    layers = [nn.Linear(*work.sizes[:2])]
    for shape in pairwise(work.sizes[1:]):
        layers += [
            ACTIVATIONS[work.hidden](),
            *[nn.Dropout(work.dropout)] * bool(work.dropout),
            nn.Linear(*shape),
        ]
    net, errors = nn.Sequential(*layers).to(X.dtype), []
    if work.optimizer == "adam":
        optimizer = torch.optim.Adam(net.parameters(), work.rate, fused=True)
    elif work.optimizer == "rprop":
        optimizer = torch.optim.Rprop(net.parameters(), work.rate, foreach=True)
    else:
        optimizer = torch.optim.SGD(net.parameters(), work.rate, work.momentum, fused=True)

    def error(sums, targets):
        if work.output == "softmax":
            return nn.functional.cross_entropy(sums, targets)
        return nn.functional.mse_loss(sums.sigmoid(), targets) * (work.sizes[-1] / 2)

    precision = partial(torch.autocast, "cpu", torch.bfloat16) if work.precision else nullcontext

    def train(threads):
        torch.set_num_threads(threads)
        total = 0.0
        for _ in range(epochs):
            for rows in torch.randperm(len(X)).split(work.batch):
                optimizer.zero_grad()
                with precision():
                    loss = error(net(X.index_select(0, rows)), T[rows])
                loss.backward()
                optimizer.step()
                total += loss.item()
        errors.append(total)

    train(CORES)
    best = min((CORES, 1), key=lambda threads: seconds(lambda: train(threads)))
    return Entry(lambda: train(best), len(X) * epochs, errors)
