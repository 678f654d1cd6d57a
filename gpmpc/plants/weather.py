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
    """Each row is the mean over the hour that starts at `time`."""

    time: Array  # seconds, as in a Log
    temp_air: Array  # °C
    relative_humidity: Array  # %
    ghi: Array  # W/m²


@cache
def load_weather(source: str) -> Weather:
    """One of the years that pvlib ships."""
    from pvlib.iotools import read_tmy3

    package = find_spec("pvlib")
    assert package is not None and package.origin is not None
    table, _ = read_tmy3(Path(package.origin).parent / "data" / SHIPPED[source])
    time = np.datetime64(f"{TYPICAL_YEAR}", "s").astype(float) + 3600.0 * np.arange(len(table))
    return Weather(time, *(table[name].to_numpy(float) for name in Weather._fields[1:]))
