import numpy as np
import pandas as pd
import pytest

from gpmpc.errors import InputError

LAYOUTS = ["%d/%m/%Y %H:%M", "%m/%d/%Y %I:%M %p", "%d.%m.%y %H:%M:%S", "%Y/%m/%d %H:%M", "%d %b %Y %H:%M"]
LAYOUTS += ["%b %d, %Y %I:%M %p", "%Y-%m-%dT%H:%M:%SZ", "%Y%m%d%H%M", "%d-%b-%y %I:%M:%S %p", "%Y%m%dT%H%M%S"]
LAYOUTS += ["%y-%m-%d %H:%M", "%d/%m/%y %H:%M", "%Y-%m-%d %H:%M CET", "%d-%b-%y %I:%M:%S %p EST"]
CHANGES = [("Europe/Zurich", "2025-03-29"), ("Europe/Zurich", "2025-10-25"), ("Europe/London", "2025-10-25")]
CHANGES += [("America/Chicago", "2025-03-08"), ("America/Chicago", "2025-11-01"), ("Australia/Sydney", "2025-04-05")]
WINTER = {"Europe/Zurich": 1, "Europe/London": 0, "America/Chicago": -6, "Australia/Sydney": 10}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_date_spellings(layout, plain, read, assert_plain):
    assert_plain(read(plain.assign(time=plain["time"].dt.strftime(layout))))


@pytest.mark.parametrize(("per_second", "start"), [(1, 0), (1000, 0), (1 / 86400, 25569)])
def test_unix_time_and_spreadsheet_days(per_second, start, plain, read, assert_plain):
    stamps = plain["time"].to_numpy("M8[s]").astype(float) * per_second + start
    assert_plain(read(plain[["y", "u"]].assign(logged=stamps)))


def test_elapsed_time_takes_its_unit_from_the_header(read):
    signals = read("time [min],y,u\n0,1,2\n5,2,3\n10,3,4\n").log.signals
    assert (signals.step_seconds, signals.calendar) == (300, False)


def test_a_time_that_is_passed_over_is_mentioned(plain, read):
    (note,) = read(plain[["y", "u"]].assign(hour=plain["time"].dt.hour)).notes
    assert "'hour' was not read as the time" in note


def test_midnight_as_24(read):
    log = read("time,y,u\n2025-01-06 23:00,1,2\n2025-01-06 24:00,2,3\n2025-01-07 01:00,3,4\n").log
    assert np.diff(log.time).tolist() == [3600, 3600]


def test_day_or_month_first_is_asked_for(read):
    text = "time,y,u\n01/02/2025 10:00,1,2\n01/02/2025 11:00,2,3\n"
    with pytest.raises(InputError, match=r"line 2 has '01/02/2025 10:00'.*--dates dmy"):
        read(text)
    for order, day in (("dmy", "2025-02-01"), ("mdy", "2025-01-02")):
        assert read(text, dates=order).log.time[0] == pd.Timestamp(f"{day} 10:00").timestamp()


def test_dates_in_both_orders_are_refused(read):
    with pytest.raises(InputError, match=r"line 2 .* day first, but line 3 .* month first"):
        read("time,y,u\n13/01/2025 10:00,1,2\n01/14/2025 10:00,2,3\n")


def test_gaps_split_the_log_and_are_counted(plain, read):
    plain.loc[30, "u"] = np.nan
    reading = read(plain.drop(range(80, 120)))
    log, rows = reading.log, reading.log.origins(0, 1)
    regressors = np.column_stack([log.outputs[0, rows], log.inputs[0, rows]])
    np.testing.assert_allclose(np.linalg.lstsq(regressors, log.outputs[0, rows + 1, 0])[0], [0.9, 0.1], atol=1e-7)
    assert "Dropped 1 of 160 rows for a missing value: 'u' in 1" in reading.notes[0]
    assert "2 gaps, of 41 steps" in reading.notes[1]


@pytest.mark.parametrize("order", [[0, 2, 1, *range(3, 200)], [*range(200), 7], range(199, -1, -1)])
def test_rows_in_any_order(order, plain, read, assert_plain):
    assert_plain(read(plain.iloc[list(order)]))


@pytest.mark.parametrize("resample", [None, "15min"])
def test_jittered_stamps(resample, plain, read, assert_plain):
    jitter = pd.to_timedelta(np.random.default_rng(1).integers(-5, 6, 200), "s")
    assert_plain(read(plain.assign(time=plain["time"] + jitter), resample=resample))


def test_two_values_at_one_time(plain, read):
    plain.loc[11, "time"] = plain.loc[10, "time"]
    with pytest.raises(InputError, match="lines 12 and 13 have the same time, but 'y'"):
        read(plain)


@pytest.mark.parametrize(("zone", "day"), CHANGES)
@pytest.mark.parametrize("form", ["offsets", "bare", "zone given", "newest first", "hourly"])
def test_summer_time_gives_one_even_axis(zone, day, form, plain, read, assert_plain):
    utc = pd.date_range(day, periods=200, freq="1h" if form == "hourly" else "15min", tz="UTC")
    local = utc.tz_convert(zone)
    table = plain.assign(time=local if form == "offsets" else local.tz_localize(None))
    reading = read(table[::-1] if form == "newest first" else table, timezone=zone if form == "zone given" else None)
    assert_plain(reading, utc.tz_localize(None) + pd.Timedelta(hours=WINTER[zone]))
    known = form in ("offsets", "zone given")
    assert reading.log.signals.utc_offset == (3600 * WINTER[zone] if known else None)
    assert any("summer time" in note for note in reading.notes) != known


def test_a_repeated_hour_in_no_order_is_dropped_and_counted(plain, read):
    local = pd.date_range("2025-10-25", periods=200, freq="15min", tz="Europe/Zurich").tz_localize(None)
    reading = read(plain.assign(time=local).sort_values("time"))
    assert len(reading.log) == 192
    assert any("8 rows in doubt" in note for note in reading.notes)


@pytest.mark.parametrize("day", ["2025-03-29", "2025-10-25"])
@pytest.mark.parametrize("copies", [1, 2])
def test_a_clock_without_summer_time_is_left_alone(day, copies, plain, read, assert_plain):
    plain["time"] = pd.date_range(day, periods=200, freq="15min")
    assert_plain(read(pd.concat([plain] * copies)))


def test_resampling_samples_outputs_and_averages_inputs(plain, read):
    log = read(plain, resample="1h").log
    np.testing.assert_allclose(log.outputs[0, :, 0], plain["y"][::4])
    np.testing.assert_allclose(log.inputs[0, :, 0], plain["u"].to_numpy().reshape(-1, 4).mean(axis=1))


def test_resampling_keeps_gaps_and_constants(plain, read):
    log = read(plain.assign(u=0.1).drop(range(80, 120)), resample="1h").log
    assert log.segments.tolist() == [[0, 20], [20, 40]]
    assert (log.inputs == 0.1).all()


@pytest.mark.parametrize("blanks", [False, True])
def test_rows_written_only_on_change(blanks, read):
    random = np.random.default_rng(2)
    full = pd.DataFrame((random.random((3000, 2)) < [0.1, 0.02]).cumsum(axis=0) % 7, columns=["y", "u"])
    full.index = pd.date_range("2025-01-06", periods=3000, freq="1min", name="time")
    changed = full.diff() != 0
    written = (full.where(changed) if blanks else full)[changed.any(axis=1)].reset_index()
    with pytest.raises(InputError, match="--resample"):
        read(written)
    log = read(written, resample="10min").log
    np.testing.assert_allclose(log.outputs[0, :295, 0], full["y"][:2950:10])
    np.testing.assert_allclose(log.inputs[0, :295, 0], full["u"].resample("10min").mean()[:295], atol=1e-9)


@pytest.mark.parametrize("resample", [None, "15min"])
def test_a_shift_moves_a_column_in_time_and_not_across_gaps(resample, plain, read):
    log = read(plain.drop(range(80, 120)), shifts={"u": "1h"}, resample=resample).log
    rows = np.r_[4:80, 124:200]
    np.testing.assert_allclose(log.outputs[0, :, 0], plain["y"][rows])
    np.testing.assert_allclose(log.inputs[0, :, 0], plain["u"][rows - 4])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"resample": "15"}, "not a duration"),
        ({"resample": "0s"}, "longer than zero"),
        ({"resample": "1ms"}, "Choose another step"),
        ({"shifts": {"u": "10min"}}, "whole steps"),
        ({"shifts": {"time": "1h"}}, "not one of the chosen"),
        ({"shifts": {"u": "2400h"}}, "fewer than 2"),
        ({"timezone": "Europe/Zurik"}, "Europe/Zurich"),
        ({"time": "y"}, "used twice"),
    ],
)
def test_a_wrong_option_is_named(options, message, plain, read):
    with pytest.raises(InputError, match=message):
        read(plain, **options)
