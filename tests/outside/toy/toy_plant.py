import numpy as np

from gpmpc.control.base import Controller, Decision
from gpmpc.plants.outside.timed import TimedPlant


class Toy(TimedPlant):
    """A room in a toy simulator."""

    class Settings(TimedPlant.Settings):
        trap: str = "/nowhere"

    driver, has_own_control = "toy_driver:room", True

    def arguments(self, time):
        return {"start": float(time[0] - self.new_year), "trap": self.settings.trap}

    def check_names(self):
        pass


class Full(Controller):
    def step(self, observation):
        return Decision(np.full((1, 1), 3.0))
