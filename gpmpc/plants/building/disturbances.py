"""The eight disturbances, from the weather and the office's occupancy."""

import numpy as np

from gpmpc.arrays import Array

DAY = 86400.0
WINDOW_SHARE = 14.4 / 3  # m² of window, and the ETH OptiControl runs' own division of the façade's irradiance


def hour_of_day(time: Array) -> Array:
    return time % DAY / 3600


def occupancy(time: Array, random: np.random.Generator) -> Array:
    """0.4 on weekdays from 8 to 18 h, varied by 20% a day and 0.05 an hour, with ends that move by up to an hour."""
    day = (time // DAY).astype(np.int64)
    weekday, nth, hour = (day + 3) % 7, day - day[0], hour_of_day(time)
    days = nth[-1] + 1
    arrival, departure = 8 + random.integers(-1, 2, days), 18 + random.integers(-1, 2, days)
    level = 0.4 * random.uniform(0.8, 1.2, days)[nth] + random.normal(0, 0.05, len(time))
    return np.where((weekday < 5) & (arrival[nth] <= hour) & (hour < departure[nth]), level.clip(0, 1), 0.0)


def wet_bulb(air: Array, humidity: Array) -> Array:
    """Stull's (2011) fit at sea level, from °C and %."""
    return (
        air * np.arctan(0.151977 * np.sqrt(humidity + 8.313659))
        + np.arctan(air + humidity)
        - np.arctan(humidity - 1.676331)
        + 0.00391838 * humidity**1.5 * np.arctan(0.023101 * humidity)
        - 4.686035
    )


def disturbances(air: Array, humidity: Array, south: Array, occupied: Array) -> Array:
    """(rows, 8) in the order of `DISTURBANCES`, from the irradiance on the south façade in W/m²."""
    sun = np.outer(WINDOW_SHARE * south, [0.0002240694, 0.0109794, 0.0, 0.9022514])
    return np.column_stack([sun, 9 * occupied, 15 * (occupied + 0.1), air, wet_bulb(air, humidity)])


def heat_pump_delivery(air: Array) -> Array:
    """The share of the heating that an air-source heat pump delivers. Defrosting halves it between 0 and 5 °C."""
    return np.clip(1 + 0.03 * (air - 7), 0.5, 1.2) * np.where((air > 0) & (air < 5), 0.5, 1.0)
