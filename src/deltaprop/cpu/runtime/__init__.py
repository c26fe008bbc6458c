"""Running planned calls: the compiled loop over epochs and batches, and its threads."""
