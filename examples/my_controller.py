"""A controller of your own."""

import gpmpc
from gpmpc.control.base import Controller, Decision


class Thermostat(Controller):
    """Full power until the first output is a margin above its lower bound, and none after that."""

    class Settings(gpmpc.Settings):
        margin: float = 3.0
        """In the output's unit."""

    def step(self, observation):
        ahead = self.preview(observation)
        cold = observation.outputs[0, 0] < ahead.output_lower[0, 0, 0] + self.settings.margin
        return Decision((ahead.input_upper if cold else ahead.input_lower)[:, 0])
