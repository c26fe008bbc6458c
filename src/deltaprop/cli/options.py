"""The arguments and options that several commands take."""

import re
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal, cast

from typer import Argument, Option

if TYPE_CHECKING:
    from deltaprop.io.tables.options import Options

File = Annotated[
    Path,
    Argument(
        metavar="FILE",
        help="Delimited text, a workbook, Parquet, JSON lines, ARFF, LIBSVM or FANN data, "
        "compressed or not; a folder; a quoted pattern such as 'parts/*.csv'; or - for a pipe.",
    ),
]
ModelFile = Annotated[Path, Argument(metavar="MODEL", help="A saved model.")]
Json = Annotated[bool, Option("--json", help="Print the result as JSON.")]
OtherTarget = Annotated[
    str | None, Option(help="The column with the right answers, if not the one learned from.")
]
Threshold = Annotated[
    str | None,
    Option(metavar="CLASS=P", help="Of two classes, predict this one from this probability on."),
]
Kinds = Annotated[
    list[str] | None,
    Option(
        "--as", metavar="COLUMN=KIND", help="Read a column as number, category, date or ignored."
    ),
]


@dataclass(frozen=True)
class Reading:
    separator: Annotated[str | None, Option(help="One character, or tab or space.")] = None
    encoding: Annotated[str | None, Option(help="If not Unicode, such as cp1252.")] = None
    header: Annotated[
        int | None, Option(min=0, metavar="LINE", help="The line of names, or 0 if there is none.")
    ] = None
    skip: Annotated[
        list[str] | None, Option(metavar="LINES", help="Leave out lines, such as 2, 33-35 or 90-.")
    ] = None
    sheet: Annotated[str | None, Option(help="A workbook's sheet, by name or number.")] = None
    decimal: Annotated[Literal[".", ","] | None, Option(help="The decimal mark.")] = None
    date_order: Annotated[
        Literal["dmy", "mdy", "ymd"] | None, Option(help="Of the day, month and year in 01/02/03.")
    ] = None
    first_year: Annotated[
        int | None, Option(min=1, max=9900, help="The earliest that two digits stand for.")
    ] = None
    zones: Annotated[
        list[str] | None, Option(metavar="NAME=HOURS", help="East of UTC, such as IST=5.5.")
    ] = None
    durations: Annotated[
        Literal["m:ss", "h:mm"] | None, Option(help="What 12:30 is, if no time of day.")
    ] = None
    missing: Annotated[
        list[str] | None, Option(metavar="TEXT", help="A cell that stands for a missing value.")
    ] = None

    def of_file(self) -> "Options":
        from deltaprop.io.tables.options import Options

        try:
            "".encode(self.encoding or "utf-8")
        except LookupError:
            raise ValueError(f"There is no encoding {self.encoding!r}.") from None
        skip = [_lines(text) for texts in self.skip or () for text in texts.split(",")]
        return Options(self.separator, self.encoding, self.header, self.sheet, skip)

    def of_cells(self) -> dict[str, Any]:
        names = "decimal", "date_order", "first_year", "durations", "missing"
        given = {name: getattr(self, name) for name in names}
        given["zones"] = self.zones and dict(map(_zone, self.zones))
        return {name: value for name, value in given.items() if value not in (None, [])}


def _lines(text: str) -> range:
    if not (found := re.fullmatch(r"(\d+)(-?)(\d*)", text.strip())):
        raise ValueError(f"--skip takes a line or a range, such as 2 or 33-35, not {text!r}.")
    first, dash, last = found.groups()
    return range(int(first), int(last or (2**62 if dash else first)) + 1)


def _zone(text: str) -> tuple[str, float]:
    if not (found := re.fullmatch(r"(\w+)=([-+]?\d+(\.\d+)?)", text)):
        raise ValueError(f"--zones takes NAME=HOURS, such as IST=5.5, not {text!r}.")
    return found[1], float(found[2])


@dataclass(frozen=True)
class Training:
    target: Annotated[str, Option("--target", "-t", help="The column to predict.")]
    output: Annotated[Path, Option("--output", "-o", help="The model file to write.")]
    task: Annotated[
        Literal["classification", "regression"] | None, Option(help="By default, by the target.")
    ] = None
    kinds: Kinds = None
    holdout: Annotated[
        float, Option(min=0, max=0.5, help="The share of rows kept for the score, up to 50,000.")
    ] = 0.2
    split: Annotated[
        str | None,
        Option(
            metavar="random|time:COLUMN|group:COLUMN",
            help="How they are chosen. By default the latest, if there is a date, or at random.",
        ),
    ] = None
    resume: Annotated[bool, Option("--resume", help="Carry on from the checkpoint.")] = False
    report: Annotated[Path | None, Option(metavar="PAGE", help="Also write a report.")] = None
    scheduler: Annotated[
        str | None, Option(metavar="ADDRESS", help="Train on this Dask scheduler's workers.")
    ] = None


@dataclass(frozen=True)
class Learning:
    effort: Annotated[float, Option(help="Trades time for accuracy: try 0.2 or 4.")] = 1.0
    loss: Annotated[
        str | None, Option(help="For a number: such as huber, quantile:0.9 or tweedie:1.5.")
    ] = None
    threshold: Threshold = None
    layers: Annotated[str | None, Option(help="Hidden units, such as 64,32; or 0 for none.")] = None
    activation: Annotated[
        str | None, Option(help="Such as sigmoid or gelu. By default relu; tanh for lm.")
    ] = None
    optimizer: Annotated[
        Literal["sgd", "adam", "rprop", "lm"] | None,
        Option(help="Run the textbook algorithm on one network, in place of the ensemble."),
    ] = None
    rate: Annotated[float | None, Option(help="The learning rate.")] = None
    momentum: Annotated[float | None, Option(help="Implies --optimizer sgd.")] = None
    batch_size: Annotated[int | None, Option(min=1, help="Rows in a step.")] = None
    epochs: Annotated[int | None, Option(min=1, help="The most passes over the rows.")] = None
    target_error: Annotated[float | None, Option(help="Stop at this training error.")] = None
    max_bytes: Annotated[
        int | None, Option(min=1, help="The most flash that its C export may take.")
    ] = None
    threads: Annotated[int | None, Option(min=1, help="The most threads to train on.")] = None
    seed: Annotated[int, Option(min=0, max=2**32 - 1, help="Fixes all that is random.")] = 0

    def parameters(self) -> dict[str, Any]:
        """As the estimators name them."""
        given = asdict(self)
        given["threshold"] = parse_threshold(self.threshold)
        given["n_jobs"] = given.pop("threads")
        given["random_state"] = given.pop("seed")
        if (layers := given.pop("layers")) is not None:
            sizes = layers.replace(",", " ").split()
            if not all(size.isdecimal() for size in sizes):
                raise ValueError(f"--layers takes numbers of units, such as 64,32, not {layers!r}.")
            given["hidden_layer_sizes"] = () if sizes == ["0"] else tuple(map(int, sizes))
        name, _, setting = (self.loss or "").partition(":")
        if setting:
            from deltaprop.tabular.ensemble.regression import as_regression_loss

            if not (vars(loss := as_regression_loss(name)) and re.fullmatch(r"\d*\.?\d+", setting)):
                raise ValueError(f"The loss {name} has no setting {setting!r}.")
            given["loss"] = cast(Any, type(loss))(float(setting))
        return given


@dataclass(frozen=True)
class Extras:
    keep: Annotated[
        list[str] | None, Option(metavar="COLUMN", help="Copy a column to the output.")
    ] = None
    interval: Annotated[
        float | None, Option(metavar="COVERAGE", help="Add the ends of an interval, such as 0.9.")
    ] = None
    explain: Annotated[bool, Option("--explain", help="Add each column's contribution.")] = False
    threshold: Threshold = None


def parse_kinds(pairs: list[str] | None) -> dict[str, str]:
    for pair in pairs or ():
        if "=" not in pair:
            raise ValueError(f"--as takes COLUMN=KIND, such as zip=category, not {pair!r}.")
    return {name: kind.strip() for name, _, kind in (pair.rpartition("=") for pair in pairs or ())}


def parse_threshold(text: str | None) -> dict[str, float] | float | None:
    """Without a class, it is for the second."""
    if text is None:
        return None
    if not (found := re.fullmatch(r"(?:(.*)=)?(\d*\.?\d+)", text)):
        raise ValueError(f"--threshold takes CLASS=PROBABILITY, such as Yes=0.3, not {text!r}.")
    return float(found[2]) if found[1] is None else {found[1]: float(found[2])}
