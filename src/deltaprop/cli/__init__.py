"""The `deltaprop` command. Each command imports what it needs, so that help is quick."""

from pathlib import Path
from typing import Annotated, Literal

from typer import Option

from deltaprop.cli.application import app, command
from deltaprop.cli.options import (
    Extras,
    File,
    Json,
    Kinds,
    Learning,
    ModelFile,
    OtherTarget,
    Reading,
    Threshold,
    Training,
)

__all__ = ["app"]


@command
def train(file: File, *, training: Training, learning: Learning, reading: Reading) -> None:
    """Learn to predict one column from the others.

    \b
    Examples:
      deltaprop train churn.csv --target Churn -o churn.safetensors
      deltaprop train 'parts/*.parquet' -t price --as zip=category -o m.safetensors
      deltaprop train xor.csv -t y -o xor.safetensors --layers 4 \\
          --activation sigmoid --rate 0.5 --momentum 0.9 --target-error 0.001
    """
    from deltaprop.cli.train import Job

    Job(**vars(training), file=file, learning=learning, reading=reading).run()


@command
def inspect(
    file: File,
    target: Annotated[str | None, Option("--target", "-t", help="The column to predict.")] = None,
    kinds: Kinds = None,
    json: Json = False,
    *,
    reading: Reading,
) -> None:
    """Show how each column is read, and why.

    \b
    Example:
      deltaprop inspect churn.csv --target Churn
    """
    from deltaprop.cli.inspect import run

    run(file, target, kinds, json, reading)


@command
def evaluate(
    model: ModelFile,
    file: File,
    target: OtherTarget = None,
    json: Json = False,
    threshold: Threshold = None,
    *,
    reading: Reading,
) -> None:
    """Score a model on rows whose answers are known.

    \b
    Example:
      deltaprop evaluate churn.safetensors last-month.csv
    """
    from deltaprop.cli.evaluate import evaluate

    evaluate(model, file, target, json, threshold, reading)


@command
def predict(
    model: ModelFile,
    file: File,
    output: Annotated[
        Path | None, Option("--output", "-o", help="A .csv, .tsv or .parquet file to write.")
    ] = None,
    *,
    extras: Extras,
    reading: Reading,
) -> None:
    """Write a prediction for each row, in order.

    \b
    Examples:
      deltaprop predict churn.safetensors new.csv --keep customerID -o out.csv
      deltaprop predict prices.safetensors new.csv --interval 0.9 --explain
      cat new.csv | deltaprop predict churn.safetensors - | head
    """
    from deltaprop.cli.predict import predict

    predict(model, file, output, extras, reading)


@command
def explain(
    model: ModelFile,
    file: File,
    row: Annotated[int, Option(min=0, help="Which row: the first below the header is 1.")],
    target: OtherTarget = None,
    *,
    reading: Reading,
) -> None:
    """Walk one row through the network and back.

    \b
    Example:
      deltaprop explain churn.safetensors churn.csv --row 7
    """
    from deltaprop.cli.explain import explain

    explain(model, file, row, target, reading)


@command
def report(
    model: ModelFile,
    file: File,
    output: Annotated[Path, Option("--output", "-o", help="The HTML page to write.")],
    target: OtherTarget = None,
    *,
    reading: Reading,
) -> None:
    """Write a page on how good a model is, and why.

    \b
    Example:
      deltaprop report churn.safetensors last-month.csv -o report.html
    """
    from deltaprop.cli.evaluate import report

    report(model, file, output, target, reading)


@command
def export(
    model: ModelFile,
    output: Annotated[Path, Option("--output", "-o", help="A .onnx, .h or .net file to write.")],
    prefix: Annotated[str | None, Option(help="Begins each name in a C header.")] = None,
    precision: Annotated[Literal["int8"] | None, Option(help="Compute in integers, in C.")] = None,
    sample: Annotated[
        Path | None, Option(metavar="FILE", help="Rows that give the ranges for int8.")
    ] = None,
    *,
    reading: Reading,
) -> None:
    """Write a model as ONNX, as one C header, or for FANN.

    \b
    Examples:
      deltaprop export churn.safetensors -o churn.onnx
      deltaprop export churn.safetensors -o churn.h --precision int8 --sample churn.csv
    """
    from deltaprop.cli.export import export

    export(model, output, prefix, precision, sample, reading)


@command
def playground(
    port: Annotated[int, Option(min=0, max=65535, help="With 0, any that is free.")] = 8391,
    browser: Annotated[bool, Option(help="Open the page.")] = True,
) -> None:
    """Watch a network learn, and follow each δ, in the browser."""
    from deltaprop.cli.playground import run

    run(port, browser)


@command
def demo(
    report: Annotated[
        Path | None,
        Option(
            metavar="PAGE",
            help="Where to write the report. By default, a new file in the temporary folder.",
        ),
    ] = None,
) -> None:
    """Learn XOR, then handwritten digits, and write a report."""
    from deltaprop.cli.demo import run

    run(report)
