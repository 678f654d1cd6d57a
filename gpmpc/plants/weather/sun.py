"""The sun on a façade, and what the sun's height says of the weather."""

import numpy as np

from gpmpc._jit.arrays import Array
from gpmpc.errors import InputError
from gpmpc.logs.log import HOUR
from gpmpc.plants.weather.hourly import Weather, stamp

MOST_AT_NIGHT = 0.05  # share of the irradiation that may fall in hours whose middle is well after dusk
TWILIGHT = 20.0  # W/m² that a sensor may report in the dark
MOST_UNCLOSED = 0.25  # share by which beam and diffuse radiation may miss the global one
LEAST_CLEARNESS = 0.35  # of the sun above the atmosphere, in a month's brightest hour
WEEK = 7 * 24  # rows


def south_irradiance(weather: Weather) -> Array:
    """On a vertical south façade, in W/m², under an isotropic sky. Hours without their own dni and dhi get Erbs's."""
    from pvlib import irradiance

    latitude, longitude, utc_offset = weather.site
    zenith, azimuth, day = _position(weather)
    at_night = weather.ghi[(zenith > 95) & (weather.ghi > TWILIGHT)].sum()
    if at_night > MOST_AT_NIGHT * weather.ghi.sum():
        raise InputError(
            f"{at_night / weather.ghi.sum():.0%} of ghi falls at night at latitude {latitude:g}, longitude "
            f"{longitude:g} and UTC{utc_offset:+g}. Check these (south and west are negative) and the times."
        )
    split = irradiance.erbs(weather.ghi, zenith, day)
    own = weather.dni + weather.dhi > 0  # some files write zeros for what they lack
    dni, dhi = np.where(own, weather.dni, split["dni"]), np.where(own, weather.dhi, split["dhi"])
    summed, stated = (dhi + dni * np.cos(np.radians(zenith)).clip(0)).sum(), weather.ghi.sum()
    if abs(summed - stated) > MOST_UNCLOSED * stated:
        raise InputError(
            f"dni and dhi add up to a mean of {summed / len(day):.3g} W/m² on the ground, but ghi's is "
            f"{stated / len(day):.3g}. Check their units, the site and the times."
        )
    total = irradiance.get_total_irradiance(90, 180, zenith, azimuth, dni, weather.ghi, dhi, albedo=0.2)
    return np.asarray(total["poa_global"])


def check_celsius(weather: Weather) -> None:
    """Degrees Fahrenheit of a winter pass for Celsius, except at that latitude and season."""
    from pvlib import solarposition

    day = weather.time / (24 * HOUR) % 365.2425 - 30  # the air lags a month behind the sun
    noon = np.abs(weather.site.latitude - np.degrees(solarposition.declination_cooper69(day)))
    hottest = 55 - 0.45 * noon  # 49 °C for a July at 36° north, 24 °C for a January at 45°
    mean = np.full(rows := min(WEEK, len(day)), 1 / rows)
    if (excess := np.convolve(weather.temp_air - hottest, mean, "valid")).max() > 0:
        first = excess.argmax()
        raise InputError(
            f"temp_air averages {weather.temp_air[first : first + rows].mean():.0f} from {stamp(weather.time[first])} "
            f"on, too hot for °C at latitude {weather.site.latitude:g}. Give its unit in the header: 'temp_air [°F]'."
        )


def check_watts(weather: Weather) -> None:
    """In other units, such as J/cm² or Wh/m² in a quarter of an hour, the sky never clears."""
    from pvlib import irradiance

    zenith, _, day = _position(weather)
    above = irradiance.get_extra_radiation(day) * np.cos(np.radians(zenith))
    high = (zenith < 75) & (weather.ghi > 0)
    if len(np.unique(weather.time[high] // (24 * HOUR))) >= 28 and (weather.ghi / above)[high].max() < LEAST_CLEARNESS:
        raise InputError(
            f"ghi never passes {weather.ghi.max():.3g}, too little for W/m². State its unit, as in 'ghi [J/cm²]'."
        )


def _position(weather: Weather) -> tuple[Array, Array, Array]:
    """The sun's zenith angle and azimuth at the middle of each hour, and the day of the year."""
    import pandas as pd
    from pvlib import solarposition

    latitude, longitude, utc_offset = weather.site
    middle = pd.to_datetime(weather.time + HOUR * (0.5 - utc_offset), unit="s", utc=True)
    sun = solarposition.get_solarposition(middle, latitude, longitude)
    return sun["zenith"].to_numpy(), sun["azimuth"].to_numpy(), middle.day_of_year.to_numpy()
