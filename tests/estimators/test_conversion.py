"""Other libraries' models, and pipelines."""

import numpy as np
import onnxruntime
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import decomposition, neural_network
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MaxAbsScaler, MinMaxScaler, RobustScaler, StandardScaler

import deltaprop as dp

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")


@pytest.mark.parametrize("solver", ["adam", "sgd", "lbfgs"])
@pytest.mark.parametrize("target", ["two", "three", "several", "number"])
def test_scikit_learns_mlp_predicts_alike_and_carries_on(blobs, tmp_path, target, solver):
    X, y = blobs
    y = {"two": y > 0, "three": np.take(list("abc"), y), "several": X[:, :3] > 0, "number": y}[
        target
    ]
    kind = neural_network.MLPRegressor if target == "number" else neural_network.MLPClassifier
    theirs = kind(hidden_layer_sizes=9, solver=solver, max_iter=5, random_state=0).fit(X, y)
    before = theirs.coefs_[0].copy()
    dp.save(ours := dp.convert(theirs), tmp_path / "model")
    for each in (ours, dp.load(tmp_path / "model")):
        assert each.predict(X).tolist() == (pytest.approx if target == "number" else list)(
            theirs.predict(X).tolist()
        )
        if solver != "lbfgs":
            each.partial_fit(X, y)
        assert each.set_params(warm_start=True).fit(X, y).loss_ < theirs.loss_
    assert_array_equal(theirs.coefs_[0], before)


@pytest.mark.parametrize(
    "scalers",
    [
        [StandardScaler()],
        [StandardScaler(with_mean=False), MinMaxScaler((-1, 1))],
        [RobustScaler(), "passthrough", MaxAbsScaler()],
        [RobustScaler(with_scaling=False), StandardScaler(with_std=False)],
    ],
)
@pytest.mark.parametrize("library", [dp, neural_network])
def test_a_pipeline_is_saved_and_exported(blobs, tmp_path, scalers, library):
    X, y = pd.DataFrame(blobs[0] * 3 + 1e6).add_prefix("c"), blobs[1]
    pipeline = make_pipeline(*scalers, library.MLPClassifier(6, max_iter=9)).fit(X, y)
    dp.save(pipeline, tmp_path / "model")
    loaded, expected = dp.load(tmp_path / "model"), pipeline.predict_proba(X)
    assert_allclose(loaded.predict_proba(X), expected, atol=1e-12)
    assert loaded[0].get_params() == pipeline[0].get_params()
    dp.export(pipeline, tmp_path / "m.onnx")
    found = onnxruntime.InferenceSession(tmp_path / "m.onnx").run(None, {"X": X.to_numpy()})
    assert_allclose(found[1], expected, atol=1e-8)
    dp.export(pipeline, tmp_path / "m.h", precision="int8", sample=X.iloc[:, ::-1])


def test_the_commands_take_a_pipeline(cli, blobs):
    X, y = pd.DataFrame(blobs[0] + 50).add_prefix("c"), blobs[1]
    pipeline = make_pipeline(StandardScaler(), dp.MLPClassifier(6, max_iter=9)).fit(X, y)
    dp.save(pipeline, "model")
    X.assign(y=y).to_csv("all.csv", index=False)
    assert (
        f"{pipeline.score(X, y):.2%}" in cli("evaluate", "model", "all.csv", "--target", "y").stdout
    )
    assert (
        "same class"
        in cli(
            *["export", "model", "-o", "m.h", "--precision", "int8", "--sample", "all.csv"]
        ).stdout
    )


@pytest.mark.parametrize("step", [decomposition.PCA(), MinMaxScaler(clip=True)])
def test_any_other_step_is_refused_by_name(blobs, tmp_path, step):
    pipeline = make_pipeline(step, dp.MLPClassifier(max_iter=1)).fit(*blobs)
    for write, name in ((dp.save, "model"), (dp.export, "m.h")):
        with pytest.raises(TypeError, match=type(step).__name__):
            write(pipeline, tmp_path / name)


def test_pytorch():
    torch = pytest.importorskip("torch")
    nn, X = torch.nn, torch.randn(50, 6, generator=torch.Generator().manual_seed(0))
    for kind in [
        "ReLU",
        "Sigmoid",
        "Tanh",
        "SiLU",
        "SELU",
        "Softsign",
        "LeakyReLU",
        "GELU",
        "Hardtanh",
        "Identity",
    ]:
        inner = nn.Sequential(nn.Linear(6, 9), nn.Dropout(), getattr(nn, kind)())
        theirs = nn.Sequential(inner, nn.Linear(9, 3, bias=False), nn.Softmax(1)).eval()
        net = dp.convert(theirs)
        assert_allclose(net.predict(X.numpy()), theirs(X).detach().numpy(), atol=1e-6)
    errors = net.train(X.numpy(), np.arange(50) % 3, epochs=20).errors
    assert errors[-1] < errors[0]
    for odd in (nn.BatchNorm1d(3), nn.GELU("tanh"), nn.Softmax(0)):
        with pytest.raises(ValueError, match=type(odd).__name__):
            dp.convert(nn.Sequential(nn.Linear(6, 3), odd))
