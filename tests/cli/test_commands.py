"""The commands, as a user runs them."""

import io
import json
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from conftest import make_customers

import deltaprop as dp
from deltaprop.io.models import checkpoint
from deltaprop.tabular import survey
from deltaprop.tabular.ensemble.run import Run

TRAIN = ("train", "customers.csv", "--target", "plan", "-o", "model", "--effort", 0.1)
TRAIN += ("--split", "random")


@pytest.fixture(autouse=True)
def files(cli, customers):
    customers.drop(columns="bill").to_csv("customers.csv", index=False)


def table(result):
    return pd.read_csv(io.StringIO(result.stdout), keep_default_na=False)


def test_train_evaluate_predict(cli, customers):
    trained = cli(*TRAIN)
    assert re.search(r"customer +ignored +an identifier", trained.stderr)
    assert "Classifying into 2 classes" in trained.stderr
    score = re.match(r"Accuracy (\S+)% on 120 rows held out .* has (\S+)%\. AUC", trained.stdout)
    assert float(score[1]) > 88 > float(score[2])
    assert sorted(path.name for path in Path().iterdir()) == ["customers.csv", "model"]

    stdin = Path("customers.csv").read_bytes()
    found = table(cli("predict", "model", "-", "--keep", "CUSTOMER,plan", stdin=stdin))
    assert list(found) == [
        "customer",
        "plan",
        "prediction",
        "probability_large",
        "probability_small",
    ]
    assert (found.customer == customers.customer).all()
    np.testing.assert_allclose(found.iloc[:, 3:], dp.load("model").predict_proba(customers), 1e-6)
    figures = json.loads(cli("evaluate", "model", "customers.csv", "--json").stdout)
    assert (figures["rows"], figures["accuracy"]) == (
        600,
        pytest.approx(np.mean(found.prediction == found.plan)),
    )


def test_a_report_on_the_rows_held_out(cli):
    accuracy = re.match(r"Accuracy \S+", cli(*TRAIN, "--report", "page.html").stdout)[0]
    assert f"{accuracy} on 120 rows of customers.csv" in Path("page.html").read_text("utf-8")


def test_a_row_without_a_target_is_explained(cli, table_models, customers):
    dp.save(table_models[0], "model")
    customers.drop(columns="plan").to_csv("new.csv", index=False)
    output = cli("explain", "model", "new.csv", "--row", 600).stdout
    assert f"answers '{table_models[0].predict(customers)[-1]}'" in output
    assert "its own stands in" in output
    cli("explain", "model", "new.csv", "--row", 601, fails="the file has 600")


def test_regression_figures(cli, table_models, customers):
    dp.save(table_models[1], "model")
    customers.assign(bill=customers.bill.mask(customers.index < 10)).to_parquet("bills")
    result, known = cli("evaluate", "model", "bills", "--json"), customers[10:]
    figures, misses = json.loads(result.stdout), table_models[1].predict(known) - known.bill
    assert "Left out 10 row" in result.stderr
    assert figures["rmse"] == pytest.approx(np.sqrt(np.mean(misses**2)))
    assert figures["r2"] == pytest.approx(table_models[1].score(known, known.bill))


def test_held_out_rows_play_no_part(cli):
    random = np.random.default_rng(0)
    pd.DataFrame(random.normal(size=(300, 21))).add_prefix("x").to_csv("noise.csv", index=False)
    output = cli("train", "noise.csv", "-t", "x0", "-o", "model", "--optimizer", "adam").stdout
    assert float(re.search(r"R² (\S+)\)", output)[1]) < 0.1
    assert json.loads(cli("evaluate", "model", "noise.csv", "--json").stdout)["r2"] > 0.5


def test_the_textbook_algorithm_on_a_file_without_a_header(cli):
    Path("xor.csv").write_text("0,0,0\n1,0,1\n1,1,0\n0,1,1\n")
    options = "--layers 4 --activation sigmoid --rate 0.5 --momentum 0.9 --target-error 0.001"
    result = cli("train", "xor.csv", "-t", "column 1", "-o", "model", *options.split())
    assert "target error was reached" in result.stderr
    assert dp.load("model").networks_[0].sizes == (2, 4, 2)
    assert table(cli("predict", "model", "xor.csv")).prediction.tolist() == [0, 1, 1, 0]
    assert table(cli("predict", "model", "-", stdin="0,1\n1,1\n")).prediction.tolist() == [1, 0]
    assert "Δw = 0.5·" in cli("explain", "model", "xor.csv", "--row", 2).stdout


def test_a_network_saved_from_python(cli, xor):
    dp.save(net := dp.Network([2, 3, 1]), "model")
    np.savetxt("xor.csv", np.hstack(xor), delimiter=",", header="a,b,t", comments="")
    np.testing.assert_allclose(table(cli("predict", "model", "xor.csv")), net.predict(xor[0]), 1e-6)
    assert str(net.explain([0, 1], [1])) in cli("explain", "model", "xor.csv", "--row", 2).stdout


def test_a_model_from_a_file_without_a_header_expects_none(cli):
    Path("words.csv").write_text("a,u,1\nb,v,0\nc,v,-\nc,u,1\n" * 3)
    cli("train", "words.csv", "-t", "column 3", "-o", "model", "--effort", 0.1)
    assert dp.load("model").classes_.tolist() == ["0", "1"]
    assert table(cli("predict", "model", "-", stdin="a,u\nb,v\nc,v\n")).prediction[:2].tolist() == [
        1,
        0,
    ]
    assert len(table(cli("predict", "model", "-", stdin="a,u\nb,v\nc,v\n"))) == 3


def test_spellings_of_a_label_are_one_class(cli, customers):
    customers.loc[:3, "plan"] = [" LARGE", "Small ", "?", "NA"]
    customers.to_csv("customers.csv", index=False)
    cli(*TRAIN, "--missing", "..", fails="'NA' could be a class or mean that there is none")
    assert "Left out 2 row" in cli(*TRAIN, "--missing", "NA").stderr
    assert dp.load("model").classes_.tolist() == ["large", "small"]
    assert "Left out 1 row" in cli(*TRAIN, "--missing", "").stderr
    assert dp.load("model").classes_.tolist() == ["NA", "large", "small"]


def test_a_file_of_only_the_target(cli, customers):
    customers.plan.to_csv("customers.csv", index=False)
    cli(*TRAIN, "--header", 1, fails="no column to learn from")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--target", "paln"], "Did you mean 'plan'?"),
        (["-o", "customers.csv"], "is an input"),
        (["-o", "nowhere/model"], "Cannot write"),
        (["-o", "."], "is a folder"),
        (["--report", "model"], "files of their own"),
        (["--as", "city=number"], "Column 'city', line"),
        (["--as", "city=word"], "not 'word'"),
        (["--task", "regression"], "Column 'plan', line"),
        (["--activation", "rleu"], "Unknown activation"),
        (["--split", "later"], "--split takes"),
        (["--split", "time:city"], "no dates or numbers to split by"),
        (["--skip", "last"], "--skip takes"),
        (["--loss", "huber"], "only for a target that is a number"),
        (["-t", "income", "--loss", "poisson"], "targets of at least 0, but that of line"),
        (["-t", "income", "--loss", "quantile:2"], "q must be above 0"),
        (["--layers", "many"], "--layers takes"),
        (["--encoding", "klingon"], "no encoding"),
        (["-t", "income", "--optimizer", "sgd", "--rate", 1000], "diverged"),
    ],
)
def test_a_mistake_gets_a_message_and_loses_nothing(cli, arguments, message):
    before = Path("customers.csv").read_bytes()
    cli(*TRAIN, *arguments, fails=message)
    assert [path.read_bytes() for path in Path().iterdir()] == [before]


def test_a_failed_prediction_leaves_the_earlier_output(cli, table_models, customers):
    dp.save(table_models[0], "model")
    cli("predict", "model", "customers.csv", "-o", "out.parquet")
    customers.drop(columns="age").to_csv("less.csv")
    cli("predict", "model", "less.csv", "-o", "out.parquet", fails="no column 'age'")
    cli("predict", "model", "absent.csv", fails="No such file or directory: absent.csv")
    cli("predict", "customers.csv", "customers.csv", fails="not a model file")
    assert (pd.read_parquet("out.parquet").prediction == table_models[0].predict(customers)).all()


def test_users_text_stays_text(cli):
    notes = ["=1+1", "@SUM(A1)", "-2+3", "+x", "\t=x", "-5", "-1,5", "-1e-3", 'a"b\nc', "plain"]
    frame = pd.DataFrame({"=note": notes * 4, "[red]\x1b[2J": [0, 1] * 20, "y": ["=a", "-1"] * 20})
    frame.to_csv("odd.csv", index=False)
    assert (
        r"[red]\x1b[2J" in cli("train", "odd.csv", "-t", "y", "-o", "model", "--effort", 0.1).stderr
    )
    found = table(cli("predict", "model", "odd.csv", "--keep", "=note"))
    assert found["'=note"][:10].tolist() == ["'" + note for note in notes[:5]] + notes[5:]
    assert set(found.prediction) == {"'=a", "-1"}


@pytest.fixture
def little_memory(monkeypatch):
    """Any file is too large to hold."""
    monkeypatch.setattr(survey, "MOST_BYTES", 0)
    monkeypatch.setattr(survey, "SAMPLED_CELLS", 0)
    monkeypatch.setattr(survey, "FEWEST_SAMPLED", 300)


@pytest.mark.parametrize("streaming", [False, True])
def test_resuming_ends_with_the_unbroken_runs_model(cli, monkeypatch, request, streaming):
    if streaming:
        request.getfixturevalue("little_memory")
    cli(*TRAIN, "-o", "unbroken")
    advance = Run.advance

    def interrupted(run):
        advance(run)
        if run.turns == last:
            raise KeyboardInterrupt

    with monkeypatch.context() as patches:
        patches.setattr(Run, "advance", interrupted)
        patches.setattr(checkpoint, "SHORTEST_WAIT", 0)
        patches.setattr(checkpoint, "SPACING", 0)
        for last in (5, 3):  # noqa: B007 (a start afresh must not undo the longer run)
            cli(*TRAIN, fails="--resume")
    with monkeypatch.context() as patches:  # nor may a shorter run of another kind
        patches.setattr(checkpoint.Checkpoint, "_seconds", lambda _: 0.0)
        assert "Starting afresh" in cli(*TRAIN, "--epochs", 1).stderr
    cli(*TRAIN, "--resume", "--seed", 1, fails="other data or options")
    cli(*TRAIN, "--resume", "--epochs", 9, fails="other data or options")
    assert "Resuming after epoch 4" in cli(*TRAIN, "--resume").stderr
    assert Path("model").read_bytes() == Path("unbroken").read_bytes()
    assert not Path("model.checkpoint").exists()


def test_parts_sorted_by_class_are_streamed_and_mixed(cli, little_memory, monkeypatch):
    monkeypatch.setattr("deltaprop.tabular.ensemble.spill.PART_ROWS", 500)
    frame = make_customers(6000).drop(columns="bill").sort_values("plan")
    frame.iloc[-1, -1] = "unique"
    for number in range(6):
        frame[1000 * number :][:1000].iloc[:, :: (-1) ** number].to_parquet(f"part{number}.parquet")
    result = cli("train", "part*.parquet", *TRAIN[2:])
    model, new = dp.load("model"), make_customers(seed=1)
    assert "6,000 rows" in result.stderr
    assert model.classes_.tolist() == ["large", "small", "unique"]
    assert model.score(new, new.plan) > 0.95
    frame.drop(columns="age").to_parquet("part9.parquet")
    cli("train", "part*.parquet", *TRAIN[2:], fails="part9.parquet differ from the first part's")


def test_nothing_is_constant_or_limited_on_the_word_of_a_sample(cli, little_memory):
    x = np.random.default_rng(0).lognormal(0, 1.5, size=20_000)
    frame = pd.DataFrame({"x": x, "flag": 0, "note": None, "y": x})
    frame.loc[[7, 12_000], ["flag", "note", "y"]] = [1, "refund", -1]
    frame.to_csv("rare.csv", index=False)
    cli("train", "rare.csv", "-t", "y", *TRAIN[4:], "--holdout", 0, "--epochs", 2)
    model = dp.load("model")
    assert [column.kind for column in model.columns_.values()] == ["number", "number", "category"]
    assert model.loss_ == dp.SquaredError()
    assert model.predict(frame).sum() == pytest.approx(frame.y.sum(), rel=1e-3)


def score_of(result):
    return float(re.search(r"(?:Accuracy|R²) (-?[\d.]+)", result.stdout)[1])


@pytest.mark.parametrize("streaming", [False, True])
@pytest.mark.parametrize("split", ["random", "group:patient"])
def test_coin_tosses_are_not_scored_as_learned(cli, request, streaming, split):
    """Each row comes six times: exactly, or with noise under one patient's name."""
    if streaming:
        request.getfixturevalue("little_memory")
    random = np.random.default_rng(0)
    frame = pd.DataFrame(random.normal(size=(300, 8))).add_prefix("x")
    frame = pd.concat([frame.assign(y=random.choice(["p", "q"], 300))] * 6)
    if split != "random":
        frame = frame.assign(patient=frame.index, x0=frame.x0 + random.normal(0, 0.01, 1800))
    frame.assign(id=random.permutation(1800)).to_csv("tosses.csv", index=False)
    result = cli("train", "tosses.csv", "-t", "y", "-o", "model", "--effort", 0.2, "--split", split)
    assert ("at random" if split == "random" else "whole groups of 'patient'") in result.stdout
    assert score_of(result) < 66
    assert min(dp.load("model").curves_.validation_errors) > 0.35


@pytest.mark.parametrize("streaming", [False, True])
def test_a_forecast_is_scored_on_the_latest_rows_and_then_learns_them(cli, request, streaming):
    if streaming:
        request.getfixturevalue("little_memory")
    random, days = np.random.default_rng(0), pd.date_range("2020-01-01", periods=1000)
    frame = pd.DataFrame(
        {"born": random.permutation(days) - np.timedelta64(9999, "D"), "day": days}
    )
    frame = frame.assign(price=random.normal(size=1000) + 20 * (days > days[850]))
    frame.sample(frac=1, random_state=0).to_csv("prices.csv", index=False)
    train = "train", "prices.csv", "-t", "price", "-o", "model", "--effort", 0.2
    result = cli(*train)
    assert "the latest by 'day'" in result.stdout and score_of(result) < 0
    assert dp.load("model").predict(frame[-30:]).mean() == pytest.approx(20, abs=3)
    assert score_of(cli(*train, "--split", "random")) > 0.8
    assert not list(Path().glob("*.checkpoint"))


def test_a_table_model_needs_no_scikit_learn():
    commands = [TRAIN, ("report", "model", "customers.csv", "-o", "page.html")]
    commands += [("predict", "model", "customers.csv"), ("export", "model", "-o", "model.h")]
    code = f"""
import sys, deltaprop.cli
for command in {commands}:
    assert not deltaprop.cli.app(list(map(str, command)), standalone_mode=False)
assert "sklearn" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", code], check=True, capture_output=True)


def test_help_imports_nothing_slow():
    code = "import sys, deltaprop.cli; print({'numpy', 'pandas', 'pyarrow'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"
