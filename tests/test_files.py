"""Files as people save them give the clean file's cells, or a message that names the line."""

import csv
import gzip
import io
import json
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest
from conftest import make_customers
from hypothesis import given
from hypothesis import strategies as st

import deltaprop as dp
from deltaprop.io.tables import delimited
from deltaprop.io.tables.header import Options
from deltaprop.io.tables.reading import survey_files
from deltaprop.tabular.schema import Hints, Interpreter

FRAME = make_customers(60)
CLEAN = FRAME.to_csv(index=False)
HEADER, *LINES = CLEAN.splitlines()


def lines(*texts):
    return "\n".join(texts) + "\n"


def workbook(other=None, frame=FRAME, **options):
    with pd.ExcelWriter(file := io.BytesIO()) as sheets:
        if other is not None:
            other.to_excel(sheets, sheet_name="Other", index=False)
        frame.to_excel(sheets, index=False, **options)
    return file.getvalue()


SAME = {
    "semicolons, decimal commas": FRAME.to_csv(index=False, sep=";", decimal=","),
    "tabs": FRAME.to_csv(index=False, sep="\t"),
    "bars": FRAME.to_csv(index=False, sep="|"),
    "spaces": FRAME.to_csv(index=False, sep=" ", na_rep="?").replace(" C-", "   C-"),
    "thousands": FRAME.to_csv(index=False, float_format="{:,.2f}".format),
    "padded quotes": FRAME.to_csv(index=False, quoting=csv.QUOTE_ALL).replace('","', '", "'),
    "day first": FRAME.to_csv(index=False, date_format="%d/%m/%Y"),
    "month names": FRAME.to_csv(index=False, date_format="%b %d, %Y"),
    "byte-order mark, CRLF": CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
    "CR": CLEAN.replace("\n", "\r"),
    "UTF-16": CLEAN.encode("utf-16"),
    "Windows-1252": CLEAN.encode("cp1252"),
    "gzip": gzip.compress(CLEAN.encode()),
    "blank rows": lines("", HEADER, "", *LINES[:9], "   ", ",,,,,,,", *LINES[9:], ",,", ""),
    "title": lines("Customers, 2024", "", CLEAN),
    "padded title": lines("Customers,,,,,,,", "Exported,2024-01-31,,,,,,", CLEAN),
    "trailing separators": lines(*(line + "," for line in (HEADER, *LINES))),
    "names": lines(" " + HEADER.upper().replace(",", " ,"), *LINES),
    "row names from R": lines(
        f'"{HEADER}'.replace(",", '",', 1), *(f"{n},{line}" for n, line in enumerate(LINES))
    ),
    "workbook": workbook(),
    "workbook with a margin": workbook(startrow=3, startcol=2),
    "workbook with notes": workbook(pd.DataFrame({"Read me": ["From the shop"]})),
    "Parquet": FRAME.to_parquet(),
}
HALF_CONVERTED = [
    day.replace(day=day.month, month=day.day) if day.day <= 12 else f"{day:%d/%m/%Y}"
    for day in pd.date_range("2024-01-01", periods=60)
]
REFUSED = {
    "swapped their day and month": workbook(frame=FRAME.assign(joined=HALF_CONVERTED)),
    "lines 3 to 4, which look like rows": lines("a,b,c", "1,x,2", '3,",4', '5,",6', "7,y,8"),
    "line 2: 'EUR' is not a number": lines(HEADER, ",,,EUR,years,,EUR,", *LINES),
    "line 62 seems to hold totals": lines(CLEAN + "Total,,,1,,,,"),
    "line 62 seems to hold": lines(CLEAN + f",,,{FRAME.income.sum():.2f},,,,"),
    "line 62 seems to": lines(CLEAN + "Total,,,1,,,,", "Source: us,,,,,,,"),
    "line 3 is not closed": lines("a\tb", "ham\tx", 'spam\t"Win', 'ham\tsay "hi" ok', "ham\ty"),
    "could be a header or a row": lines("400,410,420,y", ".1,.2,.5,a", ".3,.1,.2,b"),
    "Line 14 has 2 cell": lines(HEADER, *LINES[:11], "", "Second,part", *LINES[11:]),
    "line 13: 'joined' is not a date": lines(HEADER, *LINES[:11], HEADER, *LINES[11:]),
    'quote (") on line 3 is not closed': lines(
        HEADER, LINES[0], LINES[1][:-5] + '"small', *LINES[2:]
    ),
    "has 7 names, but the rows have 8": lines(HEADER.removesuffix(",plan"), *LINES),
    "More than one column is called 'age'": CLEAN.replace("city", "age"),
    "no rows": lines(HEADER),
    "empty": "",
    "cut short": gzip.compress(CLEAN.encode())[:-50],
    "cut short or damaged": FRAME.to_parquet()[:-50],
    "Choose a sheet": workbook(FRAME[:20]),
    "damaged workbook": workbook()[:-50],
    "--encoding": np.random.default_rng(0).bytes(5000),
}


def save(content, name="table.txt"):
    Path(name).write_bytes(content.encode() if isinstance(content, str) else content)
    return name


@pytest.mark.parametrize("form", SAME)
def test_a_file_gives_the_frames_predictions(cli, table_models, form):
    dp.save(table_models[1], "model")
    output = cli("predict", "model", save(SAME[form])).stdout
    np.testing.assert_allclose(
        pd.read_csv(io.StringIO(output)).prediction, table_models[1].predict(FRAME)
    )
    found = json.loads(cli("inspect", "table.txt", "--json").stdout)
    kinds = {name.lower(): kind for name, kind in found["columns"].items() if name != "row name"}
    expected = ["ignored", "date", "category", "number", "number", "category", "number", "category"]
    assert (found["rows"], kinds) == (60, dict(zip(FRAME.columns, expected, strict=True)))


def test_a_workbooks_durations_are_seconds(tmp_path):
    lengths = pd.to_timedelta([30, 100, 2000], "min")
    book = openpyxl.Workbook()
    for row in [["length", "y"], *([length, 1] for length in lengths.to_pytimedelta())]:
        book.active.append(row)
    book.save(path := tmp_path / "lengths.xlsx")
    reader = Interpreter(survey_files([path], Options(), None).table, Hints())
    values, _ = reader.read("length", reader.decide()["length"])
    assert values.tolist() == lengths.total_seconds().tolist()


@pytest.mark.parametrize("message", REFUSED)
def test_what_is_ambiguous_or_broken_is_named(cli, message):
    cli("inspect", save(REFUSED[message]), fails=message)


@pytest.mark.parametrize(
    ("content", "options", "rows", "first"),
    [
        (lines(*LINES), [], 60, "column 1"),
        (lines("a,x", "b,x", "a,y", "b,y"), [], 4, "column 1"),
        (lines("left,right", "b,x", "a,y"), [], 2, "left"),
        (lines("0,1,2", "1.5,2,3", "4,5,6.5"), [], 2, "0"),
        (lines(",x", "0,1.5", "1,2.5"), [], 2, "column 1"),
        (lines("0.5,,,a", "1,2,3,b", "2,4,1,a", "1,5,3,b"), [], 4, "column 1"),
        (lines("NA,NA,red", "1,3,red", "2,5,blue"), [], 3, "column 1"),
        (lines('"first', 'name",city', "a,b", "c,d"), [], 2, "first name"),
        (lines("name", "John Smith", "Ann Lee") + "Bo Ek\n" * 20, [], 22, "name"),
        (lines("a", "0,126", "1,5"), [], 2, "a"),
        (lines("1,x|y,a", "2,p|q,b", "4,p|y,a"), [], 3, "column 1"),
        (lines("1,5;2,5", "3,5;1,0"), [], 2, "column 1"),
        (lines("id,home,y", '1,"Bob', '12 Main St, Springfield, IL",x', "2,b,z"), [], 2, "id"),
        (lines("a,b", "1,10", "2,20", "3,30", "6,60"), [], 4, "a"),
        (lines("✓✗→,b", *["✓✗→,1", "→,2"] * 30), [], 60, "✓✗→"),
        (
            pd.DataFrame({"list": [[1], [2], [3]], "bytes": [b"\xff"] * 3}).to_parquet(),
            [],
            3,
            "list",
        ),
        (lines("only", "1.5", "2.5"), [], 2, "only"),
        (lines("id,2.5,3.5", "1,2,3", "2,5,6"), ["--header", 1], 2, "id"),
        (CLEAN, ["--header", 0, "--skip", 1], 60, "column 1"),
        (REFUSED["line 2: 'EUR' is not a number"], ["--skip", 2], 60, "customer"),
        (
            "город:x\nа:1\nб:2\n".encode("cp1251"),
            ["--encoding", "cp1251", "--separator", ":"],
            2,
            "город",
        ),
        (workbook(sheet_name="Data"), ["--sheet", "data"], 60, "customer"),
    ],
    ids=lambda _: "",
)
def test_headers_and_options(cli, content, options, rows, first):
    found = json.loads(cli("inspect", save(content), "--json", *options).stdout)
    assert (found["rows"], next(iter(found["columns"]))) == (rows, first)


cells = st.text('ab1 ,;"\né', max_size=6).map(lambda text: "x" + text)


@given(st.lists(st.tuples(*[cells] * 6), min_size=1, max_size=30), st.sampled_from([200, 2**20]))
def test_cells_and_lines_survive_any_cut_into_blocks(tmp_path, monkeypatch, rows, block):
    monkeypatch.setattr(delimited, "BLOCK", block)
    writer, starts = csv.writer(text := io.StringIO(), lineterminator="\n"), []
    for row in [list("abcdef"), *rows]:
        starts.append(text.getvalue().count("\n") + 1)
        writer.writerow(row)
    path = Path(save(text.getvalue(), tmp_path / "table.csv"))
    table = survey_files([path], Options(separator=",", header=1), None).table
    assert (
        list(zip(*(column.to_pylist() for column in table.columns.values()), strict=True)) == rows
    )
    assert table.places.tolist() == starts[1:]
