"""Plotly figures. `deltaprop.figures` gathers the public ones."""
