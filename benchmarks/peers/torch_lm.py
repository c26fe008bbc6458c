"""torch-levenberg-marquardt, on a tanh network with a linear output, from given first weights."""

import torch
import torch_levenberg_marquardt as tlm
from torch import nn


class Fitter:
    def __init__(self, net, X, y):
        layers = []
        for weights, biases in zip(net.weights, net.biases, strict=True):
            layers += [layer := nn.Linear(*weights.shape, dtype=torch.float64), nn.Tanh()]
            layer.load_state_dict({"weight": torch.tensor(weights.T), "bias": torch.tensor(biases)})
        self._model = nn.Sequential(*layers[:-1])
        self._data = torch.tensor(X), torch.tensor(y).reshape(len(X), -1)
        self._module = tlm.training.LevenbergMarquardtModule(
            self._model, tlm.loss.MSELoss(), solve_method="cholesky"
        )

    def iterate(self, count):
        for _ in range(count):
            self._module.training_step(*self._data)

    def predict(self, X):
        with torch.no_grad():
            return self._model(torch.tensor(X)).numpy()
