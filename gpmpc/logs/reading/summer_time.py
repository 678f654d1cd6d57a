"""Local clock readings on one even axis, that of the site's winter time."""

from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd

from gpmpc._jit.arrays import Array
from gpmpc.errors import counted
from gpmpc.logs.log import DAY, HOUR

# One zone for each common rule of when the clocks change.
_RULES = (
    "Europe/Berlin",
    "Europe/London",
    "Europe/Helsinki",
    "America/New_York",
    "Australia/Sydney",
    "Pacific/Auckland",
)


def seconds(dates: pd.Series | pd.DatetimeIndex) -> Array:
    """Since 1970, with NaN for a missing date."""
    index = pd.DatetimeIndex(dates)
    instants = (index.tz_convert(None) if index.tz else index).to_numpy().astype("M8[us]")
    return (instants - np.datetime64(0, "us")) / np.timedelta64(1, "s")


def standard_time(utc: Array, zone: str) -> tuple[Array, float]:
    """The zone's winter time, and its offset in seconds."""
    year = int(np.clip(1970 + np.nanmedian(utc) // (365.25 * DAY), 1900, 2200))
    offset = min(datetime(year, month, 1, tzinfo=ZoneInfo(zone)).utcoffset() or timedelta() for month in (1, 7))
    return utc + offset.total_seconds(), offset.total_seconds()


def without_summer_time(local: Array, zone: str | None, notes: list[str]) -> tuple[Array, float | None]:
    """The times, NaN where a stamp fits no instant or two; and the offset in seconds, if the zone is given."""
    known = np.flatnonzero(np.isfinite(local))
    if (np.diff(local[known]) < 0).sum() > (np.diff(local[known]) > 0).sum():
        known = known[::-1]
    rule = zone or next((rule for rule in _RULES if _follows(local[known], rule)), None)
    if rule is None or not len(known):
        return local, None
    time = local.copy()
    time[known], offset = standard_time(_utc(local[known], rule), rule)
    if not zone:
        notes.append(
            "The clock skips or repeats the hour in which summer time starts or ends, so summer times were moved "
            "back by an hour. If the clock has no summer time, give --timezone UTC."
        )
    if lost := np.isnan(time[known]).sum():
        notes.append(f"A change of summer time leaves the time of {counted(lost)} in doubt.")
    return time, offset if zone else None


def _both_readings(local: Array, zone: str) -> tuple[Array, Array]:
    """UTC, with a repeated hour taken as the first and as the second. NaN in a skipped hour."""
    index = pd.DatetimeIndex((local * 1e6).round().astype("M8[us]"))
    one, other = (
        seconds(index.tz_localize(zone, ambiguous=np.full(len(local), summer), nonexistent="NaT"))
        for summer in (True, False)
    )
    return np.minimum(one, other), np.maximum(one, other)


def _utc(local: Array, zone: str) -> Array:
    utc, later = _both_readings(local, zone)
    repeated = np.flatnonzero(later > utc)
    for night in np.unique(local[repeated] // DAY):
        rows = repeated[local[repeated] // DAY == night]
        turns = np.flatnonzero(np.diff(local[rows]) < 0)
        turns = turns if len(turns) else np.flatnonzero(np.diff(local[rows]) == 0)
        if len(turns) == 1:
            utc[rows[turns[0] + 1 :]] = later[rows[turns[0] + 1 :]]
        else:
            utc[rows] = np.nan
    return utc


def _follows(local: Array, zone: str) -> bool:
    """Whether the stamps skip or repeat an hour just when the zone's clocks do, and never fail to."""
    ordered = np.unique(local)
    if len(ordered) < 3 or (step := np.median(np.diff(ordered))) > 1.1 * HOUR:
        return False
    nights = np.sort(local[(local // DAY % 7 == 3) & (local % DAY < 6 * HOUR)])  # all these rules change on a Sunday
    first, second = _both_readings(nights, zone)
    slack = min(step / 4, 60.0)
    if (
        np.isnan(first[np.minimum(nights % HOUR, -nights % HOUR) > slack]).any()
        or np.isnan(first).sum() * step > 0.9 * HOUR
    ):
        return False
    skips = (np.abs(np.diff(nights) - np.diff(first) - HOUR) < 1) & (np.diff(first) < 1.5 * step)
    repeated = nights[second > first]
    copies = np.median(np.unique(local, return_counts=True)[1])
    repeats = len(repeated) * step > 1.4 * copies * HOUR * max(1, len(np.unique(repeated // DAY)))
    return bool(skips.any() or repeats)
