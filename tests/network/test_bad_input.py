"""Each mistake gets an error that names it, and changes nothing."""

import numpy as np
import pytest
from scipy import sparse

import deltaprop as dp

X, LABELS = np.ones((6, 3)), np.array([0, 1, 2, 0, 1, 2])


def spoiled(array, place, value):
    array = np.array(array, type(value))
    array[place] = value
    return array


def damaged(matrix):
    matrix.indices[0] = 99
    return matrix


BAD_INPUTS = [
    (np.ones((6, 4)), r"shape \(6, 4\).* 3 inputs"),
    (np.ones(6), r"shape \(6,\)"),
    (np.ones((6, 3, 1)), r"shape \(6, 3, 1\)"),
    ([[1, 2, 3], [1, 2]], "rectangular"),
    (X.astype(str), "real numbers"),
    (X * 1j, "real numbers"),
    (spoiled(X, (4, 2), np.nan), "NaN at row 4, column 2"),
    (spoiled(X, (5, 0), -np.inf), "-inf at row 5, column 0"),
    (spoiled(X, (1, 1), 1e300), "row 1, column 1, which is too large for float32"),
    (np.ma.masked_equal(spoiled(X, (3, 1), -1), -1), "NaN at row 3, column 1"),
    (sparse.csr_array(spoiled(X, (4, 2), np.nan)), "NaN at row 4, column 2"),
    (damaged(sparse.csr_array(X)), "damaged sparse"),
    (damaged(sparse.csc_array(X)), "damaged sparse"),
    (damaged(sparse.bsr_array(X)), "damaged sparse"),
]


@pytest.mark.parametrize(
    ("options", "message"),
    [({"X": inputs}, message) for inputs, message in BAD_INPUTS]
    + [
        ({"X": X[:0], "T": LABELS[:0]}, "no rows"),
        ({"T": LABELS[:5]}, "5 rows, but there are 6"),
        ({"T": spoiled(LABELS, 4, 3)}, "label 3 at row 4"),
        ({"T": spoiled(LABELS, 2, -1)}, "label -1 at row 2"),
        ({"T": spoiled(LABELS, 2, 0.5)}, "label 0.5 at row 2"),
        ({"T": np.ones((6, 2))}, r"needs shape \(6, 3\)"),
        ({"T": np.ones((6, 3))}, "sums to 3"),
        ({"T": spoiled(np.eye(3)[LABELS], (1, 2), np.nan)}, "T has NaN at row 1, column 2"),
        ({"validation": (X[:, :2], LABELS)}, "X of validation has shape"),
        ({"validation": X}, "pair"),
        ({"sample_weight": np.ones(5)}, "6 examples"),
        ({"sample_weight": spoiled(np.ones(6), 3, -1)}, "row 3 has -1"),
        ({"sample_weight": np.zeros(6)}, "zero for every example"),
        ({"optimizer": "sgd"}, "optimizer must be"),
        ({"optimizer": dp.SGD(schedule=lambda epoch: -1)}, "schedule's factor"),
        ({"batch_size": 0}, "batch_size must be at least 1"),
        ({"epochs": 2.5}, "epochs must be a whole number"),
        ({"threads": -1}, "threads must be at least 1"),
        ({"dropout": 1}, "dropout must be at least 0 and below 1"),
        ({"dropout": [0.1, 0.1]}, "2 entries, but there are 1 hidden"),
        ({"l2": -1}, "l2"),
        ({"clip": 0}, "clip"),
        ({"target_error": np.nan}, "target_error"),
        ({"callback": 3}, "callback"),
    ],
)
def test_train(options, message):
    net = dp.Network([3, 4, 3], output="softmax")
    before = net.predict(X)
    with pytest.raises((ValueError, TypeError), match=message):
        net.train(**{"X": X, "T": LABELS} | options)
    assert np.array_equal(net.predict(X), before)


@pytest.mark.parametrize(("inputs", "message"), BAD_INPUTS)
def test_predict(inputs, message):
    net = dp.Network([3, 4, 3])
    with pytest.raises(ValueError, match=message):
        net.predict(inputs)
    assert np.isfinite(net.predict(X)).all()


def test_predict_finds_a_nan_deep_in_a_large_input():
    with pytest.raises(ValueError, match="NaN at row 99999, column 1"):
        dp.Network([3, 400, 3]).predict(spoiled(np.ones((100_000, 3)), (-1, 1), np.nan))


@pytest.mark.parametrize(
    ("output", "target"),
    [
        ("sigmoid", 2),
        ("sigmoid", -1),
        ("tanh", -1.5),
        ("relu", -0.1),
        ("gaussian", 1.1),
        ("threshold", 0.5),
        ("gelu", -0.2),
    ],
)
def test_unreachable_targets(output, target):
    with pytest.raises(ValueError, match=r"row 2, column 0, which .* can never reach"):
        dp.Network([3, 1], output=output).train(X, spoiled(np.zeros(6), 2, target))


def test_weights_that_are_not_finite():
    net = dp.Network([3, 1])
    net.weights[0][0] = np.nan
    with pytest.raises(ValueError, match="weights or biases hold NaN"):
        net.train(X, np.ones(6))


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: dp.SGD(rate=0), "rate must be positive"),
        (lambda: dp.SGD(rate=np.nan), "rate must be positive"),
        (lambda: dp.SGD(rate="0.1"), "rate must be a number"),
        (lambda: dp.SGD(momentum=1), "momentum must be at least 0 and below 1"),
        (lambda: dp.Adam(beta2=1.5), "beta2"),
        (lambda: dp.RProp(schedule=dp.InverseDecay()), "no schedule"),
        (lambda: dp.Gaussian(sigma=0), "sigma"),
        (lambda: dp.Network([3]), "from input to output"),
        (lambda: dp.Network([3, 0, 1]), "size must be at least 1"),
        (lambda: dp.Network([3, 2, 1], "sigmod"), "Unknown activation 'sigmod'.*sigmoid"),
        (lambda: dp.Network([3, 2, 1], ["relu", "relu"]), "2 entries"),
        (lambda: dp.Network([3, 2, 2], "softmax"), "output layer only"),
        (lambda: dp.Network([3, 1], output="softmax"), "always 1"),
        (lambda: dp.Network([3, 1], output="tanh", loss="cross_entropy"), "softmax.* or .*sigmoid"),
        (lambda: dp.Network([3, 1], loss="poisson"), "exponential"),
        (lambda: dp.Network([3, 1], dtype="int32"), "float32"),
        (lambda: dp.Network([3, 1], masks=[np.ones((1, 3), bool)]), r"\(3, 1\)"),
        (lambda: dp.Network([3, 1], masks=[np.full((3, 1), 0.5)]), "True and False"),
        (lambda: dp.Network([3, 1], density=0), "density"),
        (lambda: dp.Network([3, 1], output=dp.Custom(str, str)), "Numba can compile"),
        (lambda: dp.Network([10**7, 10**7, 1]), "GB of memory"),
        (lambda: dp.Network([3, 1]).explain(X, np.ones((6, 1))), "one example"),
    ],
)
def test_settings(make, message):
    with pytest.raises((ValueError, TypeError, MemoryError), match=message):
        make()


def hide_one(array):
    mask = np.zeros(np.shape(array), bool)
    mask[2] = True
    return np.ma.array(array, mask=mask)


@pytest.mark.parametrize("form", [hide_one, lambda array: list(hide_one(array[:, np.newaxis]))])
@pytest.mark.parametrize("which", ["y", "sample_weight"])
@pytest.mark.parametrize("kind", ["Network", "MLPClassifier", "MLPRegressor"])
def test_what_is_masked_is_missing(blobs, kind, which, form):
    X, y = blobs
    given = {"y": y, "sample_weight": np.ones(len(y))}
    if kind == "Network":
        net = dp.Network([8, 3], output="softmax")
        methods, predict = [net.train, net.error], net.predict
    else:
        mlp = getattr(dp, kind)()
        mlp.partial_fit(X, y, **{"classes": [0, 1, 2]} if "Class" in kind else {})
        methods, predict = [mlp.fit, mlp.partial_fit, mlp.score], mlp.predict
    given[which] = form(given[which])
    for method in methods:
        with pytest.raises(ValueError, match=r"row 2|shape"):
            method(X, given["y"], sample_weight=given["sample_weight"])
    if kind == "MLPRegressor":
        with pytest.raises(ValueError, match="row 2"):
            type(mlp)().partial_fit(X, X).partial_fit(X, list(hide_one(X)))
    for rows in (hide_one(X), list(hide_one(X)), [X[0], *hide_one(X)[1:]]):
        with pytest.raises(ValueError, match="row 2"):
            predict(rows)
    assert (predict(np.ma.array(X)) == predict(X)).all()
