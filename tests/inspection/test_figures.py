"""Steps in words, the gradient check, the figures, and the verdict."""

import math
import re
from xml.etree import ElementTree

import numpy as np
import pytest
from conftest import make_customers
from sklearn.metrics import confusion_matrix

import deltaprop as dp
from deltaprop import figures
from deltaprop.inspection.diagnosis import diagnose
from deltaprop.inspection.evaluation import Evaluation


@pytest.mark.parametrize(
    "options", [{}, {"output": "softmax", "activation": "tanh", "density": 0.7}]
)
def test_the_printed_arithmetic_adds_up(options):
    text = str(dp.Network([2, 3, 3, 2], **options).explain([0.3, -1], [0, 1]))
    sums = re.findall(r"= ([-−+·().\d e]*·[-−+·().\d e]*) = ([−.\de-]+)", text)
    assert len(sums) > 30
    for formula, result in sums:
        worked, shown = (
            eval(part.replace("−", "-").replace("·", "*")) for part in (formula, result)
        )
        assert worked == pytest.approx(shown, rel=5e-3, abs=5e-4)


@pytest.mark.parametrize(
    ("loss", "working"),
    [("cross_entropy", "(1 − t)·log(1 − y)"), (dp.Huber(), "Huber(width=1.0) for targets 1")],
)
def test_other_losses_are_printed_too(loss, working):
    step = dp.Network([2, 1], loss=loss).explain([0.3, -1], [1])
    (line,) = [line for line in str(step).splitlines() if line.startswith("  E = ")]
    assert working in line
    assert float(line.split()[-1]) == pytest.approx(step.error, rel=1e-3)


def test_the_printed_changes_are_those_that_training_makes():
    net = dp.Network([2, 2, 1])
    step = net.explain([1, 0.5], [1], rate=0.5)
    net.train([[1, 0.5]], [1], dp.SGD(0.5), epochs=1)
    shown = re.search(r"i2 → h1: .* becomes (\S+)", str(step))[1]
    assert float(shown.replace("−", "-")) == pytest.approx(net.weights[0][1, 0], rel=1e-3)


def test_a_large_step_is_summed_up_and_both_show_in_a_notebook():
    net = dp.Network([784, 800, 10], "relu", "softmax")
    step = net.explain(np.linspace(0, 1, 784), 3)
    assert len(str(step).splitlines()) < 25
    assert f"Hidden: h{np.abs(step.deltas[0]).argmax() + 1} (" in str(step)
    for shown in (net, step):
        assert (
            len(ElementTree.fromstring(f"<p>{shown._repr_html_()}</p>").findall(".//path"))
            == 14 * 24
        )


def test_check_gradients(blobs, xor):
    right, wrong = (
        dp.Custom(lambda z: math.sin(z), f) for f in (lambda z: math.cos(z), lambda z: 1.0)
    )
    assert dp.check_gradients(dp.Network([8, 5, 3], right, "softmax", density=0.8), *blobs)
    assert dp.check_gradients(dp.Network([2, 4, 1], "relu"), *xor)  # which sits on a kink
    check = dp.check_gradients(dp.Network([8, 5, 5, 3], [right, wrong], "softmax"), *blobs)
    assert not check
    assert re.search(r"does not agree.* (weights|biases)\[1\]", str(check))


def test_the_network_shows_only_its_connections():
    net = dp.Network([2, 2, 1], masks=[np.eye(2) > 0, None])
    net.weights[1][:] = [[-1], [2]]
    step = net.explain([1, 1], [0])
    *lines, hovers, units = figures.network(net, step, "delta").data
    assert sum(len(line.x) for line in lines) == 3 * 4
    assert "h1 → o1: -1" in hovers.hovertext
    assert np.sign(units.marker.color[2:]).tolist() == np.sign(np.concatenate(step.deltas)).tolist()


def test_the_path_on_the_error_surface_is_that_of_training():
    X, T, optimizer = [[-1], [0.5], [2]], [0.2, 0.4, 0.9], dp.SGD(1, momentum=0.8)
    net = dp.Network([1, 1], dtype="float64")
    surface, _, _, path = figures.error_surface(
        net, X, T, (0, 0, 0), (0, None, 0), optimizer, 20
    ).data
    net.train(X, T, optimizer, "full", epochs=20)
    assert (path.x[-1], path.y[-1]) == pytest.approx((net.weights[0].item(), net.biases[0].item()))
    net.weights[0][:], net.biases[0][:] = surface.x[3], surface.y[7]
    assert surface.z[7][3] == pytest.approx(net.error(X, T))


def test_the_best_epoch_is_marked(blobs):
    (X, y), net = blobs, dp.Network([8, 64, 3], "relu", "softmax")
    history = net.train(X[:40], y[:40], dp.Adam(0.02), validation=(X[40:], y[40:]))
    assert figures.learning_curves(history).layout.shapes[0].x0 == history.best_epoch + 1


def test_an_mlp_has_learning_curves_too(blobs):
    mlp = dp.MLPClassifier(early_stopping=True, random_state=0).fit(*blobs)
    figure = figures.learning_curves(mlp)
    assert list(figure.data[0].y) == mlp.loss_curve_
    assert figure.layout.shapes[0].x0 == np.argmax(mlp.validation_scores_) + 1


def test_dead_and_saturated_units_are_counted(blobs):
    net = dp.Network([8, 4, 4, 3], ["relu", "tanh"], "softmax")
    net.biases[0][0], net.biases[1][:2] = -100, 50
    _, dead, saturated = figures.layer_health(net, *blobs).data
    assert (dead.y, saturated.y) == ((0.25, 0), (0, 0.5))


def test_the_figures_of_quality(table_models):
    (classifier, regressor), new = table_models, make_customers(seed=1)
    counts = figures.confusion(classifier, new, new.plan).data[0].text
    assert (
        np.array(counts, int).tolist()
        == confusion_matrix(new.plan, classifier.predict(new)).tolist()
    )
    dots = figures.calibration(classifier, new, new.plan).data[1]
    assert dots.y[0] < 0.1 < 0.9 < dots.y[-1]
    assert sorted(figures.residuals(regressor, new, new.bill).data[0].y) == sorted(new.bill)
    ranked = figures.importance(regressor, new, new.bill).layout.yaxis.ticktext
    assert ranked == ("income", "city", "joined", "age", "member")


@pytest.mark.filterwarnings("ignore")
def test_each_output_counts_alike_in_the_score(blobs):
    X, Y = blobs[0], blobs[0][:, :3] * [1, 100, 0.01]
    mlp = dp.MLPRegressor(max_iter=20, random_state=0).fit(X, Y)
    assert Evaluation.of(mlp, X, Y).score.gain == pytest.approx(mlp.score(X, Y))


def test_good_probabilities_of_a_rare_class_beat_the_baseline():
    X = np.random.default_rng(0).normal(size=(8000, 2))
    y = np.random.default_rng(1).random(8000) < 1 / (1 + np.exp(4 - X[:, 0]))
    model = dp.TableClassifier(0.1, random_state=0).fit(X[:4000], y[:4000])
    assert not list(diagnose(Evaluation.of(model, X[4000:], y[4000:])))


@pytest.mark.parametrize(
    ("columns", "options", "findings"),
    [
        (["joined", "city", "income", "age"], {}, []),
        (["city", "income", "bill"], {}, ["A column gives the target away"]),
        (["member"], {}, ["No better than the baseline"]),
        (["joined", "income"], {"optimizer": "adam", "epochs": 300}, ["Overfitting"]),
    ],
)
def test_diagnoses(customers, columns, options, findings):
    model, new = dp.TableClassifier(0.1, random_state=0, **options), make_customers(seed=1)
    model.fit(customers[columns], customers.plan)
    assert [finding.title for finding in diagnose(Evaluation.of(model, new, new.plan))] == findings
