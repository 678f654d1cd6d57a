"""A controller of your own."""

import gpmpc
from gpmpc.control.base import Controller, Decision


class Thermostat(Controller):
    """Full power until the first output is a margin above its lower bound, and none after that."""

    class Settings(gpmpc.Settings):
        margin: float = 3.0
        """In the output's unit."""

    def step(self, observation):
        task = observation.task
        row = min(observation.step, task.price.shape[1] - 1)  # a schedule's last row holds ever after
        cold = observation.outputs[0, 0] < task.output_lower[0, row, 0] + self.settings.margin
        return Decision((task.input_upper if cold else task.input_lower)[:, row])
