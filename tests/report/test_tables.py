import csv
import io

import numpy as np
import pandas as pd
import pytest

from gpmpc.report import wording
from gpmpc.report.document import latex_text
from gpmpc.report.tables import Column, Table, csv_text, write_csv


@pytest.mark.parametrize("text", ["=1+1", "+A1", "-2+3", "@SUM(A1)", "\tx", "\n=1", " =1"])
@pytest.mark.parametrize("dtype", [object, "string", "category"])
def test_formulas_stay_text_in_cells_and_headings(text, dtype):
    table = pd.DataFrame({text: pd.Series([text], dtype=dtype)})
    assert list(csv.reader(io.StringIO(csv_text(table)))) == [[f"'{text}"], [f"'{text}"]]


def test_a_carriage_return_starts_no_row():
    assert csv_text(pd.DataFrame({"name": ["a\r=1"]})) == 'name\n"a\n=1"\n'


def test_numbers_and_plain_text_survive_a_csv_file(tmp_path):
    table = pd.DataFrame({"é": ['a-b, "c"', "°C"], "x": [-1.5e-9, np.nan], "n": [-3, 4], "flag": [True, False]})
    write_csv(table, tmp_path / "table.csv")
    pd.testing.assert_frame_equal(pd.read_csv(tmp_path / "table.csv"), table)


def test_a_column_of_mixed_values_keeps_its_numbers():
    table = pd.DataFrame({"value": [-1, 2, "-0.5", "=x", None], "row": 0})
    assert csv_text(table) == "value,row\n-1,0\n2,0\n-0.5,0\n'=x,0\n,0\n"
    assert csv_text(table[:0]) == "value,row\n"


def test_latex_escapes_names():
    data = pd.DataFrame({"name": [r"[a]_b & $5 \input{x} 9%"], "cost": [-2.5]})
    table = Table("t", "A #1", data, [Column("name", "Name", style="name"), Column("cost", "Cost", "%")])
    lines = latex_text(table).splitlines()
    assert {r"\caption{A \#1}", r"\begin{tabular}{lr}", r"Name & Cost (\%) \\"} < set(lines)
    assert r"{[}a{]}\_b \& \$5 \textbackslash{}input\{x\} 9\% & $-$2.50 \\" in lines


@pytest.mark.parametrize(
    ("value", "text"),
    [
        (0, "0"),
        (0.012345, "0.0123"),
        (99.96, "100"),
        (-1234.5678, "−1,235"),
        (3e-7, "3.0e−7"),
        (np.inf, "∞"),
        (None, "–"),
    ],
)
def test_numbers_read_well(value, text):
    assert wording.number(value) == text
