"""What an experiment file may say about an EnergyPlus model."""

from pathlib import Path
from typing import Annotated, Any

from pydantic import Field, model_validator

from gpmpc.plants.outside import timed_settings
from gpmpc.plants.outside.timed_settings import Duration, TimedSettings
from gpmpc.plants.schedules import Schedule
from gpmpc.settings import Settings

SHIPPED = "energyplus:"
_SHOWN_BY = {
    "heating setpoint": "Zone Thermostat Heating Setpoint Temperature",
    "cooling setpoint": "Zone Thermostat Cooling Setpoint Temperature",
    "temperature setpoint": "System Node Setpoint Temperature",
    "schedule value": "Schedule Value",
}


class Reading(timed_settings.Variable):
    """An output variable or a meter. The name alone will do for a variable of the weather."""

    variable: str = ""
    """An output variable, such as `Zone Air Temperature`."""
    key: str = "Environment"
    """The zone or other object that the variable is about."""
    meter: str = ""
    """Instead of a variable: a meter, summed over each step. Its unit is by default kWh; kW gives the mean power."""

    @model_validator(mode="after")
    def _has_one_source(self) -> "Reading":
        if sum(bool(source) for source in (self.variable, self.meter, getattr(self, "values", None) is not None)) != 1:
            raise ValueError("needs either a variable or a meter")
        return self

    def point(self) -> dict[str, str]:
        if self.meter:
            return {"meter": self.meter, "unit": self.unit or "kWh"}
        return {"variable": self.variable, "key": self.key, "unit": self.unit}


class Disturbance(Reading):
    values: Schedule | None = None
    """A table or schedule that tells controllers of it instead. It does not reach the model."""


class Actuator(timed_settings.Input):
    component: str
    """The actuated component type, such as `Zone Temperature Control` or `Schedule:Compact`."""
    control: str
    """Its control type, such as `Heating Setpoint` or `Schedule Value`."""
    key: str
    """The name of the zone, schedule or other object."""
    variable: str = ""
    """The output variable that shows this input under the model's own control. Known for set points and schedules."""
    variable_key: str = ""
    """That variable's key, if it is not the actuator's."""

    def point(self) -> dict[str, str]:
        return self.model_dump(include={"component", "control", "key", "unit"})

    def shown_by(self) -> Reading | None:
        variable = self.variable or _SHOWN_BY.get(self.control.lower())
        return Reading(variable=variable, key=self.variable_key or self.key, unit=self.unit) if variable else None


class Meter(Settings):
    """A meter that is paid for. Its name alone will do."""

    meter: str
    """Such as `Electricity:Facility`."""
    tariff: Schedule | None = None
    """Its own price of a kWh, as for another fuel."""

    @model_validator(mode="before")
    @classmethod
    def _from_name(cls, value: Any) -> Any:
        return {"meter": value} if isinstance(value, str) else value


class EnergyPlusSettings(TimedSettings):
    model: Annotated[str, Field(pattern=f"^(house$|{SHIPPED})")] | Path = Field(union_mode="left_to_right")
    """An IDF or epJSON file; `energyplus:NAME` for one that ships with EnergyPlus; or our `house`."""
    weather: Annotated[str, Field(pattern=f"^{SHIPPED}")] | Path = Field(union_mode="left_to_right")
    """An EPW file, or `energyplus:NAME`."""
    installation: Path | None = None
    """The folder of an official EnergyPlus. By default the `pyenergyplus` that Python finds, or else that on PATH."""
    special_days: bool = False
    """Keep the holidays and summer time of the model and the weather file. The schedules here know of neither."""
    step_seconds: float = Field(3600, ge=60, le=86400, multiple_of=60)
    """Length of a control step. The model's time step is shortened where it would not fit."""
    outputs: dict[str, Reading] = Field(min_length=1)  # type: ignore[assignment]
    """What is measured and controlled, by a name of your choice."""
    inputs: dict[str, Actuator] = Field(min_length=1)  # type: ignore[assignment]
    """What controllers set, by name."""
    disturbances: dict[str, Disturbance] = Field(default_factory=dict)  # type: ignore[assignment]
    """What is measured and can be forecast, by name. No input may move it."""
    meters: dict[str, Meter] = Field(default_factory=dict)  # type: ignore[assignment]
    """The meters that are paid for, by name. Their bill replaces the inputs' prices in the score."""
    warm_up: Duration = "3 d"
    """Time under the rule before each period. EnergyPlus's own warm-up and up to one more day come before it."""
