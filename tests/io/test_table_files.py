"""Files as people save them give the clean file's cells, or a message that names the line."""

import bz2
import csv
import datetime
import gzip
import io
import json
import lzma
import zipfile
from functools import reduce
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pytest
from conftest import make_customers
from hypothesis import given
from hypothesis import strategies as st
from pyarrow import parquet

import deltaprop as dp
from deltaprop.io.tables import delimited, formats, limits
from deltaprop.io.tables.options import Options
from deltaprop.io.tables.paths import expand
from deltaprop.io.tables.reading import read_files, survey_files
from deltaprop.tabular import survey
from deltaprop.tabular.hints import Hints
from deltaprop.tabular.schema import Parser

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


def zipped(members):
    with zipfile.ZipFile(file := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return file.getvalue()


def with_cell(place, value):
    book = openpyxl.load_workbook(io.BytesIO(workbook()))
    book.active[place] = value
    book.save(file := io.BytesIO())
    return file.getvalue()


def open_document(rows, columns):
    cell = f'<table:table-cell office:value="1" table:number-columns-repeated="{columns}"/>'
    row = f'<table:table-row table:number-rows-repeated="{rows}">{cell}</table:table-row>'
    return zipped({"content.xml": f'<table:table table:name="S">{row}</table:table>'})


SPACED = FRAME.to_csv(index=False, sep=" ", na_rep="?").replace(" C-", "   C-")
SAME = {
    "semicolons, decimal commas": FRAME.to_csv(index=False, sep=";", decimal=","),
    "tabs": FRAME.to_csv(index=False, sep="\t"),
    "bars": FRAME.to_csv(index=False, sep="|"),
    "spaces": SPACED,
    "thousands": FRAME.to_csv(index=False, float_format="{:,.2f}".format),
    "padded quotes": FRAME.to_csv(index=False, quoting=csv.QUOTE_ALL).replace('","', '", "'),
    "day first": FRAME.to_csv(index=False, date_format="%d/%m/%Y"),
    "month names": FRAME.to_csv(index=False, date_format="%b %d, %Y"),
    "byte-order mark, CRLF": CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
    "CR": CLEAN.replace("\n", "\r"),
    "UTF-16": CLEAN.encode("utf-16"),
    "UTF-32": CLEAN.encode("utf-32"),
    "bzip2": bz2.compress(CLEAN.encode()),
    "xz": lzma.compress(CLEAN.encode()),
    "zip": zipped({"data/table.csv": CLEAN, "README.txt": "Hello", "__MACOSX/._table.csv": "?"}),
    "zipped workbook": zipped({"table.xlsx": workbook()}),
    "gzipped Parquet": gzip.compress(FRAME.to_parquet()),
    "JSON lines": FRAME.to_json(orient="records", lines=True, date_format="iso"),
    "JSON list": FRAME.to_json(orient="records", date_format="iso", indent=1),
    "comments": lines(*['# A remark, with "one quote'] * 150, "#", CLEAN),
    "notes below": lines(CLEAN, "---", "Source: an office, 2016", "Made by us"),
    "padded notes below": lines(CLEAN + ",,,,,,,", "Data from our office,,,,,,,"),
    "a count below": CLEAN + "(60 rows)",
    "prose above spaces": lines("Customers of the shop, in 2024", "% A remark", SPACED),
    "JSON lines below blank ones": "\n\n"
    + FRAME.to_json(orient="records", lines=True, date_format="iso"),
    "code fence": lines("```csv", CLEAN + "```"),
    "spaces between notes": lines("# From the shop", "#", SPACED, "Source: an office"),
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
    "workbook with a note below": with_cell("A64", "Source: the shop"),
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
    "is cut short or damaged": workbook()[:-50],
    "--encoding cp1252": CLEAN.encode("cp1252"),
    "not all UTF-8 text: see b'": CLEAN.encode() + b"caf\xe9",
    "Line 62 has 3 cell": CLEAN + "C-1,2024-01-31,Os",
    "Lines 1 and 2 are both headers": lines(
        "id,Seen?,Rank,,Age", ",Said,First,Second,Said", *["1,Y,1,2,a"] * 9
    ),
    "--header 1 --skip 2": lines("A,A,B,B", "x,y,x,y", *["1,2,3,4"] * 9),
    "zip of 'a.csv', 'b.csv'. Unzip": zipped({"a.csv": CLEAN, "b.csv": CLEAN}),
    "an SQLite database": b"SQLite format 3\0" + bytes(100),
    "an XML document": '<?xml version="1.0"?><a/>',
    "a Feather (Arrow) file": b"ARROW1\0\0",
    "Line 2 is not whole JSON": lines('{"a": 1}', '{"a": '),
    "JSON is read only as": "[[1, 2], [3, 4]]",
    "read only as an object on each line": FRAME.to_json(date_format="iso"),
    "too few keys in common": lines(*(json.dumps({n: 1}) for n in range(3000))),
    "ARFF file cannot be read": lines("@relation r", "@attribute a {x}", "@data", "y"),
    "FANN file does not hold": lines("4 2 1", "0 0", "0", "0 1", "1"),
    "999,999,999 columns": lines("1 1:1 999999999:1", "0 2:1"),
    "as far as column Z, row 1048576": with_cell("Z1048576", 1),
    "as far as column 90, row 1000000": open_document(1_000_000, 90),
    "archives over 3 deep": reduce(lambda inner, _: gzip.compress(inner), range(9), b"a\n1\n"),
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
    reader = Parser(survey_files([path], Options(), None).table, Hints())
    values, _ = reader.read("length", reader.schema()["length"])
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
        (CLEAN, ["--skip", "2-11,50-", "--skip", 20], 37, "customer"),
        (CLEAN.encode("cp1252"), ["--encoding", "cp1252"], 60, "customer"),
        (lines("# a,b", "1,2", "3,5"), [], 2, "# a"),
        (lines("% A remark of some length", "#id x", "1 2", "3 5"), [], 2, "#id"),
        (lines("#ff0000,1", "#00ff00,2", "red,5"), [], 3, "column 1"),
        (lines("city,y", "Oslo,1", "Bern,2", "New York City,"), [], 3, "city"),
        (lines("1 10:30 11:45", "2 9:15 12:00", "4 9:20 12:10"), [], 3, "column 1"),
        (lines("2 3 3", "1 2 3", "4 5 6", "7 8 10"), [], 4, "column 1"),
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


def table_in(content):
    table = survey_files([Path(save(content))], Options(), None).table
    return {name: pa.array(table.cells(name)).to_pylist() for name in table.columns}


@pytest.mark.parametrize(
    ("content", "columns"),
    [
        (
            lines('{"a": 1, "b": {"c": "x"}}', "", '{"b": {"c": "y"}, "a": 2.5, "d": "é"}'),
            {"a": [1, 2.5], "b.c": ["x", "y"], "d": [None, "é"]},
        ),
        (
            lines("% Weather", "@RELATION r", "@attribute 'wind speed' real",
                  "@attribute sky {sun, 'grey é'}", '@attribute day date "yyyy-MM-dd"',
                  "@data", "1.5, sun, 2024-01-31", "2,'grey é',?"),
            {"wind speed": [1.5, 2], "sky": ["sun", "grey é"], "day": ["2024-01-31", None]},
        ),
        (
            lines("+1 1:0.5 3:2 ", "-1 2:-1e2 # a remark"),
            {"feature 1": [0.5, 0], "feature 2": [0, -100], "feature 3": [2, 0], "label": [1, -1]},
        ),
        (
            lines("2 2 1", "0 -1", "0.5", "1 2 ", "3"),
            {"input 1": [0, 1], "input 2": [-1, 2], "output 1": [0.5, 3]},
        ),
    ],
    ids=["JSON lines", "ARFF", "LIBSVM", "FANN"],
)  # fmt: skip
def test_formats_that_say_what_their_cells_are(cli, content, columns):
    assert table_in(content) == columns


def test_a_libsvm_file_may_lack_the_last_features(cli):
    save(lines(*(f"{n % 2} 1:{n % 2} 4:{n}" for n in range(40))), "train")
    cli("train", "train", "-t", "label", "-o", "model", "--effort", 0.1)
    output = cli("predict", "model", save(lines("0 1:1", "0 2:1"))).stdout
    assert pd.read_csv(io.StringIO(output)).prediction.tolist() == [1, 0]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "utf-16-be"])
def test_text_may_be_cut_within_any_character(cli, monkeypatch, encoding):
    for size in range(40, 48):
        monkeypatch.setattr(formats, "HEAD_BYTES", size)
        assert table_in(lines("a,b", *["😀ü,1"] * 20).encode(encoding))["a"] == ["😀ü"] * 20


@pytest.mark.parametrize("name", ["set", "set/**/*.parquet"])
def test_a_folder_of_parquet_is_read_as_pandas_reads_it(cli, name):
    FRAME.set_index("bill").to_parquet("set", partition_cols=["city", "plan"])
    Path("set/_temporary").mkdir()
    FRAME.to_parquet("set/_temporary/part.parquet")
    Path("set/_SUCCESS").touch()
    found = survey_files(expand(Path(name)), Options(), None).table
    for column, expected in pd.read_parquet("set")[["city", "plan", "customer"]].items():
        assert found.cells(column).to_pylist() == expected.tolist()
    kinds = json.loads(cli("inspect", name, "--json").stdout)["columns"]
    assert (kinds["bill"], kinds["city"]) == ("ignored", "category")


def test_the_year_9999_in_an_old_parquet_file(cli):
    end, file = datetime.datetime(9999, 12, 31), io.BytesIO()
    parquet.write_table(pa.table({"end": [end]}), file, use_deprecated_int96_timestamps=True)
    assert table_in(file.getvalue()) == {"end": [end]}


def test_a_long_text_that_is_stored_once_is_never_held_for_every_row(cli, monkeypatch):
    monkeypatch.setattr("deltaprop.io.tables.parquet.PART_BYTES", 2**18)
    monkeypatch.setattr(survey, "MOST_BYTES", 2**20)
    monkeypatch.setattr(survey, "SAMPLED_BYTES", 2**18)
    texts = pa.DictionaryArray.from_arrays(np.arange(9000) % 2, ["a" * 2000, "b" * 2000])
    parquet.write_table(pa.table({"text": texts}), "long", store_schema=False)
    assert max(p.columns["text"].nbytes for p in read_files([Path("long")], Options())) < 2**19
    found = survey_files([Path("long")], Options(), None)
    assert found.rows == 9000 and found.table.columns["text"].nbytes < 2**19


def test_what_is_read_whole_has_a_limit(cli, monkeypatch):
    monkeypatch.setattr(limits, "MOST_BYTES", 1000)
    cli("inspect", save(SAME["gzipped Parquet"]), fails="which is the limit")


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
    assert table.row_ids.tolist() == starts[1:]
