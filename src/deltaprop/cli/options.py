"""The arguments and options that several commands take."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from typer import Argument, Option

if TYPE_CHECKING:
    from deltaprop.io.tables.header import Options

File = Annotated[
    Path,
    Argument(
        metavar="FILE",
        help="Delimited text (gzipped or not), a workbook or Parquet; a quoted pattern such as "
        "'parts/*.csv'; or - for standard input.",
    ),
]
ModelFile = Annotated[Path, Argument(metavar="MODEL", help="A saved model.")]
Json = Annotated[bool, Option("--json", help="Print the result as JSON.")]
OtherTarget = Annotated[
    str | None, Option(help="The column with the right answers, if not the one learned from.")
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
    encoding: Annotated[str | None, Option(help="Of the text, such as cp1250 or shift_jis.")] = None
    header: Annotated[
        int | None, Option(min=0, metavar="LINE", help="The line of names, or 0 if there is none.")
    ] = None
    skip: Annotated[
        list[int] | None, Option(metavar="LINE", help="Leave out a line, such as units or totals.")
    ] = None
    sheet: Annotated[str | None, Option(help="A workbook's sheet, by name or number.")] = None
    decimal: Annotated[Literal[".", ","] | None, Option(help="The decimal mark.")] = None
    date_order: Annotated[
        Literal["dmy", "mdy", "ymd"] | None, Option(help="Of the day, month and year in 01/02/03.")
    ] = None

    def of_file(self) -> "Options":
        from deltaprop.io.tables.header import Options

        try:
            "".encode(self.encoding or "utf-8")
        except LookupError:
            raise ValueError(f"There is no encoding {self.encoding!r}.") from None
        return Options(self.separator, self.encoding, self.header, self.sheet, self.skip or ())

    def of_cells(self) -> dict[str, Any]:
        given = {"decimal": self.decimal, "date_order": self.date_order}
        return {name: value for name, value in given.items() if value is not None}


@dataclass(frozen=True)
class Learning:
    effort: Annotated[float, Option(help="Trades time for accuracy: try 0.2 or 4.")] = 1.0
    layers: Annotated[str | None, Option(help="Hidden units, such as 64,32; or 0 for none.")] = None
    activation: Annotated[str, Option(help="Such as relu, sigmoid, tanh or gelu.")] = "relu"
    optimizer: Annotated[
        Literal["sgd", "adam", "rprop"] | None,
        Option(help="Run the textbook algorithm on one network, in place of the ensemble."),
    ] = None
    rate: Annotated[float | None, Option(help="The learning rate.")] = None
    momentum: Annotated[float | None, Option(help="Implies --optimizer sgd.")] = None
    batch_size: Annotated[int | None, Option(min=1, help="Rows in a step.")] = None
    epochs: Annotated[int | None, Option(min=1, help="The most passes over the rows.")] = None
    target_error: Annotated[float | None, Option(help="Stop at this training error.")] = None
    threads: Annotated[int | None, Option(min=1, help="The most threads to train on.")] = None
    seed: Annotated[int, Option(min=0, max=2**32 - 1, help="Fixes all that is random.")] = 0

    def parameters(self) -> dict[str, Any]:
        """As the estimators name them."""
        given = asdict(self)
        given["n_jobs"] = given.pop("threads")
        given["random_state"] = given.pop("seed")
        if (layers := given.pop("layers")) is not None:
            sizes = layers.replace(",", " ").split()
            if not all(size.isdecimal() for size in sizes):
                raise ValueError(f"--layers takes numbers of units, such as 64,32, not {layers!r}.")
            given["hidden_layer_sizes"] = () if sizes == ["0"] else tuple(map(int, sizes))
        return given


def parse_kinds(pairs: list[str] | None) -> dict[str, str]:
    for pair in pairs or ():
        if "=" not in pair:
            raise ValueError(f"--as takes COLUMN=KIND, such as zip=category, not {pair!r}.")
    return {name: kind.strip() for name, _, kind in (pair.rpartition("=") for pair in pairs or ())}
