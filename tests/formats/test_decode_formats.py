"""NPY, CSV and JSON as people save them give the right numbers, or say why not."""

import io

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

from explorer import ExplorerError
from explorer.formats import decode, encode
from tests.helpers.strategies import assert_same

CURVE = [[1.5, -20], [2.25, 1300.5], [3, 0.001]]


def saved(values, **options):
    stream = io.BytesIO()
    np.save(stream, values, **options)
    return stream.getvalue()


@pytest.mark.parametrize(
    "text",
    [
        "1.5,-20\n2.25,1300.5\n3,0.001",
        "\ufeffx,y\r\n1.5,-20\r\n2.25,1300.5\r\n3,1E-03\r\n\r\n",
        "x,y\r1.5,-20\r2.25,1300.5\r3,.001\r",
        "sep=;\nMessung 3, 2024;\n;\n2theta;Zähler\n1,5;-20\n;\n2,25;1.300,5\n3;0,001\n;\n",
        "1,5;\N{MINUS SIGN}20\n2,25;1\N{NARROW NO-BREAK SPACE}300,5\n3;0,001\n",
        '"x","y"\n"1,5","-20"\n"2,25","1300,5"\n"3","0,001"\n',
        'Run,5\nx,y\n1.5,-20\n2.25,"1,300.5"\n3,0.001\n\nSource: a lab\n',
        "x\ty\n1,5\t-20\n2,25\t1300,5\n3\t0,001\n",
        "# 2 columns\n  1.5   -20\n# a gap\n 2.25  1300.5\n    3  1e-3 \n",
        ",x,y,\n,1.5, -20,\n\n,2.25, +1300.5,\n,3, 0.001,\n",
        "site,x,y,remark\n,-,K,\nOslo,1.5,-20,\nRome,2.25,1300.5,checked\nLima,3,0.001\n",
        "x;y\n1.5;-20\n2.25;1'300.5\n3;0.001\n",
    ],
)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_one_curve_saved_many_ways(text, encoding):
    assert_same(decode(text.encode(encoding), ".csv"), CURVE)


@pytest.mark.parametrize(
    ("data", "expected"),
    [
        (b"T (\xb0C)\n1.5\n2\n", [1.5, 2]),
        (b"1\n\n2\n\n3\n", [1, 2, 3]),
        (b"1,20\n2,35\n", [[1, 20], [2, 35]]),
        (b"1;1,250\n2;2,500\n", [[1, 1.25], [2, 2.5]]),
        (b"NaN\n#N/A\n-inf\n1\n", [np.nan, np.nan, -np.inf, 1]),
        (b"x,y\n1,\n2,NA\n3,4\n", [[1, np.nan], [2, np.nan], [3, 4]]),
        (b"18446744073709551615\n1\n", np.array([2**64 - 1, 1], "u8")),
        (b'9007199254740993\n""\n', np.ma.masked_equal([2**53 + 1, 0], 0)),
    ],
)
def test_columns_and_missing_values(data, expected):
    assert_same(decode(data, "text/csv; charset=utf-8"), expected)


def test_dates_beside_numbers_come_as_records():
    series = pd.Series([1.5, np.nan], pd.date_range("2020-01-31 06:00", periods=2, tz="Etc/GMT-2"), name="rain")
    dates, numbers = zip(*decode(series.to_csv(), "csv").tolist(), strict=True)
    assert list(dates) == list(series.index.tz_convert(None))
    assert_same(numbers, series)


@pytest.mark.parametrize(
    ("data", "format", "words"),
    [
        (b"x,y\n1,2\n3,4O\n", "csv", "line 3: '4O'"),
        (b"1,2x\n3,4\n", "csv", "line 1: '2x'"),
        (b"x,y\n1,abc\n3,4\n", "csv", "line 2: 'abc'"),
        (b"1.5\n2.5\noops\n", "csv", "line 3: 'oops'"),
        (b"#DIV/0!\n2.5\n", "csv", "line 1: '#DIV/0!'"),
        (b"x,y\n1,2\nTotal,2\n", "csv", "line 3: 'Total'"),
        (b"1,2,3\n4,5\n", "csv", "line 2 has 2 of the 3 columns"),
        (b"T\n1,5\n2,25\n", "csv", "decimal comma"),
        (b"1,5\n2\n", "csv", "decimal comma"),
        (b"1,5\n2,05\n", "csv", "decimal comma"),
        (b"x,y\n1,5,2,5\n3,5,4,5\n", "csv", "decimal comma"),
        (b"1;1.200\n2;3.400\n", "csv", "thousands"),
        (b'1,"1,200"\n2,"3,400"\n', "csv", "thousands"),
        (b"1,5;2\n2.5;3\n", "csv", "line 2: '2.5' has another decimal mark"),
        (b"1\n2\n\n3\n", "csv", "line 3 is blank"),
        (b"day,y\n01/02/2024,1\n", "csv", "YYYY-MM-DD"),
        (b"2021-02-30,1\n", "csv", "not a date"),
        (b"x,y\n", "csv", "no rows"),
        (b"", "csv", "no rows"),
        (b"PK\3\4\x14\0\0\0", "csv", "binary"),
        (b"[[1, 2], [3]]", "json", "differ in length"),
        (b'[1, "2"]', "json", "not a number"),
        (b"[1, true]", "json", "not a number"),
        (b'{"x": [1]}', "json", "list of numbers"),
        (b"[1, 2", "json", "line 1"),
        (saved(np.array([{}]), allow_pickle=True), "npy", "pickled"),
        (saved(np.arange(9))[:-3], "npy", "cut short"),
        (saved(np.arange(9)).replace(b"(9,), }" + b" " * 14, b"(999999999999999,), }"), "npy", "damaged"),
        (b"1,2", "npy", "not an NPY"),
        (b"", "netcdf", "npy, csv, json"),
    ],
)
def test_what_is_unclear_is_refused(data, format, words):
    with pytest.raises(ExplorerError, match=words):
        decode(data, format)


shapes = st.tuples(st.integers(1, 5)) | st.tuples(st.integers(1, 5), st.integers(2, 4))


@pytest.mark.parametrize("format", ["npy", "csv", "json"])
@given(arrays.arrays(st.sampled_from(["f4", ">f8", "i8", "u8", "i1"]), shapes))
def test_what_is_encoded_comes_back(format, values):
    assert_same(decode(encode(values, format), format), values)


@given(st.text('01,;. \t\n"-eax#', max_size=20), st.sampled_from(["csv", "json"]))
def test_any_text_gives_an_array_or_a_message(text, format):
    try:
        assert isinstance(decode(text, format), np.ndarray)
    except ExplorerError as error:
        assert "\n" not in str(error)
