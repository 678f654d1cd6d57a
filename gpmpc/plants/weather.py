"""Measured weather."""

from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

import numpy as np

from gpmpc.arrays import Array

SHIPPED = {"sand_point": "703165TY.csv", "greensboro": "723170TYA.CSV"}
TYPICAL_YEAR = 2017


class Weather(NamedTuple):
    """Each row is the mean over the hour that starts at `time`. There are no gaps."""

    time: Array  # seconds, as in a Log
    temp_air: Array  # °C
    relative_humidity: Array  # %
    ghi: Array  # W/m²
    latitude: float
    longitude: float
    utc_offset: float  # hours by which the site's clock is ahead


@cache
def load_weather(source: str | Path, latitude: float | None = None, longitude: float | None = None) -> Weather:
    """One of the years that pvlib ships, or a table."""
    import pandas as pd
    from pvlib.iotools import read_tmy3

    if isinstance(source, Path):
        assert latitude is not None and longitude is not None
        table = pd.read_csv(source)
        stamps = pd.DatetimeIndex(pd.to_datetime(table["time"]))
        time = stamps.tz_localize(None).to_numpy("datetime64[s]").astype(float)
        site = latitude, longitude, stamps[0].utcoffset().total_seconds() / 3600
    else:
        package = find_spec("pvlib")
        assert package is not None and package.origin is not None
        table, meta = read_tmy3(Path(package.origin).parent / "data" / SHIPPED[source])
        time = np.datetime64(f"{TYPICAL_YEAR}", "s").astype(float) + 3600.0 * np.arange(len(table))
        site = meta["latitude"], meta["longitude"], meta["TZ"]
    air, humidity, ghi = (table[name].to_numpy(float) for name in Weather._fields[1:4])
    return Weather(time, air, humidity, ghi, *site)


def south_irradiance(weather: Weather) -> Array:
    """On a vertical south façade, in W/m²: the sun at the middle of the hour, Erbs's split, an isotropic sky."""
    import pandas as pd
    from pvlib import irradiance, solarposition

    middle = pd.to_datetime(weather.time + 1800 - 3600 * weather.utc_offset, unit="s", utc=True)
    sun = solarposition.get_solarposition(middle, weather.latitude, weather.longitude)
    zenith, azimuth = sun["zenith"].to_numpy(), sun["azimuth"].to_numpy()
    split = irradiance.erbs(weather.ghi, zenith, middle.dayofyear.to_numpy())
    total = irradiance.get_total_irradiance(
        90, 180, zenith, azimuth, split["dni"], weather.ghi, split["dhi"], albedo=0.2
    )
    return np.asarray(total["poa_global"])
