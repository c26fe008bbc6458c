"""A model tried on rows: its score, what it relies on, and what is amiss."""
