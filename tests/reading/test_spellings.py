"""Any spelling of the same instants gives the same log, whatever its first row holds."""

import numpy as np
import pandas as pd
import pytest

from gpmpc.errors import InputError
from gpmpc.logs.reading import read_log

ZONES = ["America/Chicago", "Europe/Zurich", "Asia/Kolkata", "America/St_Johns", "Australia/Sydney", "Europe/London"]
WINTER = dict(zip(ZONES, 3600 * np.array([-6, 1, 5.5, -3.5, 10, 0]), strict=True))
WITH_OFFSET = ["%Y-%m-%dT%H:%M:%S%z", "%Y%m%dT%H%M%S%z", "%Y%m%dT%H%M%z", "%Y-%m-%d %H:%M:%S.%f %z"]
WITH_OFFSET += ["%d.%m.%y %H:%M UTC%z", "%m/%d/%Y %I:%M %p %z", "%a %b %d %Y %H:%M:%S GMT%z (%Z)"]
WITH_OFFSET += ["%Y-%m-%dT%H:%M%z[Some/Zone]", "%a, %d %b %Y %H:%M:%S %z"]
BARE = ["%Y-%m-%d %H:%M", "%d.%m.%y %H:%M", "%y-%m-%d %H:%M", "%m/%d/%y %I:%M %p", "%Y%m%d%H%M%S", "%d-%b-%y %H:%M"]


def drawn(seed):
    """Instants of at least three days from 1995 to 2035 with a gap, their Unix times, and a zone."""
    random = np.random.default_rng(seed)
    step = random.choice([900, 1800, 3600])
    unix = 3600 * random.integers(220_000, 570_000) + step * np.delete(np.arange(320), range(100, 110))
    zone = ZONES[seed % len(ZONES)]
    return pd.to_datetime(unix, unit="s", utc=True).tz_convert(zone), unix, zone


def spellings(instants, unix):
    """Headers and cells that state the instants in full."""
    yield from (("time", instants.strftime(layout)) for layout in WITH_OFFSET)
    utc = instants.tz_convert("UTC")
    yield from (("when", utc.strftime(layout)) for layout in ("%Y%m%dT%H%M%SZ", "%Y-%m-%dT%H:%M:%Sz"))
    yield "time_utc", utc.strftime("%Y-%m-%d %H:%M")
    yield "Date Time, GMT-03:30", (utc - pd.Timedelta(hours=3.5)).strftime("%m/%d/%Y %H:%M")
    yield "Time (UTC)", unix / 86400 + 25569
    yield "logged", [f"{second:,}" for second in unix]
    for unit, ticks in (("s", 1), ("ms", 10**3), ("µs", 10**6), ("ns", 10**9)):
        yield from ((header, unix * ticks) for header in ("ts", f"time [{unit}]"))


def table(header, cells):
    return pd.DataFrame({"y": np.sin(np.arange(len(cells)) / 9), header: cells, "u": np.arange(len(cells)) % 3})


@pytest.mark.parametrize("seed", range(4))
def test_stated_instants_are_kept(seed, read):
    instants, unix, zone = drawn(seed)
    for header, cells in spellings(instants, unix):
        written = table(header, cells)[:: 1 if seed % 2 else -1]
        log = read(written).log
        np.testing.assert_array_equal(log.time - log.signals.utc_offset, unix, str(written[:1]))
        log = read(written, timezone=zone).log
        np.testing.assert_array_equal(log.time, unix + WINTER[zone], str(written[:1]))
        assert log.signals.utc_offset == WINTER[zone]


@pytest.mark.parametrize("seed", range(6, 12))
def test_local_stamps_get_their_offset_from_the_zone(seed, read, tmp_path):
    instants, unix, zone = drawn(seed)
    table("time", instants).to_parquet(tmp_path / "log.parquet")
    logs = [read(table("time", instants.strftime(layout)), timezone=zone).log for layout in BARE]
    for log in [*logs, read_log(tmp_path / "log.parquet", ["y"], ["u"]).log]:
        np.testing.assert_array_equal(log.time, unix + WINTER[zone])
        assert log.signals.utc_offset == WINTER[zone]
    assert read(table("time", instants.strftime(BARE[0]))).log.signals.utc_offset is None


@pytest.mark.parametrize(("seed", "first"), [(0, ""), (1, "0"), (2, "start"), (3, "the last")])
def test_the_first_row_does_not_change_the_others(seed, first, read):
    instants, unix, _ = drawn(seed + 20)
    for header, cells in spellings(instants, unix):
        written = table(header, cells).astype(str)
        rest = read(written[1:]).log
        written.iloc[0] = written.iloc[-1] if first == "the last" else ["0", first, "0"]
        log = read(written).log
        assert log.signals == rest.signals, header
        np.testing.assert_array_equal(log.time[-len(rest) :], rest.time, header)


@pytest.mark.parametrize("start", [0, 30_000, 45_000, 20_250_106, 700_000_000])
@pytest.mark.parametrize(
    ("header", "unit"),
    [
        ("time [ms]", 1e-3),
        ("Zeit (min)", 60),
        ("elapsed_ms", 1e-3),
        ("t [µs]", 1e-6),
        ("Time/h", 3600),
        ("days", 86400),
    ],
)
def test_a_stated_unit_beats_the_size_of_the_numbers(start, header, unit, read):
    step = 600_000 if unit < 1 else 0.25
    reading = read(table(header, start + step * np.arange(3000)))
    signals = reading.log.signals
    assert (signals.step_seconds, signals.calendar, reading.notes) == (pytest.approx(step * unit), False, [])


@pytest.mark.parametrize(("start", "step"), [(41_000, 0.5), (60_000, 0.01), (27_000, 0.25), (0, 60_000)])
def test_seconds_are_not_taken_for_dates(start, step, read):
    reading = read(table("time", start + step * np.arange(30_000)))
    assert (reading.log.signals.step_seconds, reading.log.signals.calendar) == (step, False)
    assert "read as seconds" in reading.notes[0]


@pytest.mark.parametrize("form", ["index", "column", "text"])
def test_durations_are_elapsed_time(form, read, tmp_path):
    written = table("since", pd.to_timedelta(np.r_[0:150, 160:200] * 20, unit="min"))
    if form == "text":
        log = read(written).log
    else:
        (written.set_index("since").rename_axis(None) if form == "index" else written).to_parquet(tmp_path / "a.pq")
        log = read_log(tmp_path / "a.pq", ["y"], ["u"]).log
    assert (log.signals.step_seconds, log.signals.calendar, len(log.segments)) == (1200, False, 2)


def test_a_unit_may_surrogate_the_cells(read):
    assert read(table("time", [f"{250 * row:,} ms" for row in range(80)]), decimal=".").log.signals.step_seconds == 0.25


def test_two_digit_years_run_through_2000(read):
    time = pd.date_range("1999-12-29", periods=150, freq="h")
    for layout in ("%d/%m/%y %H:%M", "%y-%m-%d %H:%M"):
        log = read(table("time", time.strftime(layout))).log
        np.testing.assert_array_equal(log.time, time.to_numpy("M8[s]").astype(float))


@pytest.mark.parametrize(
    ("header", "cells"),
    [("time [weeks]", np.arange(50)), ("time", [f"2025-01-06T{hour:02}:00+17:00" for hour in range(24)])],
)
def test_a_unit_or_offset_that_is_not_understood_is_refused(header, cells, read):
    with pytest.raises(InputError, match="'time'"):
        read(table(header, cells))


def test_a_column_that_may_be_the_time_is_named_and_a_row_number_is_not(read):
    random = np.random.default_rng(0)
    for cells in (np.r_[0:60, 70:90], random.uniform(1, 9, 80).cumsum(), 1.7e9 + 60 * random.permutation(80)):
        assert "'x' was not read as the time" in read(table("x", cells)).notes[0]
    assert read(table("x", np.arange(1, 81))).notes == []
