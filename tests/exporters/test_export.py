"""The exports, run for real: in ONNX Runtime, and through a C compiler."""

import copy
import ctypes
import shutil
import subprocess

import numpy as np
import onnx
import onnxruntime
import pandas as pd
import pytest
from conftest import make_customers
from hypothesis import given, settings
from hypothesis import strategies as st

import deltaprop as dp
from deltaprop.rules import activations

STRICT = ["-Wall", "-Wextra", "-pedantic", "-Werror"]
HIDDEN = [rule() for rule in activations.NAMES.values() if rule is not dp.Softmax]
HIDDEN += [dp.Linear(-0.5), dp.Threshold(0.2), dp.Sigmoid(2), dp.Gaussian(-0.3, 1.5)]

pytestmark = pytest.mark.skipif(not shutil.which("g++"), reason="needs gcc and g++")


def run_onnx(model, folder, inputs):
    dp.export(model, folder / "m.onnx")
    onnx.checker.check_model(folder / "m.onnx", full_check=True)
    session = onnxruntime.InferenceSession(folder / "m.onnx")
    return session.run(None, {each.name: inputs[each.name] for each in session.get_inputs()})


def run_c(model, folder, rows, outputs, **options):
    """Each row is a tuple of the arrays that the header takes. Gives the labels, if any."""
    dp.export(model, folder / "m.h", prefix="net", **options)
    call = f"net_predict({', '.join('ab'[: len(rows[0])])}, out)"
    body = f"return net_label({call});" if hasattr(model, "classes_") else f'{call}; return "";'
    parameters = ", ".join(f"void *{name}" for name in [*"ab"[: len(rows[0])], "out"])
    (folder / "m.c").write_text(f'#include "m.h"\nconst char *run({parameters}) {{ {body} }}\n')
    library = folder / f"{len(list(folder.iterdir()))}.so"  # a name is loaded only once
    subprocess.run(["g++", *STRICT, "-fsyntax-only", "-xc++", folder / "m.h"], check=True)
    command = ["gcc", "-std=c99", *STRICT, "-shared", "-fPIC", "-o", library, folder / "m.c", "-lm"]
    subprocess.run(command, check=True)
    run = ctypes.CDLL(library).run
    run.restype = ctypes.c_char_p
    pointers = [
        [getattr(part, "ctypes", part) for part in (*row, out)]
        for row, out in zip(rows, outputs, strict=True)
    ]
    return [run(*each).decode() for each in pointers]


def assert_close(ours, theirs):
    np.testing.assert_allclose(np.reshape(ours, theirs.shape), theirs, rtol=1e-5, atol=1e-5)


@pytest.mark.parametrize("activation", HIDDEN, ids=str)
@settings(max_examples=3)
@given(
    sizes=st.lists(st.integers(2, 20), min_size=3, max_size=4),
    dtype=st.sampled_from(["float32", "float64"]),
    density=st.sampled_from([0.4, 1]),
    output=st.sampled_from(["softmax", "sigmoid", "linear"]),
)
def test_a_network(tmp_path, activation, sizes, dtype, density, output):
    net = dp.Network(sizes, activation, output, dtype=dtype, density=density)
    random = np.random.default_rng(0)
    net.biases = [random.normal(0, 0.3, size) for size in sizes[1:]]
    X = random.normal(size=(20, sizes[0])).astype(dtype)
    assert_close(run_onnx(net, tmp_path, {"X": X}), expected := net.predict(X))
    run_c(net, tmp_path, list(zip(X)), outputs := np.zeros_like(expected))
    assert_close(outputs, expected)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("labels", [["no", "yes"], [3, 5, 9], None])
def test_an_mlp(tmp_path, blobs, labels):
    X, y = blobs
    mlp = dp.MLPClassifier(7, max_iter=5) if labels else dp.MLPRegressor("poisson", 7, max_iter=5)
    mlp.fit(X, np.take(labels, y, mode="wrap") if labels else y)
    expected = mlp.predict_proba(X) if labels else mlp.predict(X)[:, np.newaxis]
    found = run_onnx(mlp, tmp_path, {"X": X})
    names = run_c(mlp, tmp_path, list(zip(X)), outputs := np.zeros_like(expected))
    assert_close(found[-1], expected)
    assert_close(outputs, expected)
    if labels:
        assert (found[0] == mlp.predict(X)).all()
        assert names == mlp.predict(X).astype(str).tolist()


def assert_table_model_exports(model, frame, folder):
    inputs = {}
    for name in model._model.encoder.used():
        kind, cells = model.columns_[name].kind, frame[name]
        if kind == "date":
            cells = (cells - pd.Timestamp(0)).dt.total_seconds()
        inputs[name] = (
            cells.fillna("").astype(str).to_numpy(object)
            if kind == "category"
            else cells.to_numpy(float)
        )
    numbers, texts = (
        [v for v in inputs.values() if (v.dtype == object) is text] for text in (False, True)
    )
    rows = [
        (
            np.array([v[n] for v in numbers]),
            (ctypes.c_char_p * len(texts))(*(v[n].encode() or None for v in texts)),
        )
        for n in range(len(frame))
    ]
    expected = getattr(model, "predict_proba", model.predict)(frame).reshape(len(frame), -1)
    found = run_onnx(model, folder, inputs)
    names = run_c(model, folder, rows, outputs := np.zeros_like(expected))
    assert_close(found[-1], expected)
    assert_close(outputs, expected)
    if hasattr(model, "classes_"):
        assert found[0].tolist() == names == model.predict(frame).tolist()


@pytest.mark.parametrize("which", [0, 1])
def test_a_table_model(tmp_path, table_models, which):
    frame = make_customers(200, seed=1)
    frame.loc[:5, "city"] = ["Atlantis", None, "OSLO", "zürich", "", "n/a"]
    frame.loc[6:8, "income"] = [1e300, -1e9, np.nan]
    frame.loc[9:11, "joined"] = pd.to_datetime(["1950-02-28 13:00", None, "2100-03-01 00:00"])
    assert_table_model_exports(table_models[which], frame, tmp_path)


def test_a_threshold(tmp_path, table_models, customers):
    for threshold in (0.05, {"large": 0.05}):
        model = copy.deepcopy(table_models[0]).set_params(threshold=threshold)
        assert (model.predict(customers) != table_models[0].predict(customers)).any()
        assert_table_model_exports(model, customers, tmp_path)


def test_every_promised_spelling_of_a_category(tmp_path):
    seen = [" iPhone", "McDonald's  farm ", "Inc.", "Straße", "ΟΔΟΣ", "AA", "Aa", "aa", "007", ""]
    frame = pd.DataFrame({"name": [*seen * 20, "INC"]})
    model = dp.TableRegressor(0.01, epochs=30, random_state=0).fit(frame, frame.index % len(seen))
    changes = str, str.lower, str.upper, str.title
    given = [change(text.strip()) for text in [*seen, "INC"] for change in changes]
    assert_table_model_exports(model, pd.DataFrame({"name": given}), tmp_path)


def test_a_log_link(tmp_path, customers):
    X, y = customers[["income", "city"]], np.exp(customers.bill / 10)
    model = dp.TableRegressor(0.01, epochs=5, loss="tweedie", random_state=0).fit(X, y)
    assert_table_model_exports(model, X[:20], tmp_path)


texts = st.lists(
    st.sampled_from(["*/", "/*", '"', "\\", "??/", "\n", "é", "@", "$", "%s", "x"]), min_size=1
)


@settings(max_examples=6)
@given(texts.map("".join), st.sampled_from(["numbers", "categories"]))
def test_names_and_labels_cannot_break_out(tmp_path, text, only):
    words = [f"a{text}{n % 3}" for n in range(30)]
    cells = words if only == "categories" else np.arange(30) % 3
    frame = pd.DataFrame({text: cells, "label": cells})
    assert_table_model_exports(
        dp.TableClassifier(0.01, epochs=5).fit(frame, words), frame, tmp_path
    )


def test_a_sparse_network_stores_only_its_connections(tmp_path):
    for density in (1, 0.05):
        dp.export(dp.Network([200, 100, 2], density=density), tmp_path / f"{density}.h")
    assert (tmp_path / "0.05.h").stat().st_size < (tmp_path / "1.h").stat().st_size / 10


def test_what_cannot_be_exported_is_refused_before_anything_is_written(tmp_path):
    own = dp.Network([2, 2, 1], dp.Custom(lambda z: z, lambda z: 1.0))
    for model, name, prefix, message in [
        (own, "m.h", None, "your own"),
        (own, "m.onnx", None, "your own"),
        (dp.Network([2, 1]), "m.txt", None, ".onnx, .h or .net"),
        (dp.Network([2, 1]), "m.h", "x; y", "A prefix is"),
        (dp.TableRegressor(), "m.h", None, "not fitted"),
    ]:
        with pytest.raises(ValueError, match=message):
            dp.export(model, tmp_path / name, prefix)
    assert not list(tmp_path.iterdir())
