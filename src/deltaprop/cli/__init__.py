"""The `deltaprop` command. Each command imports what it needs, so that help is quick."""

import typer

app = typer.Typer(no_args_is_help=True, add_completion=False)


@app.callback()
def main() -> None:
    """Feed-forward neural networks, trained by backpropagation."""


@app.command()
def demo() -> None:
    """Learn XOR by the textbook rule, then learn to read handwritten digits."""
    from deltaprop.cli.demo import run

    run()
