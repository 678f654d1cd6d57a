"""The settings that dynamics and discomfort share: which samples a GP holds, and how it takes in new ones."""

import math
from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, Field, NonNegativeFloat, PositiveInt, model_validator

from gpmpc.models.gp.stack import Stack
from gpmpc.models.gp.window import Admission
from gpmpc.settings import Settings

MOST_POINTS = 4000
# YAML reads a bare `off` as false.
Online = Annotated[
    Literal["off", "uncertain", "surprising"], BeforeValidator(lambda value: "off" if value is False else value)
]


class Learning(Settings):
    points: int = Field(288, ge=2, le=MOST_POINTS)
    """Most samples of the training log that a GP holds."""
    summarise: bool = True
    """Let those samples' targets stand for all rows of a longer log. A GP that learns online keeps the raw ones."""
    online: Online = "off"
    """Which samples enter in closed loop: none, those where the GP is `uncertain`, or also the `surprising` ones."""
    window: int | None = Field(None, ge=3, le=2 * MOST_POINTS)
    """Most samples that a GP holds while it learns online. By default, half as many again as `points`."""
    keep_offline: bool = False
    """Whether the training log's samples stay for good, so that only later ones age out."""
    threshold: NonNegativeFloat = 0.5
    """A GP is uncertain where its mean's standard deviation is above this many times the noise's."""
    refit_period: PositiveInt | None = 144
    """Samples offered between two refits of the hyperparameters; null for never."""

    @model_validator(mode="after")
    def _window_has_room(self) -> Self:
        if self.online != "off" and self.window is not None and self.window < self.points + self.keep_offline:
            raise ValueError(f"window must be at least {self.points + self.keep_offline}, to hold the points")
        return self

    @property
    def summarises(self) -> bool:
        # Summarised targets have less noise than new samples, so the two must not share a window.
        return self.summarise and self.online == "off"

    def empty_stack(self, size: int, dimensions: int, rows: int) -> Stack:
        """Room for `size` GPs that are fitted on so many `rows`."""
        capacity = min(self.points, rows) if self.online == "off" else self.window or self.points * 3 // 2
        return Stack(size, dimensions, capacity)

    def start(self, stack: Stack) -> None:
        """Make a fitted stack ready to learn, so that the first step does not have to."""
        if self.online != "off":
            stack.window.pinned[:] = self.keep_offline * stack.posterior.counts
            stack.hold_factors()

    def admission(self, surprising: Admission) -> Admission:
        """The rule for these settings, given the one for `surprising`."""
        rule = surprising._replace(uncertainty=float(self.threshold))
        return rule if self.online == "surprising" else rule._replace(surprise=math.inf, bias=math.inf)
