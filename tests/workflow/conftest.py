from textwrap import dedent

import pytest

PLUGINS = '''
from pathlib import Path

import numpy as np

from gpmpc import settings
from gpmpc.control.base import Controller, Decision
from gpmpc.evaluation.study import Study
from gpmpc.models.base import Model


class Shrinking(Model):
    """The outputs shrink."""

    class Settings(settings.Settings):
        factor: float = 0.5
        fails_on: int = -1

    def identify(self, log):
        if self.purpose.seed == self.settings.fails_on:
            raise ZeroDivisionError("no luck")

    def predict(self, device, past, inputs, disturbances):
        return past.outputs[:, -1:] * self.settings.factor ** np.arange(1, inputs.shape[1] + 1)[:, None]


class Blank(Shrinking):
    def predict(self, device, past, inputs, disturbances):
        return np.nan * super().predict(device, past, inputs, disturbances)


class Constant(Controller):
    class Settings(settings.Settings):
        level: float = 0.0

    def step(self, observation):
        return Decision(np.full((1, 1), self.settings.level))


class Lost(Controller):
    def step(self, observation):
        return Decision(np.full((1, 1), np.nan))


class Flaky(Shrinking):
    """Notes each fit, and on seed 1 needs a server that may be down."""

    def identify(self, log):
        with open(Path(__file__).with_name("fits"), "a") as file:
            file.write(str(self.purpose.seed))
        if self.purpose.seed == 1 and Path(__file__).with_name("down").exists():
            raise ConnectionError("no licence")


class Fragile(Study):
    def run(self, case):
        return {"fragile": [{"ratio": 1 / case.plant.seed}]}
'''


@pytest.fixture
def experiment(tmp_path):
    """Writes a small pendulum experiment with these further lines, beside a file of plug-ins."""
    (tmp_path / "mine.py").write_text(PLUGINS)

    def write(text, name="trial", plant="{name: pendulum, steps: 20, episodes: 4, episode_steps: 5}"):
        path = tmp_path / f"{name}.yaml"
        path.write_text(f"plant: {plant}\nhorizon: 3\nseeds: 2\n{dedent(text)}")
        return path

    return write
