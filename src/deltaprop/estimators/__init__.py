"""scikit-learn estimators: thin doors onto the engine and its one training loop."""
