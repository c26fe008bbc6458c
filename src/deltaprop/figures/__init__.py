"""Figures of a model. Each function returns a Plotly figure."""

from deltaprop.figures.learning import error_surface, learning_curves
from deltaprop.figures.quality import calibration, confusion, importance, residuals
from deltaprop.figures.structure import layer_health, network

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
