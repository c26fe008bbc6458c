"""The compiled engine. docs/engine.md is its map."""
