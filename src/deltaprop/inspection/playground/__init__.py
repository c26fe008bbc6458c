"""The playground: a page that shows the engine learning. docs/playground.md describes it."""
