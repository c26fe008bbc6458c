"""Figures of a model. Each function returns a Plotly figure."""

from deltaprop.inspection.figures.learning import learning_curves
from deltaprop.inspection.figures.quality import calibration, confusion, importance, residuals
from deltaprop.inspection.figures.ranking import precision_recall, roc
from deltaprop.inspection.figures.structure import layer_health, network
from deltaprop.inspection.figures.surface import error_surface

__all__ = [
    "calibration",
    "confusion",
    "error_surface",
    "importance",
    "layer_health",
    "learning_curves",
    "network",
    "precision_recall",
    "residuals",
    "roc",
]
