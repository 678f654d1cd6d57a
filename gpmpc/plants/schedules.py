"""Values that an experiment file lets change with the time of day."""

from typing import Annotated

import numpy as np
from pydantic import Field

from gpmpc.arrays import Array

TimeOfDay = Annotated[str, Field(pattern=r"^([01]?\d|2[0-3]):[0-5]\d$")]
Schedule = float | Annotated[dict[TimeOfDay, float], Field(min_length=1)]
"""A number, or the value from each time of day on, as in `{"06:00": 21, "22:00": 17}`."""


def sample(schedule: Schedule, time: Array) -> Array:
    """The schedule's value at each of these times, in seconds as in a Log."""
    if not isinstance(schedule, dict):
        return np.full(len(time), float(schedule))
    changes = sorted((3600 * int(clock[:-3]) + 60 * int(clock[-2:]), value) for clock, value in schedule.items())
    starts, values = np.array(changes).T
    return values[np.searchsorted(starts, time % 86400, side="right") - 1]
