"""The sun on a façade."""

import numpy as np

from gpmpc.arrays import Array
from gpmpc.errors import InputError
from gpmpc.plants.weather.hourly import HOUR, Weather

MOST_AT_NIGHT = 0.05  # share of the irradiation that may fall in hours whose middle is well after dusk
TWILIGHT = 20.0  # W/m² that a sensor may report in the dark


def south_irradiance(weather: Weather) -> Array:
    """On a vertical south façade, in W/m²: the sun at the middle of the hour, Erbs's split, an isotropic sky."""
    import pandas as pd
    from pvlib import irradiance, solarposition

    latitude, longitude, utc_offset = weather.site
    middle = pd.to_datetime(weather.time + HOUR * (0.5 - utc_offset), unit="s", utc=True)
    sun = solarposition.get_solarposition(middle, latitude, longitude)
    zenith, azimuth = sun["zenith"].to_numpy(), sun["azimuth"].to_numpy()
    at_night = weather.ghi[(zenith > 95) & (weather.ghi > TWILIGHT)].sum()
    if at_night > MOST_AT_NIGHT * weather.ghi.sum():
        raise InputError(
            f"{at_night / weather.ghi.sum():.0%} of ghi falls at night at latitude {latitude:g}, longitude "
            f"{longitude:g} and UTC{utc_offset:+g}. Check these (south and west are negative) and the times."
        )
    split = irradiance.erbs(weather.ghi, zenith, middle.day_of_year.to_numpy())
    total = irradiance.get_total_irradiance(
        90, 180, zenith, azimuth, split["dni"], weather.ghi, split["dhi"], albedo=0.2
    )
    return np.asarray(total["poa_global"])
