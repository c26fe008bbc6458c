"""Figures of a model. Each function returns a Plotly figure."""

from deltaprop.figures.learning import learning_curves
from deltaprop.figures.quality import calibration, confusion, importance, residuals
from deltaprop.figures.structure import layer_health, network
from deltaprop.figures.surface import error_surface

__all__ = [
    "calibration",
    "confusion",
    "error_surface",
    "importance",
    "layer_health",
    "learning_curves",
    "network",
    "residuals",
]
