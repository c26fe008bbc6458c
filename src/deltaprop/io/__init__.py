"""Files: tables, and models."""
