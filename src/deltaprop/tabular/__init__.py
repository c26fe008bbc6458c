"""Models of tables: from cells to a schema, to a network's inputs, to an ensemble."""
