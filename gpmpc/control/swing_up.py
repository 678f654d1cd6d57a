"""The classical controller of Gymnasium's pendulum, as a baseline that needs no log."""

import math

import numpy as np
from pydantic import Field, PositiveFloat

from gpmpc import settings
from gpmpc.control.base import Controller, Decision, Observation
from gpmpc.errors import InputError


class SwingUp(Controller):
    """Pumps the pendulum's energy to that of the top, and catches it there with PD control.

    It reads the cosine and sine of the angle from the top, and the speed. It is told one constant of the physics.
    """

    class Settings(settings.Settings):
        gravity: PositiveFloat = 15.0
        """The pendulum's acceleration when it is level, in rad/s²."""
        pump: PositiveFloat = 3.0
        """Torque for each unit of speed and of missing energy."""
        catch: float = Field(0.5, gt=0, lt=math.pi)
        """The angle within which PD control takes over, in rad."""
        stiffness: PositiveFloat = 10.0
        """Torque for each rad."""
        damping: PositiveFloat = 3.0
        """Torque for each rad/s."""

    def step(self, observation: Observation) -> Decision:
        if observation.outputs.shape != (1, 3):
            raise InputError("SwingUp needs one pendulum with three outputs: cosine, sine and speed.")
        (cosine, sine, speed), given = observation.outputs[0], self.settings
        if abs(angle := math.atan2(sine, cosine)) < given.catch:
            torque = -given.stiffness * angle - given.damping * speed
        else:
            torque = given.pump * speed * (given.gravity * (1 - cosine) - speed**2 / 2)
        bounds = self.preview(observation, 1)
        return Decision(np.clip(torque, bounds.input_lower[:, 0], bounds.input_upper[:, 0]))
