"""Training the networks behind a table model: the recipe, its members, and their run."""
