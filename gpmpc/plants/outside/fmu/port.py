"""What the driver is told of an FMU's variables."""

from dataclasses import dataclass
from typing import Any, Literal

FLOATS = ("Real", "Float32", "Float64")


@dataclass(frozen=True)
class Port:
    """A variable, whose value in our unit is `factor` times its own plus `offset`."""

    type: str
    """As in the name of FMI's call for it."""
    reference: int
    factor: float = 1.0
    offset: float = 0.0
    taken: Literal["end", "mean", "rise"] = "end"
    """What a step's value is: that at its end, the mean over its sub-steps' ends, or the rise in an hour."""

    def native(self, value: Any) -> Any:
        if (self.factor, self.offset) != (1.0, 0.0):
            value = (value - self.offset) / self.factor
        if self.type == "Boolean":
            return value >= 0.5
        return value if self.type in (*FLOATS, "String") else round(value)


@dataclass(frozen=True)
class Wiring:
    outputs: list[Port]
    disturbances: list[Port]
    meters: list[Port]
    inputs: list[Port]
    inputs_shown: list[Port]
    """They tell what the model's own control chose. There are none unless all inputs have one, and a switch."""
    switches: list[Port]
    """Booleans that are true while our inputs are to act."""
    fed: list[Port]
    """The FMU's inputs that are given disturbances."""
    parameters: list[tuple[Port, Any]]
