"""scikit-learn's two MLP estimators, on the engine."""

from deltaprop.estimators.mlp.classifier import MLPClassifier
from deltaprop.estimators.mlp.regressor import MLPRegressor

__all__ = ["MLPClassifier", "MLPRegressor"]
