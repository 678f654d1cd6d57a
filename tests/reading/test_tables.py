import numpy as np
import pytest

from gpmpc.errors import InputError
from gpmpc.logs.reading import describe_columns, read_log

FORMS = {
    "semicolons and decimal commas": lambda text: text.replace(",", ";").replace(".", ","),
    "tabs": lambda text: text.replace(",", "\t"),
    "spaces": lambda text: text.replace(" ", "T").replace(",", "   "),
    "a space after each comma": lambda text: text.replace(",", ", "),
    "a byte-order mark and Windows line ends": lambda text: "\ufeff" + text.replace("\n", "\r\n"),
    "capitals": str.upper,
    "titles": lambda text: "sep=,\nRoom 4, east wing, second floor, north\nExported,2025-02-01\n\n" + text,
    "groups above the names": lambda text: ",Room,Heating\n" + text,
    "empty rows": lambda text: text.replace("\n", "\n\n,,\n", 5),
    "trailing separators": lambda text: text.replace("\n", ",\n"),
    "totals": lambda text: text + "Total,4000,4000\n",
    "two exports joined": lambda text: text + text,
    "an unnamed last column": lambda text: text.replace("\n", ",7\n").replace("u,7", "u,"),
    "semicolons in a remark": lambda text: text.replace("\n", ",a;b\n").replace("a;b", "remark", 1),
    "date and time apart": lambda text: "date," + text.replace(" ", ","),
}


@pytest.mark.parametrize("form", FORMS)
def test_a_form_of_the_file_gives_the_plain_result(form, plain, read, assert_plain):
    assert_plain(read(FORMS[form](plain.to_csv(index=False))))


@pytest.mark.parametrize("header", ["time,y [°C],u (kW)", "time,y,u\n,°C,[kW]"])
def test_units_come_from_the_header(header, plain, read, assert_plain):
    reading = read(plain.to_csv(index=False).replace("time,y,u", header))
    assert_plain(reading)
    assert reading.log.signals.units == {"y": "°C", "u": "kW"}
    assert reading.notes == []


@pytest.mark.parametrize("indexed", [False, True])
def test_parquet(indexed, plain, assert_plain, tmp_path):
    plain["time"] = plain["time"].dt.tz_localize("Asia/Singapore")
    (plain.set_index("time") if indexed else plain).to_parquet(tmp_path / "log.parquet")
    reading = read_log(tmp_path / "log.parquet", ["y"], ["u"])
    assert_plain(reading, plain["time"].dt.tz_localize(None))
    assert reading.log.signals.utc_offset == 8 * 3600


def test_without_a_time_column_rows_are_consecutive(plain, read):
    plain.loc[50, "u"] = np.nan
    log = read(plain[["y", "u"]]).log
    assert not log.signals.calendar
    assert log.segments.tolist() == [[0, 50], [50, 199]]


@pytest.mark.parametrize("words", [("ON", "OFF"), ("true", "False")])
def test_switches_are_one_and_zero(words, plain, read):
    log = read(plain.assign(u=np.where(plain["u"] > 20, *words))).log
    np.testing.assert_array_equal(log.inputs[0, :, 0], plain["u"] > 20)


@pytest.mark.parametrize("cell", ["-999", "-9999.0", "9999", "99.9", "#DIV/0!", "inf", "about 20"])
def test_a_code_or_a_word_is_no_measurement(cell, plain, read):
    plain["y"] = plain["y"].astype(str).mask(plain.index == 10, cell)
    reading = read(plain)
    assert len(reading.log) == 199
    assert f"line 12 has '{cell}'" in reading.notes[0]


def test_a_doubtful_decimal_mark_is_settled_by_the_data_or_the_user(read):
    text = "y;u\n1.234;1\n2.345;0\n"
    with pytest.raises(InputError, match=r"line 2 has '1\.234'.*--decimal"):
        read(text)
    assert read(text, decimal=".").log.outputs[0, 0, 0] == 1.234
    assert read(text, decimal=",").log.outputs[0, 0, 0] == 1234
    assert read(text + "3;0,5\n").log.outputs[0, 0, 0] == 1234
    assert read(text + "0.345;1\n").log.outputs[0, 0, 0] == 1.234
    assert read('y,u\n"1,234.5",1\n"2,000",0\n').log.outputs[0, :, 0].tolist() == [1234.5, 2000]


@pytest.mark.parametrize("cell", ["−1.5", "(1.5)", "1.5-", "－１．５", "-15e-1"])
def test_spellings_of_a_number(cell, read):
    assert read(f"y,u\n2.5,0\n{cell},1\n").log.outputs[0, :, 0].tolist() == [2.5, -1.5]


def test_a_line_that_is_cut_short_is_dropped(read):
    reading = read("y,u,v\n20.5,1,0\n21.5,1,0\n22.5,1\n")
    assert len(reading.log) == 2
    assert "first line 4" in reading.notes[0]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "is empty"),
        ("y,u\n", "no rows"),
        ("1,2\n3,4\n", "names the columns"),
        ("yy,u\n1,2\n3,4\n", "Did you mean 'yy'"),
        ("y,y,u\n1,2,3\n3,4,5\n", "column 1.*column 2"),
        ("y,u\n1,2\n3,4,5\n", "line 3 has 3 cells"),
        ("y,u\n1,low\n3,high\n", "'u' is not a column of numbers.*line 2 has 'low'"),
        ("y,u\n1,\n3,\n", "'u' has no values"),
        ("y,u\n1,2\n", "at least 2 rows"),
    ],
)
def test_a_mistake_is_named(text, message, read):
    with pytest.raises(InputError, match=f"log.csv: .*{message}"):
        read(text)


def test_another_encoding_must_be_named(tmp_path):
    (path := tmp_path / "log.csv").write_text("y [°C]\n1\n2\n", encoding="cp1252")
    with pytest.raises(InputError, match="--encoding"):
        read_log(path, ["y"], [])
    assert read_log(path, ["y"], [], encoding="cp1252").log.signals.units == {"y": "°C"}


def test_columns_are_listed_with_ranges_and_gaps(plain, tmp_path):
    plain.assign(u=plain["u"].mask(plain.index < 3), site="east").drop(range(80, 120)).to_csv(tmp_path / "log.csv")
    listed = describe_columns(tmp_path / "log.csv").set_index("column")
    assert listed.loc["time", "remark"] == "time, every 15min, 1 gap"
    assert listed.loc["u", "missing"] == 3
    assert float(listed.loc["u", "most"]) == plain["u"].drop(range(80, 120))[3:].max()
    assert "not a column of numbers" in listed.loc["site", "remark"]
