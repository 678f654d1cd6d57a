"""From a file's rows to one plausible value for every hour."""

from typing import NamedTuple

import numpy as np

from gpmpc._jit.arrays import Array
from gpmpc.errors import InputError
from gpmpc.logs.log import HOUR

LONGEST_GAP = 6  # hours that are filled
MISSING_CODES = (-9999, -9900, -999.9, -999, -99.9, -99, 99.9, 999, 999.9, 9999, 99999)


class Quantity(NamedTuple):
    name: str
    unit: str
    possible: tuple[float, float]
    """What a sensor may report. A missing-value code within this range is a measurement."""
    physical: tuple[float, float]
    """What its reports are clipped to."""
    needed: bool = True


QUANTITIES = (
    Quantity("temp_air", "°C", (-70, 60), (-70, 60)),
    Quantity("relative_humidity", "%", (0, 110), (0, 100)),
    Quantity("ghi", "W/m²", (-50, 1800), (0, 1800)),
    Quantity("dni", "W/m²", (-50, 1800), (0, 1800), needed=False),
    Quantity("dhi", "W/m²", (-50, 1800), (0, 1800), needed=False),
)


class Site(NamedTuple):
    latitude: float
    longitude: float
    utc_offset: float  # hours by which the site's clock is ahead


class Weather(NamedTuple):
    """Each row is the mean over the hour that starts at `time`. There are no gaps."""

    time: Array  # seconds, as in a Log
    temp_air: Array  # °C
    relative_humidity: Array  # %
    ghi: Array  # W/m²
    dni: Array  # W/m² of beam radiation, facing the sun; NaN where the file has none
    dhi: Array  # W/m² of diffuse radiation, likewise
    site: Site
    notes: tuple[str, ...] = ()
    """What was filled in or assumed."""


def stamp(time: float) -> str:
    return str(np.datetime64(int(time), "s"))[:16].replace("T", " ")


def hourly_weather(time: Array, values: Array, site: Site, notes: tuple[str, ...] = ()) -> Weather:
    """From `values` (rows, QUANTITIES) of intervals that start at `time`, with NaN or a code where one is missing."""
    hour = (time // HOUR).astype(np.int64)
    hours = HOUR * np.arange(hour.min(), hour.max() + 1)
    columns = []
    for quantity, column in zip(QUANTITIES, values.T, strict=True):
        column = _measurements(quantity, time, column)
        known = ~np.isnan(column)
        sums, counts = (np.bincount(hour[known] - hour.min(), each, len(hours)) for each in (column[known], None))
        means = sums / np.where(counts, counts, np.nan)
        columns.append(_filled(quantity, hours, means) if quantity.needed else means)
        if quantity.needed and (missing := int((counts == 0).sum())):
            notes += (f"{quantity.name}: filled {missing} of {len(hours)} hours, which had no value.",)
    air, humidity, ghi, dni, dhi = columns
    if humidity.max() <= 1.1:
        raise InputError("relative_humidity looks like a fraction. It must be in %: multiply it by 100.")
    if 0 < ghi.max() < 2 and abs(site.latitude) < 65:
        raise InputError("ghi stays below 2, as if in kW/m². It must be in W/m².")
    return Weather(hours, air, humidity, ghi, dni, dhi, site, notes)


def _measurements(quantity: Quantity, time: Array, column: Array) -> Array:
    lowest, highest = quantity.possible
    outside = (column < lowest) | (column > highest)
    coded = outside & np.isin(column, MISSING_CODES)
    if len(impossible := np.flatnonzero(outside & ~coded)):
        raise InputError(
            f"{quantity.name} is {column[impossible[0]]:g} at {stamp(time[impossible[0]])}, but must be in "
            f"{quantity.unit}, from {lowest} to {highest}. Rows outside that range: {len(impossible)}. "
            "Give a table's unit in its header, or empty the cells that are wrong."
        )
    return np.where(coded, np.nan, column.clip(*quantity.physical))


def _filled(quantity: Quantity, hours: Array, means: Array) -> Array:
    missing = np.isnan(means)
    for first, end in np.flatnonzero(np.diff(np.r_[False, missing, False])).reshape(-1, 2):
        if end - first > LONGEST_GAP or missing.all():
            raise InputError(
                f"{quantity.name} has no value for {end - first} hours, from {stamp(hours[first])} to "
                f"{stamp(hours[end - 1] + HOUR)}. Only gaps of up to {LONGEST_GAP} hours are filled."
            )
    filled = np.interp(hours, hours[~missing], means[~missing])
    if quantity.name == "ghi":
        # A straight line would cut off noon and light up the night: take the same hour of the nearest days.
        for row in np.flatnonzero(missing):
            same_hour = np.arange(row % 24, len(hours), 24)
            if len(known := same_hour[~missing[same_hour]]):
                filled[row] = np.interp(row, known, means[known])
    return filled
