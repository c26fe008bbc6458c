"""One small model of each kind. Run this to add a new format version's files to tests/models."""

import json
import warnings
from pathlib import Path

import numpy as np
from conftest import make_customers

import deltaprop as dp
from deltaprop.documents import VERSION

FOLDER = Path(__file__).parent / "models"
X = np.linspace(-1, 1, 60).reshape(20, 3) ** [1, 2, 3]
LABELS = np.array(["a", "b", "c", "b"] * 5)
KINDS = ["Network", "MLPClassifier", "MLPRegressor", "TableClassifier", "TableRegressor"]
NEW_ROWS = [
    ["C-1", "2023-06-03", "Oslo", "1200.5", "?", "true"],
    ["C-2", "2025-02-11", "Atlantis", "19000", "44", "false"],
]


def train_on(model):
    """One more bout of training."""
    if isinstance(model, dp.Network):
        model.train(X, X[:, :2] > 0, dp.Adam(0.01, schedule=dp.StepDecay(0.9)), 4, epochs=2)
        return model
    if hasattr(model, "effort"):
        frame = make_customers(40)
        return model.fit(
            frame.iloc[:, :6], frame.plan if hasattr(model, "predict_proba") else frame.bill
        )
    if hasattr(model, "predict_proba"):
        return model.partial_fit(X, LABELS, classes=list("abc"))
    return model.partial_fit(X, X[:, :2])


def make(kind):
    if kind == "Network":
        return train_on(dp.Network([3, 4, 2], dp.Gaussian(0.1, 2), density=[0.7, 1]))
    options = {"effort": 0.1, "epochs": 3, "warm_start": True} if "Table" in kind else {}
    return train_on(getattr(dp, kind)(hidden_layer_sizes=(4,), random_state=0, **options))


def answers(model):
    return getattr(model, "predict_proba", model.predict)(
        NEW_ROWS if hasattr(model, "effort") else X[:2]
    )


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    (folder := FOLDER / f"version-{VERSION}").mkdir(parents=True)
    models = {kind: make(kind) for kind in KINDS}
    for kind, model in models.items():
        dp.save(model, folder / f"{kind}.safetensors")
    expected = {kind: answers(model).tolist() for kind, model in models.items()}
    (folder / "answers.json").write_text(json.dumps(expected, indent=1) + "\n")
