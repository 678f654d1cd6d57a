"""A column's cells as numbers."""

import numpy as np
import pandas as pd

from gpmpc._jit.arrays import Array, Mask
from gpmpc.errors import InputError, counted
from gpmpc.logs.log import NO_VALUE
from gpmpc.logs.reading.table import TEXT, Table

MISSING_CODES = (-999.0, -999.9, -999.99, -9999.0, -9999.9, -99999.0, -32768.0)
HIGH_CODES = (999.0, 999.9, 9999.0, 9999.9, 99999.0, 32767.0, 65535.0, -99.0, -99.9, 99.9)  # only far from the rest
SAMPLE_ROWS = 2000
_SWITCHES = {"on": "1", "true": "1", "yes": "1", "open": "1", "off": "0", "false": "0", "no": "0", "closed": "0"}
_PLAIN = r"[-+]?([0-9]+\.?[0-9]*|\.[0-9]+)(e[-+]?[0-9]+)?"
_EITHER = r"[-+]?[1-9][0-9]{0,2}[.,][0-9]{3}"  # 1.234 is about one, or about a thousand
_WITH_UNIT = r"^([-+]?[0-9][0-9.,]*)\s*(°[cf]?|%|[km]?wh?|k|ppm|w/m2|m?s|min|h)$"
_OTHER_MARK = {".": ",", ",": "."}


def read_numbers(table: Table, column: int, decimal: str | None = None) -> Array:
    """NaN where a cell holds no finite number."""
    cells = table.cells[column]
    if cells.dtype == TEXT:
        codes, distinct = pd.factorize(cells)  # measurements repeat, so each spelling is read once
        text, table.cell_units[column] = _tidy(pd.Series(distinct))
        mark = decimal or _decimal_mark(table, column, text)
        grouped = text.str.fullmatch(_grouped(mark))
        text = text.mask(grouped, text[grouped].str.replace(rf"[{_OTHER_MARK[mark]}' ]", "", regex=True))
        text = text.mask(text.str.contains(_OTHER_MARK[mark], regex=False), "").str.replace(",", ".", regex=False)
        cells = text.where(text.str.fullmatch(_PLAIN)).astype("float64[pyarrow]").take(codes)
    elif cells.dtype.kind in "Mm":
        return np.full(len(cells), np.nan)
    values = cells.to_numpy(dtype=float, na_value=np.nan)
    return np.where(np.isfinite(values), values, np.nan)


def read_measurements(table: Table, column: int, decimal: str | None = None) -> tuple[Array, Mask]:
    """The values, with NaN for missing-value codes too, and which cells are empty. Adds to the table's notes."""
    values, cells, name = read_numbers(table, column, decimal), table.cells[column], table.headers[column]
    empty = (cells == "" if cells.dtype == TEXT else cells.isna()).to_numpy(dtype=bool)
    words = np.isnan(values) & ~empty
    if cells.dtype == TEXT:
        words[words] = ~cells[words].str.lower().isin(NO_VALUE).to_numpy(dtype=bool)
    if words.any():
        example = table.quote(column, int(words.argmax()))
        if words.sum() > np.isfinite(values).sum():
            raise InputError(f"'{name}' is not a column of numbers or ON/OFF: {example}.")
        table.notes.append(f"'{name}' has {counted(words.sum(), 'cell')} that cannot be read as a number: {example}.")
    if (coded := _coded(values)).any():
        example = table.quote(column, int(coded.argmax()))
        table.notes.append(f"'{name}' has {counted(coded.sum(), 'missing-value code')}, taken as no value: {example}.")
        values[coded] = np.nan
    if np.isnan(values).all():
        raise InputError(f"'{name}' has no values.")
    return values, empty


def _coded(values: Array) -> Mask:
    coded = np.isin(values.round(3), MISSING_CODES) | (np.abs(values) > 1e30)
    doubtful = np.isin(values.round(3), HIGH_CODES)
    rest = values[np.isfinite(values) & ~coded & ~doubtful]
    if len(rest) and (span := np.ptp(rest)):
        coded |= doubtful & ((values > rest.max() + span) | (values < rest.min() - span))
    return coded


def _tidy(cells: pd.Series) -> tuple[pd.Series, str]:
    """The cells without the unit that they share, and that unit."""
    if cells.str.contains("[^ -~]").any():
        cells = cells.str.normalize("NFKC").str.replace("−", "-", regex=False)
    text, unit = cells.str.lower(), ""
    for negative in (r"^\(([0-9.,]+)\)$", r"^([0-9.,]+)-$"):  # as accountants write them
        text = text.str.replace(negative, r"-\1", regex=True)
    switches, with_unit = text.isin(list(_SWITCHES)), text.str.fullmatch(_WITH_UNIT)
    units = text[with_unit].str.replace(_WITH_UNIT, r"\2", regex=True)
    if 2 * len(units) > (text != "").sum() and units.nunique() == 1:
        text, unit = text.str.replace(_WITH_UNIT, r"\1", regex=True), cells[with_unit].iloc[0][-len(units.iloc[0]) :]
    return text.mask(switches, text[switches].map(_SWITCHES)) if switches.any() else text, unit


def _grouped(mark: str) -> str:
    return rf"[-+]?[1-9][0-9]{{0,2}}([{_OTHER_MARK[mark]}' ][0-9]{{3}})+([{mark}][0-9]*)?"


def _evident_mark(text: pd.Series) -> str | None:
    """The decimal mark of most of the cells that can be read in only one way."""
    clear = text[~text.str.fullmatch(_EITHER) & text.str.contains("[.,]")]
    votes = {
        mark: clear.str.fullmatch(rf"([-+]?[0-9]*[{mark}][0-9]*(e[-+]?[0-9]+)?|{_grouped(mark)})").sum()
        for mark in _OTHER_MARK
    }
    return max(votes, key=votes.__getitem__) if any(votes.values()) else None


def _decimal_mark(table: Table, column: int, text: pd.Series) -> str:
    """What the column shows, or else the other columns."""
    if not text.str.contains(",", regex=False).any() and table.separator == ",":
        return "."
    if (mark := _evident_mark(text)) or not text.str.fullmatch(_EITHER).any():
        return mark or "."
    others = [cells.iloc[:SAMPLE_ROWS] for _, cells in table.cells.items() if cells.dtype == TEXT]
    if len(marks := {_evident_mark(_tidy(cells)[0]) for cells in others} - {None}) == 1:
        return str(marks.pop())
    row = _tidy(table.cells[column])[0].str.fullmatch(_EITHER).argmax()
    raise InputError(
        f"in '{table.headers[column]}', {table.quote(column, int(row))}, whose mark could set off decimals "
        "or thousands. Give the decimal mark with --decimal . or --decimal ,"
    )
