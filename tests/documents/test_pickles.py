"""Pickles: the first release's, and today's."""

import io
import json
import math
import pickle

import joblib
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from saved_models import FOLDER, KINDS, LABELS, X, answers, make, train_on
from scipy import sparse

import deltaprop as dp

RELEASED = FOLDER / "version-1"
EXPECTED = json.loads((RELEASED / "pickled-answers.json").read_text())

pytestmark = pytest.mark.filterwarnings(
    "ignore::sklearn.exceptions.InconsistentVersionWarning",
    "ignore::sklearn.exceptions.ConvergenceWarning",
)


def through(model):
    return pickle.loads(pickle.dumps(model))


def our_names_in(model):
    names = set()

    class Listing(pickle.Unpickler):
        def find_class(self, module, name):
            names.add(f"{module}.{name}")
            return super().find_class(module, name)

    Listing(io.BytesIO(pickle.dumps(model))).load()
    return {name for name in names if name.startswith("deltaprop")}


@pytest.mark.parametrize("name", [name for name in EXPECTED if "," not in name])
def test_the_first_releases_pickles_open(name):
    model = joblib.load(RELEASED / f"{name}.joblib")
    assert_allclose(answers(model), EXPECTED[name], rtol=1e-5)
    assert_allclose(answers(through(model)), EXPECTED[name], rtol=1e-5)


@pytest.mark.parametrize("kind", KINDS)
def test_they_hold_what_their_model_files_hold(kind, tmp_path):
    pickled = joblib.load(RELEASED / f"{kind}.joblib")
    dp.save(pickled, tmp_path / "pickled")
    dp.save(dp.load(RELEASED / f"{kind}.safetensors"), tmp_path / "saved")
    again = [train_on(dp.load(tmp_path / name)) for name in ("pickled", "saved")]
    assert repr(again[0]) == repr(again[1])
    assert_allclose(answers(again[0]), answers(again[1]), rtol=1e-4)
    if expected := EXPECTED.get(f"{kind}, trained on"):
        assert_allclose(answers(train_on(pickled)), expected, rtol=1e-5)


def test_its_histories_and_unfitted_estimators_open():
    others = joblib.load(RELEASED / "others.joblib")
    assert isinstance(others["history"], dp.History) and len(others["history"].errors) == 2
    assert others["unfitted"].get_params() == dp.TableRegressor(0.5, activation="relu").get_params()


@pytest.mark.parametrize("kind", KINDS)
def test_a_pickle_names_only_the_loader_and_keeps_everything(kind):
    model = make(kind)
    model.note = {"owner": "me"}
    twin = through(model)
    assert our_names_in(model) == {"deltaprop.documents.pickles.new_model"}
    assert twin.note == model.note and repr(twin) == repr(model)
    assert_array_equal(answers(train_on(twin)), answers(train_on(model)))


@pytest.mark.parametrize("kind", KINDS[1:])
def test_an_unfitted_estimator(kind):
    estimator = getattr(dp, kind)(activation=dp.Gaussian(1, 2), hidden_layer_sizes=range(3, 5))
    assert our_names_in(estimator) == {"deltaprop.documents.pickles.new_model"}
    assert through(estimator).get_params() == estimator.get_params()


def wave(z):
    return math.sin(z)


def scorer(mlp, X, y):
    return mlp.score(X, y)


class ScheduleThatKnowsItsNetwork:
    def __init__(self, net):
        self.net = net

    def __call__(self, epoch):
        return 1 / (1 + epoch)


class Subclass(dp.MLPClassifier):
    def __init__(self, width=3):
        super().__init__(width, max_iter=2, random_state=0)
        self.width = width


def test_a_users_own_code_is_pickled_with_the_model():
    net = dp.Network([3, 4, 3], dp.Custom(wave, np.cos), "linear")
    optimizer = dp.SGD(0.01, schedule=ScheduleThatKnowsItsNetwork(net))
    net.train(X, X, optimizer, epochs=2)
    twin, its_optimizer = through((net, optimizer))
    assert its_optimizer.schedule.net is twin
    assert twin.train(X, X, its_optimizer, epochs=2) == net.train(X, X, optimizer, epochs=2)
    mlp = dp.MLPRegressor(scoring=scorer, early_stopping=True, max_iter=2).fit(X, X[:, 0])
    assert through(mlp).fit(X, X[:, 0]).scoring is scorer
    twin = through(own := Subclass(5).fit(X, LABELS))
    assert type(twin) is Subclass and twin.width == 5
    assert_array_equal(answers(twin), answers(own))


def test_a_model_that_could_not_be_saved_is_pickled_as_it_is():
    net = dp.Network([1, 1])
    net.weights[0][:] = np.nan
    assert np.isnan(through(net).weights[0]).all()
    mlp = dp.MLPRegressor()
    mlp.coefs_ = [np.ones((3, 1))]
    mlp = through(mlp)
    mlp.intercepts_, mlp.out_activation_ = [np.ones(1)], "identity"
    assert_allclose(mlp.predict(X), X.sum(axis=1) + 1)


def test_sparse_labels_stay_sparse():
    mlp = dp.MLPClassifier(3, max_iter=1).fit(X, sparse.csr_array(X > 0))
    assert sparse.issparse(mlp.predict(X)) and sparse.issparse(through(mlp).predict(X))
