"""The time column: which it is, and its cells as seconds."""

import re
import warnings
from typing import NamedTuple

import numpy as np
import pandas as pd
from pandas.tseries.api import guess_datetime_format

from gpmpc.arrays import Array
from gpmpc.errors import InputError
from gpmpc.logs.reading.numbers import read_numbers
from gpmpc.logs.reading.spelling import Spelling
from gpmpc.logs.reading.summer_time import DAY, HOUR, seconds, standard_time, without_summer_time
from gpmpc.logs.reading.table import TEXT, MissingColumnError, Table, count

SAMPLE_ROWS = 50
_NAMES = re.compile(r"time|date|date.?time|time.?stamp|zeit|datum|zeitstempel|epoch|unix.?time", re.IGNORECASE)
_PARTS = re.compile(r"year|month|day|hour|minute", re.IGNORECASE)
_DATE = (
    r"(?:[0-9]{4}[-/.][0-9]{1,2}[-/.][0-9]{1,2}|[0-9]{1,2}[-/.][0-9]{1,2}[-/.][0-9]{2,4}"
    r"|[0-9]{1,2}[- ][A-Za-z]{3,9}[- ,]+[0-9]{2,4}|[A-Za-z]{3,9} [0-9]{1,2},? [0-9]{4}|[0-9]{8}T)"
)
_CLOCK = r"[0-9]{1,3}:[0-9]{2}(:[0-9]{2}(\.[0-9]+)?)?( ?[AaPp][Mm])?"
_ZONES = {"Z": 0, "UTC": 0, "GMT": 0, "BST": 1, "CET": 1, "CEST": 2, "EET": 2, "EEST": 3}
_ZONES |= {"EST": -5, "EDT": -4, "MST": -7, "MDT": -6, "PST": -8, "PDT": -7}
_OFFSET = (
    r"^(.*[0-9]:[0-9]{2}(?:[.,][0-9]+)?(?: ?[AP]M)?) ?"
    rf"({'|'.join(_ZONES)}|(?:UTC|GMT)?[-+][0-9]{{1,2}}(?::?[0-9]{{2}})?)$"
)
_YEAR_LAST = r"^([0-9]{1,2})[-/.]([0-9]{1,2})[-/.]([0-9]{4}|[0-9]{2})\b,?"
_ALL_SHORT = r"^([0-9]{2})[-/.]([0-9]{2})[-/.]([0-9]{2})\b"
_SECONDS_IN = {"ms": 1e-3, "s": 1, "sec": 1, "seconds": 1, "min": 60, "minutes": 60, "h": HOUR, "hours": HOUR}
_SECONDS_IN |= {"d": DAY, "days": DAY}
_LAYOUTS = [  # those that pandas does not guess
    f"{day} {clock}" for day in ("%Y-%m-%d", "%d-%b-%y") for clock in ("%I:%M %p", "%I:%M:%S %p", "%H:%M", "%H:%M:%S")
]
_SERIAL_OF_1970 = 25569  # spreadsheets count days


class Stamps(NamedTuple):
    time: Array
    """Seconds by row of the table; NaN where there is no stamp."""
    calendar: bool
    utc_offset: float | None = None


def time_columns(table: Table, name: str | None) -> list[int]:
    """The column that is named or obvious; or two, of dates and of times of day; or none."""
    if name is not None:
        try:
            columns = [table.find(name)]
        except MissingColumnError:
            if "," not in name:
                raise
            return [table.find(part) for part in name.split(",", 1)]
    else:
        every = range(len(table.headers))
        dated = [column for column in every if _looks_like(table, column, _DATE + ".*", "M")]
        named = [column for column in every if _NAMES.fullmatch(table.name(column))]
        columns = [column for column in dated if column in named] or dated or named
        columns = columns or [column for column in every if _counts_time(table, column)]
        hints = [
            each for each in every if _looks_like(table, each, f".*{_CLOCK}.*") or _PARTS.fullmatch(table.name(each))
        ]
        if hints and not columns:
            table.notes.append(
                f"'{table.headers[hints[0]]}' was not read as the time, so the rows count as consecutive and gaps go "
                "unseen. Put date and time in one column, and name it with --time."
            )
        if len(columns) > 1:
            choice = " or ".join(f"'{table.headers[column]}'" for column in columns)
            raise InputError(f"the time could be in {choice}. Choose with --time.")
    for column in columns:
        for own, other, order in ((_DATE, _CLOCK, 1), (_CLOCK, _DATE, -1)):
            if _looks_like(table, column, own):
                partners = [each for each in range(len(table.headers)) if _looks_like(table, each, other)]
                return [column, *partners[:1]][::order]
    return columns


def read_stamps(table: Table, columns: list[int], spelling: Spelling) -> Stamps:
    """Adds to the table's notes."""
    cells = table.cells[columns[0]]
    if cells.dtype.kind == "M" and len(columns) == 1:
        local = seconds(cells.dt.tz_localize(None))
        stamps = _on_one_clock(table, local, None if cells.dt.tz is None else local - seconds(cells), spelling)
    elif len(columns) == 1 and (cells.dtype != TEXT or _looks_like(table, columns[0], r"[-+]?[0-9]*[.,]?[0-9eE+]+")):
        stamps = _from_numbers(table, columns[0], spelling)
    elif _looks_like(table, columns[0], _CLOCK):
        elapsed = pd.to_timedelta(cells.str.replace(r"^([0-9]+:[0-9]+)$", r"\1:00", regex=True), errors="coerce")
        stamps = Stamps(elapsed.dt.total_seconds().to_numpy(dtype=float), calendar=False)
        if (np.diff(stamps.time) < -DAY / 4).any():
            raise InputError(f"'{table.headers[columns[0]]}' has times of day and no dates. Add a column of dates.")
    else:
        text = (
            cells.astype(TEXT) if len(columns) == 1 else cells.astype(TEXT) + " " + table.cells[columns[1]].astype(TEXT)
        )
        text, offsets = _split_offsets(text.fillna(""))
        local = _dates(table, columns[0], text, spelling.dates)
        _check_readable(table, columns[0], local)
        stamps = _on_one_clock(table, local, offsets, spelling)
    if np.isnan(stamps.time).all():
        _check_readable(table, columns[0], stamps.time)
    return stamps


def _looks_like(table: Table, column: int, pattern: str, kinds: str = "") -> bool:
    cells = table.cells[column]
    if cells.dtype != TEXT:
        return cells.dtype.kind in kinds
    sample = cells[cells != ""].iloc[:SAMPLE_ROWS]
    return bool(2 * sample.str.fullmatch(pattern).sum() > len(sample))


def _counts_time(table: Table, column: int) -> bool:
    """Whether a column rises evenly, and is called t or has the size of Unix time or of a spreadsheet's days."""
    values = pd.to_numeric(table.cells[column].iloc[:SAMPLE_ROWS], errors="coerce").to_numpy(float, na_value=np.nan)
    waits = np.diff(values)
    if len(waits) < 2 or not (waits > 0).all() or np.mean(np.abs(waits / np.median(waits) - 1) < 0.01) < 0.75:
        return False
    days = _SERIAL_OF_1970 < values[0] < 3 * _SERIAL_OF_1970 and waits.min() < 1
    return bool(table.name(column) == "t" or days or 6e8 < values[0] < 4e9 or 6e11 < values[0] < 4e12)


def _check_readable(table: Table, column: int, time: Array) -> None:
    unread = np.isnan(time) & (table.cells[column] != "").to_numpy(dtype=bool)
    example = table.quote(column, int(unread.argmax()))
    if unread.sum() > max(2, len(time) // 10) or np.isnan(time).all():
        raise InputError(
            f"'{table.headers[column]}' cannot be read as time: {example}. "
            "Write times as in 2025-01-31 18:00, or choose another column with --time."
        )
    if unread.any():
        table.notes.append(f"{count(unread.sum(), 'time stamp')} cannot be read: {example}.")


def _from_numbers(table: Table, column: int, spelling: Spelling) -> Stamps:
    values = read_numbers(table, column, spelling.decimal)
    _check_readable(table, column, values)
    middle, unit = np.nanmedian(values), _SECONDS_IN.get(table.unit(column).lower())
    for digits, layout in ((8, "%Y%m%d"), (10, "%Y%m%d%H"), (12, "%Y%m%d%H%M"), (14, "%Y%m%d%H%M%S")):
        if not unit and 1950 < middle / 10 ** (digits - 4) < 2100:
            local = _parse(pd.Series(values).map("{:.0f}".format), layout)
            if (np.isnan(local) == np.isnan(values)).all():
                return _on_one_clock(table, local, None, spelling)
    for per_second in (1, 1e3, 1e6, 1e9):
        if 6e8 < middle / per_second < 4e9:  # Unix time, from 1989 to 2096
            return _on_one_clock(table, values / per_second, np.zeros(len(values)), spelling)
    could_be_days = _SERIAL_OF_1970 < np.nanmin(values) <= np.nanmax(values) < 3 * _SERIAL_OF_1970
    if not unit and could_be_days and np.nanmax(values % 1) > 0:
        table.notes.append(f"'{table.headers[column]}' was read as a spreadsheet's dates, which count days.")
        return _on_one_clock(table, ((values - _SERIAL_OF_1970) * DAY).round(), None, spelling)
    if not unit:
        name = table.name(column)
        table.notes.append(f"'{name}' was read as seconds. If it is not, give its unit in the header: '{name} [min]'.")
    return Stamps(values * (unit or 1), calendar=False)


def _split_offsets(text: pd.Series) -> tuple[pd.Series, Array | None]:
    """The stamps without their offsets from UTC, and those in seconds."""
    marked = text.str.fullmatch(_OFFSET)
    if not marked.any():
        return text, None
    codes, spellings = pd.factorize(text.str.replace(_OFFSET, r"\2", regex=True).where(marked, ""))

    def offset(spelt: str) -> float:
        if match := re.search(r"([-+])(\d{1,2}?):?(\d\d)?$", spelt):
            return int(match[1] + "1") * (int(match[2]) * HOUR + int(match[3] or 0) * 60)
        return _ZONES.get(spelt, np.nan) * HOUR

    return text.str.replace(_OFFSET, r"\1", regex=True), np.array([offset(spelt) for spelt in spellings])[codes]


def _on_one_clock(table: Table, local: Array, offsets: Array | None, spelling: Spelling) -> Stamps:
    if offsets is None:
        time, offset = without_summer_time(local, spelling.timezone, table.notes)
        return Stamps(time, True, offset)
    if (bare := np.isnan(offsets) & np.isfinite(local)).any():
        place = f"{table.place} {table.cells.index[bare.argmax()]}"
        raise InputError(f"the time in {place} has no offset from UTC, and others have. Give all or none an offset.")
    if spelling.timezone:
        time, offset = standard_time(local - offsets, spelling.timezone)
        return Stamps(time, True, offset)
    winter = float(np.nanmin(offsets))
    return Stamps(local - offsets + winter, True, winter / HOUR)


def _dates(table: Table, column: int, text: pd.Series, order: str | None) -> Array:
    year_last = text.str.match(_YEAR_LAST).to_numpy(dtype=bool)
    if not year_last.any():
        return _year_first(text)
    if order == "ymd" or (not order and text.str.match(_ALL_SHORT).any()):
        time = _year_first(text.str.replace(_ALL_SHORT, r"20\1-\2-\3", regex=True))
        if order or (np.isfinite(time[year_last]).all() and _runs_through_midnight(time)):
            return time
    order = order or _evident_order(table, column, text)
    readings = {}
    for name, layout in (("dmy", r"\3-\2-\1"), ("mdy", r"\3-\1-\2")):
        if order in (None, name):
            turned = text.str.replace(_YEAR_LAST, layout, regex=True)
            readings[name] = _year_first(turned.str.replace(r"^([0-9]{2}-[0-9])", r"20\1", regex=True))
    if order:
        return readings[order]
    if np.isnan(readings["mdy"]).all() or np.array_equal(readings["dmy"], readings["mdy"], equal_nan=True):
        return readings["dmy"]
    if len(unbroken := [time for time in readings.values() if _runs_through_midnight(time)]) == 1:
        return unbroken[0]
    if text[year_last].str.match(r"[0-9]+\.").all():  # no country writes the month first with dots
        return readings["dmy"]
    example = table.quote(column, int((np.abs(readings["dmy"] - readings["mdy"]) > 0).argmax()))
    raise InputError(f"{example}, which could have the day or the month first. Say which: --dates dmy or --dates mdy.")


def _runs_through_midnight(time: Array) -> bool:
    """Read in the wrong order, a log leaps by a month or a year each midnight."""
    time = np.sort(time[np.isfinite(time)])
    overnight = np.diff(time)[np.diff(time // DAY) > 0]
    return bool(len(overnight) and np.median(overnight) < DAY)


def _evident_order(table: Table, column: int, text: pd.Series) -> str | None:
    """A number above 12 is a day."""
    starts = {"dmy": r"(?:1[3-9]|[23][0-9])[-/.][0-9]", "mdy": r"[0-9]{1,2}[-/.](?:1[3-9]|[23][0-9])[-/.]"}
    shown = {order: text.str.match(start) for order, start in starts.items()}
    rows = {order: int(found.argmax()) for order, found in shown.items() if found.any()}
    if len(rows) > 1:
        raise InputError(
            f"{table.quote(column, rows['dmy'])}, with the day first, but {table.quote(column, rows['mdy'])}, with "
            "the month first. Write all dates one way, as in 2025-01-31."
        )
    return next(iter(rows), None)


def _year_first(text: pd.Series) -> Array:
    """Dates that leave no doubt: the year leads, or the month has a name."""
    text = text.str.replace(r"^([0-9]{4})[/.]([0-9]{1,2})[/.]", r"\1-\2-", regex=True)
    day_end = text.str.contains(r"[ T]24:00(?::00)?$").to_numpy(dtype=bool)
    text = text.str.replace(r"[ T]24:00(:00)?$", r" 00:00\1", regex=True)
    dated = text.str.contains(_DATE).to_numpy(dtype=bool)
    time = _parse(text.where(dated, ""), "ISO8601")
    for _ in range(6):  # one spelling at a time
        left = np.flatnonzero(np.isnan(time) & dated)
        with warnings.catch_warnings(action="ignore"):
            layouts = {guess_datetime_format(cell) for cell in text.iloc[left[:: len(left) // 8 + 1]]}
        usable = [layout for layout in layouts if layout and not re.search("%[zZ]|%Y.%d.%m", layout)]
        for layout in [*_LAYOUTS, *sorted(usable)]:
            unread = left[np.isnan(time[left])]
            time[unread] = _parse(text.iloc[unread], layout)
        if np.isnan(time[left]).all():
            break
    return time + DAY * day_end


def _parse(text: pd.Series, layout: str) -> Array:
    return seconds(pd.to_datetime(text, format=layout, errors="coerce", utc=True))
