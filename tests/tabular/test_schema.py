"""What columns are taken to mean, and the values that are read from them."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from deltaprop.tabular import date_features
from deltaprop.tabular.categories import Vocabulary
from deltaprop.tabular.frames import as_table
from deltaprop.tabular.hints import Hints
from deltaprop.tabular.schema import Parser
from deltaprop.tabular.table import as_cells

NAN = np.nan


def interpreter(cells, hints=None, **others):
    return Parser(as_table(pd.DataFrame({"c": cells, **others})), hints or Hints())


def read(cells, hints=None, **others):
    reader = interpreter(cells, hints, **others)
    return reader.read("c", reader.schema()["c"])[0]


def later(learned, cells, hints=None):
    """What a model that learned from some cells makes of others."""
    column = interpreter(learned).schema()["c"]
    return interpreter(cells, hints).read("c", column)[0].tolist()


def seconds(*texts):
    return [pd.Timestamp(text).timestamp() for text in texts]


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["1.5", " ", "?", "NA", "n/a", None, "-2e3"], [1.5, NAN, NAN, NAN, NAN, NAN, -2000]),
        (["1,5", "2", "-0,25"], [1.5, 2, -0.25]),
        (["1,234.5", "12", "1,000,000"], [1234.5, 12, 1e6]),
        (["1.234,5", "2.000", "7"], [1234.5, 2000, 7]),
        (["1\xa0234,5", "12"], [1234.5, 12]),
        (["1'234.5", "12,34,567"], [1234.5, 1234567]),
        (["12,500", "567", "1,234"], [12500, 567, 1234]),
        (["1.234", "5.678"], [1.234, 5.678]),
        (["1.230", "5.678", "0"], [1.23, 5.678, 0]),
        (["USD 12.50", "usd 3", "0.00", "--"], [12.5, 3, 0, NAN]),
        (["1 day", "2 days", "3 days"], [1, 2, 3]),
        (["(12.5)", "3-", "−4", "+5", "１２"], [-12.5, -3, -4, 5, 12]),
        (["$1,200.50", "-$3", "$ 4"], [1200.5, -3, 4]),
        (["12 kg", "3.5kg", "0"], [12, 3.5, 0]),
        (["45%", "7,5 %"], [45, 7.5]),
        ([1, "2", 3.5, None], [1, 2, 3.5, NAN]),
        (pd.array([1, None, 3], "Int64"), [1, NAN, 3]),
        (pd.to_timedelta([1, 2], "min"), [60, 120]),
        (["0:01:02", "132:00:01", "?"], [62, 475_201, NAN]),
        (["5 MW", "7MW"], [5, 7]),
        (["12 KG", "3 kg", "..", "—"], [12, 3, NAN, NAN]),
        (["01", "06", "12"], [1, 6, 12]),
        (["8:30", "37:30", "0"], [510, 2250, 0]),
        (["58.7", "59.1", "1:02.5"], [58.7, 59.1, 62.5]),
        (["3 days", "2 days", "1 day 02:00:00"], [259_200, 172_800, 93_600]),
        (["1 day, 0:46:42", "0 days 10:00:00", "-1 days +23:59:00"], [89_202, 36_000, -60]),
    ],
)
def test_numbers(cells, values):
    np.testing.assert_array_equal(read(cells), values)


@given(
    st.lists(st.integers(-(10**9), 10**9), min_size=2, max_size=300, unique=True),
    st.sampled_from([(",", "."), (".", ","), (" ", ","), ("", ","), ("", ".")]),
)
def test_any_amounts_in_any_spelling(cents, marks):
    spelling = str.maketrans(dict(zip(",.", marks, strict=True)))
    cells = [f"{amount / 100:,.2f}".translate(spelling) for amount in cents]
    np.testing.assert_array_equal(read(cells), np.array(cents) / 100)


def test_a_doubtful_mark_is_settled_by_another_column_or_by_the_user():
    with pytest.raises(ValueError, match=r"'c', row 0: '1,234' could have a decimal mark"):
        read(["1,234", "5,678"])
    assert read(["1,234", "5,678"], other=["1,5", "2"]).tolist() == [1.234, 5.678]
    assert read(["1,234", "5,678"], other=["1.5", "2"]).tolist() == [1234, 5678]
    assert read(["1.234", "5.678"], other=["1,5", "2"]).tolist() == [1234, 5678]
    assert read(["1.234", "5.678", "2.5"], other=["1,2", "red", "blue"])[0] == 1.234
    assert read(["1.234", "5.678", "2.500"], other=["1,2", "red", "blue"])[0] == 1.234
    with pytest.raises(ValueError, match=r"'2\.100' could have"):
        read(["2.100", "567", "80"])
    assert read(["1,234", "5,678"], Hints(decimal=".")).tolist() == [1234, 5678]


@pytest.mark.parametrize("odd", ["oops", "12 kg", "1,5", "#DIV/0!", "<0.5", "inf", "1.2.3"])
@pytest.mark.parametrize(("count", "distinct"), [(40, 40), (5000, 5000), (5000, 4)])
def test_one_odd_cell_is_named(odd, count, distinct):
    cells = [f"{1.001 + number % distinct / 7:.3f}" for number in range(count)]
    cells[-7] = odd
    with pytest.raises(ValueError, match=rf"Column 'c', row {count - 7}: '{odd}'"):
        read(cells)


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["2024-01-31", "2024-02-01T10:30:00", ""],
         [*seconds("2024-01-31", "2024-02-01 10:30"), NAN]),
        (["31/01/2024", "01/02/2024"], seconds("2024-01-31", "2024-02-01")),
        (["1/31/24 1:05 PM", "2/1/24 12:00 AM"], seconds("2024-01-31 13:05", "2024-02-01")),
        (["31.01.2024", "1.2.2024"], seconds("2024-01-31", "2024-02-01")),
        (["31 Jan 2024", "February 1st, 2024", "Sat, 2 Mar 2024", "4-Apr-24"],
         seconds("2024-01-31", "2024-02-01", "2024-03-02", "2024-04-04")),
        (["2024/01/31", "2024-02"], seconds("2024-01-31", "2024-02-01")),
        (["2024-01-31T10:00+02:00", "2024-01-31 10:00:00.5Z", "2024-01-31T10:00-00:30"],
         seconds("2024-01-31 08:00", "2024-01-31 10:00:00.5", "2024-01-31 10:30")),
        (["01JAN2020", "2020年1月2日", "20200103T120000", "2020-01-04 12:00:00,5 EST"],
         seconds("2020-01-01", "2020-01-02", "2020-01-03 12:00", "2020-01-04 17:00:00.5")),
        (["14:30", "0:01", "1:05 pm"], [52_200, 60, 47_100]),
        (["Jan-15", "Feb '15", "2015M03", "Q2 15"], seconds(*(f"2015-0{n}" for n in range(1, 5)))),
        (["31/Jan/2024:13:05:00 +0100", "2024-01-31 2:05 p.m. GMT+1", "2024-01-31 06:05 PST"],
         seconds("2024-01-31 12:05", "2024-01-31 13:05", "2024-01-31 14:05")),
        ([f"{day}.9.24" for day in range(1, 31)] + ["1.10.24", "2.10.24", "3.10.24"],
         seconds(*pd.date_range("2024-09-01", periods=33))),
        (["15/06/65", "15/06/88", "15/06/05"], seconds("1965-06-15", "1988-06-15", "2005-06-15")),
        (["Jan 2024", "02/2024", "2024 March", "31.12.9999"],
         seconds("2024-01-01", "2024-02-01", "2024-03-01", "9999-12-31")),
        (["2020Q1", "Q4 2021", "2022-q2"], seconds("2020-01-01", "2021-10-01", "2022-04-01")),
        (["Wed Jan 31 13:05:00 2024", "Thu Feb  1 00:00:00 UTC 2024"],
         seconds("2024-01-31 13:05", "2024-02-01")),
        (pd.to_datetime(["2024-01-31 10:00", "2024-06-01 10:00"]).tz_localize("Europe/Oslo"),
         seconds("2024-01-31 09:00", "2024-06-01 08:00")),
    ],
)  # fmt: skip
def test_dates(cells, values):
    assert interpreter(cells).kind_of("c") == "date"
    np.testing.assert_array_equal(read(cells), values)


def test_a_spreadsheets_serial_numbers_are_dates_if_they_are_called_so():
    reader = interpreter([45322, 45323.5], OrderDate=[45322, 45323.5], paid_to_date=[3e4, 4e4])
    columns = reader.schema()
    assert columns["c"].kind == columns["paid_to_date"].kind == "number"
    found = reader.read("OrderDate", columns["OrderDate"])[0]
    assert found.tolist() == seconds("2024-01-31", "2024-02-01 12:00")


def test_a_doubtful_date_is_never_guessed():
    with pytest.raises(ValueError, match="row 0: '01/02/2024' could have its day, month and"):
        read(["01/02/2024", "03/04/2024"])
    assert (
        read(["01/02/2024", "03/04/2024"], Hints(date_order="dmy"))[0] == seconds("2024-02-01")[0]
    )


@pytest.mark.parametrize("form", ["%y-%m-%d", "%d/%m/%y", "%m/%d/%y", "%d.%m.%Y"])
@pytest.mark.parametrize("step", ["1D", "7D", "45D", "MS", "ME"])
@pytest.mark.parametrize("start", ["1985-03-01", "1999-11-01", "2005-06-01", "2019-01-01"])
def test_short_years_are_read_rightly_or_refused(form, step, start):
    days = pd.date_range(start, periods=70, freq=step)
    cells, order = days.strftime(form), form[1::3].lower()
    assert read(cells, Hints(date_order=order)).tolist() == seconds(*days)
    try:
        assert read(cells).tolist() == seconds(*days)
    except ValueError as error:
        assert "in more than one order" in str(error)
        assert order == "ymd" or step == "MS"


@pytest.mark.parametrize(
    "days",
    [
        pd.date_range("2025-03-03", "2025-03-21"),
        pd.date_range("2005-01-01", "2025-12-31", freq="37D"),
        pd.date_range("2015-01-01", "2023-12-01", freq="MS") + pd.Timedelta(days=14),
        pd.to_datetime(["2024-03-15"]),
    ],
)
def test_a_short_year_first_is_never_read_as_a_day(days):
    year = ["2024-01-01", "2024-12-31"]
    with pytest.raises(ValueError, match="in more than one order"):
        later(year, days.strftime("%y-%m-%d"))
    for form in ("%y-%m-%d", "%y-%b-%d"):
        assert later(year, days.strftime(form), Hints(date_order="ymd")) == seconds(*days)


@given(st.integers(1925, 2020), st.integers(6, 80), st.sampled_from(["%d/%m/%y", "%d/%m/%Y"]))
def test_a_short_year_is_in_the_century_that_was_learned_from(first, length, form):
    days = pd.date_range(f"{first}-01-20", f"{min(first + length, 2040)}-12-31", freq="13D")
    short, long = (later(days.strftime(form), days.strftime(f"%d/%m/%{y}")) for y in "yY")
    assert short == sorted(short)
    assert long == seconds(*days)
    assert short == long or (form.endswith("y") and first + length / 2 < 1943)


@pytest.mark.parametrize(
    ("cells", "named", "hints", "values"),
    [
        (["45:30", "0:58:10"], "--durations", {"durations": "m:ss"}, [2730, 3490]),
        (["5:30", "1:02:10"], "--durations.*c=date", {"durations": "m:ss"}, [330, 3730]),
        (["8:30", "12:15:00"], "--durations", {"durations": "h:mm"}, [30_600, 44_100]),
        (["9:00", "12:15:30"], "--durations", {"kinds": {"c": "date"}}, [32_400, 44_130]),
        (["1.234", "12.345", "851"], "--decimal", {"decimal": ","}, [1234, 12_345, 851]),
        (["24/03/01", "24/03/09"], "--date-order", {"date_order": "ymd"},
         seconds("2024-03-01", "2024-03-09")),
        (["30/03/58", "15/03/05", "15/03/18"], "--first-year", {"first_year": 1930},
         seconds("1958-03-30", "2005-03-15", "2018-03-15")),
        (["2024-01-10 10:00 CST", "2024-01-10 10:00 UTC"], "--zones", {"zones": {"CST": 8}},
         seconds("2024-01-10 02:00", "2024-01-10 10:00")),
        (["unknown", "unknown", "1.5", "2", "4"], "holds units", {"missing": ["unknown"]},
         [NAN, NAN, 1.5, 2, 4]),
    ],
)  # fmt: skip
def test_two_readings_are_refused_with_the_option_that_settles_them(cells, named, hints, values):
    with pytest.raises(ValueError, match=rf"Column 'c', row 0: '{cells[0]}' .*{named}"):
        read(cells)
    np.testing.assert_array_equal(read(cells, Hints(**hints)), values)


@pytest.mark.parametrize("units", [("MW", "mW"), ("kg", "g"), ("MB", "Mb"), ("", "k")])
def test_units_that_differ_are_refused_however_many_cells_have_each(units):
    with pytest.raises(ValueError, match=r"is not a number like the others.*c=category"):
        read([f"{n} {units[n % 2]}" for n in range(1, 200)])


def test_a_marker_may_be_a_number():
    for cells in ([1.5, -999, 3], ["1.5", "-999.0", "3"]):
        np.testing.assert_array_equal(read(cells, Hints(missing=[-999])), [1.5, NAN, 3])


def test_a_name_that_only_mentions_a_date_settles_nothing():
    with pytest.raises(ValueError, match=r"'45500' could be a number or .* --as"):
        interpreter([1, 2], salary_at_hire_date=[45_500, 52_000]).schema()


def test_free_text_is_not_ignored_in_silence():
    with pytest.warns(UserWarning, match="'c' is ignored, .* are free text"):
        interpreter([f"a few words of free text {n}" for n in range(50)]).schema()


def test_cells_of_another_sort_are_read_alike_or_refused():
    assert later(["32:04:34", "1:00:00"], pd.to_timedelta([10], "h")) == [36_000]
    assert later(pd.to_timedelta([10, 20], "h"), ["10:00:00"]) == [36_000]
    assert later(["49:59.5", "1:30:00"], ["1:30"]) == [90]
    assert later(["1 days", "5 days"], pd.to_timedelta([2], "D")) == [2]
    assert later(pd.to_timedelta([1, 5], "D"), ["2 days"]) == [172_800]
    assert later(["10%", "50%"], [45]) + later(["10%", "50%"], ["0.5%"]) == [45, 0.5]
    for learned, cells, message in [
        (["10%", "50%"], [0.1, 0.5, 1.2], "could be a fraction"),
        (["10%", "50%"], ["1.2"], "could be a fraction"),
        (["10:00", "20:00"], ["22:50", "24:30"], "row 1: '24:30' is not a time of day"),
        (["10:00", "20:00"], ["120:00"], "--durations"),
        (["5 mW", "700 mW"], ["5 MW"], "not a number in 'mw'"),
        (["2005-03-15", "2018-03-15"], ["15 Mar 58"], "more than one century.*--first-year"),
        (["2024-01-10 12:00 UTC", "2024-01-11 12:00 UTC"], ["2024-01-10 12:00 IST"], "--zones"),
        (pd.to_timedelta([10, 20], "min"), ["12:30"], "in hours or in minutes"),
        (["8:30", "37:30"], ["37:30:00"], "durations of two parts"),
        (["8:30", "37:30"], pd.to_timedelta([10], "h"), "durations of two parts"),
        ([10, 20], pd.to_timedelta([10], "h"), "is a duration, but"),
        ([10, 20], ["1:30"], "is not a number"),
        ([0.1, 0.5], ["25%"], "without a unit, like those that the model learned from"),
        (["10:00", "20:00"], pd.to_timedelta([10], "h"), "is not a time of day"),
        (["2024-01-31", "2024-02-01"], ["10:30"], "is only a time of day"),
        (["2024-01-31 10:00 EST", "2024-07-01 10:00 EDT"], ["2024-01-31 10:00"], "no time zone"),
    ]:
        with pytest.raises(ValueError, match=message):
            later(learned, cells)


def test_zones_are_judged_row_by_row():
    bare, shifted = ["2024-01-31 10:00", "2024-06-01 10:00"], "2024-01-31T10:00+0100"
    with pytest.raises(ValueError, match=r"row 1: .* has a time zone"):
        later(bare, [bare[0], shifted])
    assert later(bare, pd.to_datetime(bare).tz_localize("Etc/UTC")) == seconds(*bare)


def test_a_few_short_years_are_read_in_the_order_that_was_learned():
    found = later(["13/01/20", "30/03/24"], ["15/03/21", "16/03/24"])
    assert found == seconds("2021-03-15", "2024-03-16")


def test_an_impossible_day_is_not_taken_for_a_year():
    cells = [*pd.date_range("2023-01-01", periods=90).strftime("%d/%m/%y"), "32/01/23"]
    with pytest.raises(ValueError, match="row 90: '32/01/23' is not a date with the day first"):
        read(cells)


def test_times_on_another_clock_are_refused():
    bare = pd.to_datetime(["2024-01-31 10:00", "2024-06-01 10:00"])
    zoned, utc = bare.tz_localize("Asia/Tokyo"), bare.tz_localize("UTC")

    for spell in (lambda times: times, lambda times: times.astype(str)):
        with pytest.raises(ValueError, match=r"row 0: .* has no time zone"):
            later(zoned, spell(bare))
        with pytest.raises(ValueError, match=r"row 0: .* has a time zone"):
            later(bare, spell(zoned))
        assert later(spell(zoned), spell(utc)) == later(spell(utc), spell(bare)) == seconds(*bare)
        assert later(spell(utc), spell(zoned)) == seconds(*zoned)
    assert np.isnan(later(zoned, [None]) + later(zoned, pd.to_datetime([None]))).all()


def test_a_stored_spelling_holds_for_later_rows():
    date = interpreter(["31/01/2024", "01/02/2024"]).schema()["c"]
    assert interpreter(["03/04/2024"]).read("c", date)[0].tolist() == seconds("2024-04-03")
    with pytest.raises(ValueError, match="row 1: '12/25/2024' is not a date with the day first"):
        interpreter(["03/04/2024", "12/25/2024"]).read("c", date)
    number = interpreter(["1,5", "2,25"]).schema()["c"]
    assert interpreter(["1,500"]).read("c", number)[0].tolist() == [1.5]
    assert interpreter(["1.5", "2"]).read("c", number)[0].tolist() == [1.5, 2]


def test_the_calendar_agrees_with_pandas():
    days = pd.date_range("1895-01-01 06:00", "2105-01-01", freq="5D")
    found = date_features.date_features(np.array(seconds(*days)))
    march = pd.to_datetime({"year": days.year - (days.month < 3), "month": 3, "day": 1})
    assert (found["day of the year"] == (days - pd.DatetimeIndex(march)).days).all()
    assert (found["day of the month"] == days.day - 1).all()
    assert (found["day of the week"] == days.day_of_week).all()
    assert (found["time of day"] == 6 * 3600).all()


ROWS = np.arange(200)
NOISE = np.random.default_rng(0).normal(size=200)


@pytest.mark.parametrize(
    ("cells", "kind"),
    [
        (["0", "1", "2", "3+"] * 50, "category"),
        (["0-10", "10-12", "1.2.10", "A1"] * 50, "category"),
        (["18.04.5", "20.04.6", "22.04.3", "1.2.10"] * 50, "category"),
        (["4000-01", "4000-10", "4000-20", "5000-01"] * 50, "category"),
        (["08:00-12:00", "09:00-11:00"] * 100, "category"),
        (["9:00", "23:15"] * 100, "date"),
        (["02134", "10001", "94103", ""] * 50, "category"),
        ([str(300_000 + 37 * n) if n % 4 else f"PC {17_000 + n}" for n in ROWS], "ignored"),
        ([f"{1970 + n % 44}{'PASS' if n % 3 else 'FAIL'}" for n in ROWS], "category"),
        ([f"{n % 40}{'abc'[n % 3] * (n % 5 < 2)}" for n in range(200)], "category"),
        ([".." if n % 3 else str(n * 1.37) for n in ROWS], "number"),
        (["1 week", "2 weeks", "1 month", "1 year"] * 50, "category"),
        (["AA", "Aa", "aa", "AA"] * 50, "category"),
        ([True, False] * 100, "category"),
        (pd.Categorical([1, 2, 3, 4] * 50), "category"),
        ([f"user-{n}" for n in ROWS], "ignored"),
        (["Yes", " Yes"] * 99 + ["yes", "Yes."], "ignored"),
        ([7.0] * 200, "ignored"),
        ([None] * 200, "ignored"),
        ([[1, 2]] * 200, "ignored"),
        ([1.0, None] * 100, "number"),
        (pd.Categorical(NOISE), "number"),
        (pd.Categorical(ROWS // 2), "category"),
        ([b"a", b"b"] * 100, "category"),
    ],
)
def test_kinds(cells, kind):
    assert interpreter(cells, other=NOISE).schema()["c"].kind == kind


@pytest.mark.parametrize(
    ("name", "target", "kind"),
    [
        ("n", NOISE, "ignored"),
        ("CustomerId", NOISE, "ignored"),
        ("step", NOISE, "number"),
        ("price_index", ROWS * 2.0, "number"),
        ("n", NOISE * ROWS, "number"),
        ("id", (ROWS > 100) * (ROWS != 150) * 1, "ignored"),
        ("n", NOISE + ROWS / 100, "number"),
        ("n", NOISE + np.sin(ROWS), "number"),
        ("row", NOISE + ROWS / 30, "number"),
        ("Id", ROWS // 70, "ignored"),  # sorted by class
    ],
)
def test_a_counter_is_kept_if_it_holds_a_signal(name, target, kind):
    order = np.random.default_rng(1).permutation(200)[:150]
    table = as_table(pd.DataFrame({name: ROWS, "other": NOISE}).iloc[order])
    assert Parser(table, Hints()).schema(target[order])[name].kind == kind


def test_a_counter_that_is_the_only_input_is_kept():
    assert interpreter([1] * 200, id=ROWS).schema(NOISE)["id"].kind == "number"


def cells(*texts):
    return as_cells(np.array(texts, object))


def test_common_spellings_stay_apart():
    words = Vocabulary.learn(cells(*["AA"] * 500, *["Aa"] * 90, *["aa"] * 10, "01", "1", "001"))
    codes = words.encode(cells("AA", "Aa", "aa", "01", "1", "001", " Aa ", "aA"))
    assert len(set(codes[:6])) == 6
    assert codes[6:].tolist() == [codes[1], 0]
    assert Vocabulary.learn(as_cells(pd.Categorical(["a"] * 50 + ["A"]))).size() == 2


def test_a_blank_is_no_word():
    assert Vocabulary.learn(cells("Na", "None", "K")).encode(cells("", None)).tolist() == [0, 0]


def test_a_rare_or_unseen_spelling_joins_its_twin():
    words = Vocabulary.learn(cells(*["Zürich"] * 5, " ZÜRICH ", "7", None, "None"))
    codes = words.encode(cells("zu\u0308rich", " ZÜRICH ", 7.0, "7", "", "n/a", "None", "Oslo"))
    assert codes.tolist() == [4, 4, 2, 2, 1, 1, 3, 0]
    assert Vocabulary.learn(cells("No", "Yes")).encode(cells(True, "N", "0")).tolist() == [2, 1, 1]
    assert Vocabulary.learn(cells("No", "Y", "Yes", "Yes")).encode(cells(True)).tolist() == [3]
    assert Vocabulary.learn(cells(True, False)).encode(np.array([1.0, 0.0])).tolist() == [2, 1]
    assert Vocabulary.learn(cells("1.1", "1.10", "2.50")).encode(np.array([1.1, 2.5])).tolist() == [
        1,
        3,
    ]


def test_a_word_that_recurs_among_many_numbers_is_named():
    with pytest.raises(ValueError, match="row 28: 'unknown' is not a number"):
        read([*map(str, NOISE[:28]), "unknown", "unknown"])


@pytest.mark.parametrize("form", ["{}/60", "2{}-W05"])
def test_measurements_that_cannot_be_read_are_not_ignored_in_silence(form):
    with pytest.warns(UserWarning, match=f"'c' is ignored, .* such as '{form.format(100)}'"):
        interpreter([form.format(100 + n) for n in ROWS], other=NOISE).schema()
