"""From a file to cells, and back. What the cells mean is for `tabular` to say."""
