"""Tables: from files and frames to cells, from cells to typed columns, from columns to numbers."""
