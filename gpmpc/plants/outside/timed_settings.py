"""What an experiment file says of a simulator that runs through time and has named variables."""

import re
from datetime import date
from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator, Field, NonNegativeInt, PositiveFloat, PositiveInt, model_validator

from gpmpc.logs.log import DAY, HOUR
from gpmpc.plants.outside.base import OutsideSettings
from gpmpc.plants.schedules import Schedule
from gpmpc.settings import Settings

_DURATION = re.compile(r"(\d+\.?\d*) *(s|min|h|hours?|d|days?)")
_SECONDS = {"s": 1.0, "m": 60.0, "h": HOUR, "d": DAY}


def _duration(value: Any) -> Any:
    if not (_DURATION.fullmatch(value) if isinstance(value, str) else isinstance(value, int) and value >= 0):
        raise ValueError("should be a whole number of steps, or a time such as '14 d', '12 h', '30 min' or '90 s'")
    return value


def _day(text: str) -> str:
    try:
        date(2001, *map(int, text.split("-")))
    except (TypeError, ValueError):
        raise ValueError("should be a day of any year as MM-DD, or seconds since the year began") from None
    return text


Duration = Annotated[int | str, BeforeValidator(_duration)]


def steps_in(duration: Duration, step_seconds: float) -> int:
    parts = _DURATION.fullmatch(str(duration))
    return round(float(parts[1]) * _SECONDS[parts[2][0]] / step_seconds) if parts else int(duration)


class Period(Settings):
    start: Annotated[str, AfterValidator(_day)] | Annotated[float, Field(ge=0)] | None = None
    """A day as MM-DD, or the simulator's time in seconds. By default, where the period before it ends."""
    length: Duration | None = None
    """Steps, or a time such as `14 d`."""


class Variable(Settings):
    """One of the simulator's variables. Its name alone will do."""

    variable: str
    """Its name in the simulator."""
    unit: str = ""
    """The unit that the logs, the goal and the report count it in. By default the simulator's."""

    @model_validator(mode="before")
    @classmethod
    def _from_name(cls, value: Any) -> Any:
        return {"variable": value} if isinstance(value, str) else value


class Input(Variable):
    power: float = 0.0
    """The kW that one unit of it is taken to draw. Controllers plan with this, times the `tariff`."""


class Disturbance(Variable):
    variable: str = ""
    """The variable that shows it. No input may move that variable."""
    values: Schedule | None = None
    """A table or schedule that gives it instead."""

    @model_validator(mode="after")
    def _has_a_source(self) -> "Disturbance":
        if not self.variable and self.values is None:
            raise ValueError("needs a variable, or values")
        return self


class Meter(Variable):
    tariff: Schedule | None = None
    """Its own price of a kWh, as for another fuel."""


class TimedSettings(OutsideSettings):
    step_seconds: PositiveFloat
    """Length of a control step."""
    outputs: dict[str, Variable] = Field(min_length=1)
    """What is measured and controlled, by a name of your choice."""
    inputs: dict[str, Input] = Field(min_length=1)
    """What controllers set, by name."""
    disturbances: dict[str, Disturbance] = Field(default_factory=dict)
    """What is measured and can be forecast, by name."""
    meters: dict[str, Meter] = Field(default_factory=dict)
    """The powers that are paid for, by name. Their cost replaces that of the inputs' prices in the score."""
    tariff: Schedule | None = None
    """The price of a kWh. By default 1 if there are meters or an input has a power, so that the cost is the energy."""
    training: Period = Period()
    """The log that models learn from: by default 1500 steps."""
    validation: Period = Period()
    """The log that they are validated on: by default 500 steps."""
    run: Period = Period()
    """The closed loop: by default 200 steps."""
    warm_up: Duration = 72
    """Time under the rule before each of the three."""
    shift_days: NonNegativeInt | None = None
    """Each seed moves all three by up to this many days. By default 13 if a start is a day, and otherwise 0."""
    year: int = Field(2018, ge=1971, le=2200)
    """Gives the days of the week, and the dates in tables. 2018 begins on a Monday."""
    lookahead: PositiveInt = 100
    """Steps past the run's end for which forecasts are prepared. No horizon may be longer."""
    dither: float = Field(0.25, ge=0)
    """Largest random step that is added to the rule's input in the logs, as a share of its range."""
