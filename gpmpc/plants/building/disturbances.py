"""The eight disturbances, from the weather and the office's occupancy."""

import numpy as np

from gpmpc._jit.arrays import Array
from gpmpc.logs.log import DAY, HOUR
from gpmpc.plants.schedules import Schedule, sample
from gpmpc.plants.units import SHARE

WINDOW_SHARE = 14.4 / 3  # m² of window, and the ETH OptiControl runs' own division of the façade's irradiance


def occupancy(schedule: Schedule, time: Array, utc_offset: float, random: np.random.Generator | None) -> Array:
    """The schedule. `random` varies it by 20% a day and 0.05 an hour, and moves each half day by up to an hour."""
    if random is None:
        return sample(schedule, time, unit=SHARE, utc_offset=utc_offset)
    nth = (time // DAY - time[0] // DAY).astype(np.int64)
    days = nth[-1] + 1
    morning, evening = random.integers(-1, 2, days), random.integers(-1, 2, days)
    delay = HOUR * np.where(time % DAY < DAY / 2, morning[nth], evening[nth])
    planned = sample(schedule, time - delay, unit=SHARE, utc_offset=utc_offset)
    level = planned * random.uniform(0.8, 1.2, days)[nth] + random.normal(0, 0.05, len(time))
    return np.where(planned > 0, level.clip(0, 1), 0.0)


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
