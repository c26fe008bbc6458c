"""`deltaprop export`."""

from pathlib import Path
from typing import Any, Literal

from deltaprop import exporters
from deltaprop.cli.options import Reading
from deltaprop.io import models
from deltaprop.support.writing import check_writable


def export(
    model: Path,
    output: Path,
    prefix: str | None,
    precision: Literal["int8"] | None,
    sample: Path | None,
    reading: Reading,
) -> None:
    check_writable(output, filter(None, [model, sample]))
    loaded, rows = (
        _with_sample(model, sample, reading) if sample else (models.load_unwrapped(model), None)
    )
    exporters.export(loaded, output, prefix, precision=precision, sample=rows)


def _with_sample(model: Path, file: Path, reading: Reading) -> tuple[Any, Any]:
    from deltaprop.cli.model_input import ModelInput
    from deltaprop.inspection.fitted import FittedTable
    from deltaprop.tabular.survey import survey

    opened = ModelInput(model, file, reading)
    table = opened.inputs(survey(opened.parts(), None).table)
    if isinstance(opened.fitted, FittedTable):
        return opened.fitted.model, table
    return models.load(model), opened.fitted.encode(table)
