"""Looking into a fitted model: its metrics, explanations, diagnosis, figures and report."""
