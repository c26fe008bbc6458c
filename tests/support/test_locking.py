"""Several threads on one model. It may refuse, but never crashes, hangs or is seen torn."""

import copy
import pickle
import random
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from saved_models import KINDS

import deltaprop as dp

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")

X = np.random.default_rng(0).normal(size=(400, 24)).astype(np.float32)
LABELS = X[:, :3].argmax(axis=1)


def new(kind):
    if kind == "Network":
        return train(dp.Network([24, 96, 64, 3], "relu", "softmax"))
    options = {"effort": 0.05, "epochs": 1} if "Table" in kind else {}
    return train(getattr(dp, kind)(warm_start=True, random_state=0, **options))


def train(model):
    if isinstance(model, dp.Network):
        model.train(X, LABELS, epochs=1)
        return model
    if isinstance(model, dp.MLPClassifier):
        return model.partial_fit(X, LABELS, classes=[0, 1, 2])
    return getattr(model, "partial_fit", model.fit)(X, LABELS)


def answers(model):
    return getattr(model, "predict_proba", model.predict)(X[:5])


def unless_refused(operation, *arguments):
    try:
        return operation(*arguments)
    except RuntimeError as error:
        assert "already being trained" in str(error)
        return None


@pytest.fixture(autouse=True)
def switch_threads_often():
    usual = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    yield
    sys.setswitchinterval(usual)


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("kind", KINDS)
def test_any_interleaving_is_some_whole_number_of_trainings(kind, seed, tmp_path):
    """Training is repeatable, so every copy must equal the model after some number of calls."""
    runtime = pytest.importorskip("onnxruntime")
    model, trainings, copies, exports = new(kind), [], [], []
    held = getattr(model, "coefs_", None) if seed else None

    def save(path):
        dp.save(model, path)
        copies.append(dp.load(path))

    def export(path):
        dp.export(model, path := path.with_suffix(".onnx"))
        exports.append(path)

    def read(_):
        assert np.isfinite(answers(model)).all() and repr(model)
        assert held is None or np.isfinite(model.coefs_[0]).all()

    operations = [
        *[lambda _: trainings.append(train(model)), read] * 3,
        lambda _: copies.append(pickle.loads(pickle.dumps(model))),
        lambda _: copies.append(copy.copy(model)),
        save,
        export,
    ]

    def work(thread):
        chosen = random.Random(10 * seed + thread).choices(operations, k=20)
        for turn, operation in enumerate(chosen):
            unless_refused(operation, tmp_path / f"{thread}-{turn}")

    with ThreadPoolExecutor(3) as pool:
        list(pool.map(work, range(3), timeout=120))
    alone = new(kind)
    states = [answers(alone), *(answers(train(alone)) for _ in trainings)]
    assert trainings
    assert_array_equal(answers(model), states[-1])
    for each in copies:
        assert any(np.array_equal(answers(each), state) for state in states)
    for path in exports:
        session = runtime.InferenceSession(path)
        inputs = session.get_inputs()
        columns = [X[:5]] if len(inputs) == 1 else X[:5].T.astype(float)
        found = session.run(None, {i.name: c for i, c in zip(inputs, columns, strict=True)})[-1]
        assert any(np.allclose(found.ravel(), state.ravel(), atol=1e-4) for state in states)


@pytest.mark.parametrize("kind", KINDS[1:])
def test_predictions_during_a_refit_are_of_the_old_model_or_the_new(kind):
    options = {"effort": 0.05, "epochs": 1} if "Table" in kind else {"max_iter": 2}
    model = getattr(dp, kind)(random_state=0, **options)
    targets = LABELS, 10 + (LABELS > 0)
    expected = [model.fit(X, y).predict(X[:20]) for y in targets]
    with ThreadPoolExecutor(1) as pool:
        refits = pool.submit(lambda: [model.fit(X, y) for y in targets * 4])
        while not refits.done():
            found = model.predict(X[:20])
            assert any(np.array_equal(found, each) for each in expected)
        refits.result()


def test_only_the_training_thread_may_save_or_copy(tmp_path):
    mlp, path, seen = new("MLPRegressor"), tmp_path / "model", []

    def elsewhere(operation):
        thread = threading.Thread(target=lambda: seen.append(unless_refused(operation)))
        thread.start()
        thread.join()

    def scorer(fitting, X, y):
        dp.save(fitting, path)
        for model in (mlp, mlp.network_):
            elsewhere(lambda model=model: copy.deepcopy(model))
            elsewhere(lambda model=model: dp.export(model, tmp_path / "model.h") or True)
            elsewhere(lambda model=model: train(model) if model is mlp else model.train(X, y))
        seen.append(unless_refused(train, mlp))
        return 0

    mlp.set_params(early_stopping=True, scoring=scorer, max_iter=1).fit(X, LABELS)
    assert seen == [None] * 7
    assert_array_equal(answers(dp.load(path)), answers(mlp))
