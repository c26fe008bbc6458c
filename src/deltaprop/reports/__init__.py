"""Seeing inside a model: scores, explanations, figures, and a page of them."""
