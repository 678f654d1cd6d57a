"""The standard plants, with their published parameters and their tasks."""

from typing import Any

import numpy as np
from pydantic import Field, create_model

from gpmpc._jit.arrays import Array
from gpmpc.logs.log import Signals
from gpmpc.plants.base import Rule
from gpmpc.plants.standard import equations
from gpmpc.plants.standard.process import Process


def _settings(load: float, meaning: str, **defaults: Any) -> Any:
    """`Process.Settings` with these defaults, and the size of the plant's load."""
    fields = Process.Settings.model_fields
    keys: dict[str, Any] = {
        key: (fields[key].rebuild_annotation(), Field(value, description=fields[key].description))
        for key, value in defaults.items()
    }
    size = Field(load, ge=0, description=f"Largest unmeasured {meaning}.")
    return create_model("Settings", __base__=Process.Settings, load=(float, size), **keys)


class QuadrupleTank(Process):
    """Johansson's four tanks in their non-minimum-phase setting: two pumps steer the two lower levels."""

    Settings = _settings(
        0.5,
        "flow into or out of the first tank, in cm³/s",
        sensor_noise=0.05,
        excitation="steps",
        operating_point={"pump_1": 3.15, "pump_2": 3.15},
        amplitude=0.15,
        hold=10,
    )
    signals = Signals(
        outputs=("level_1", "level_2"),
        inputs=("pump_1", "pump_2"),
        disturbances=(),
        step_seconds=10.0,
        units={"level_1": "cm", "level_2": "cm", "pump_1": "V", "pump_2": "V"},
        calendar=False,
    )
    dynamics = equations.TankDynamics(
        pairs=(equations.TankPair(area=28.0, outlet=0.071), equations.TankPair(area=32.0, outlet=0.057)),
        pump=(3.14, 3.29),
        split=(0.43, 0.34),
        seconds=signals.step_seconds,
    )
    start = (12.6, 13.0, 4.8, 4.9)
    input_bounds, nominal_input = (0.0, 6.0), 3.15
    references, reference_steps = ((12.6, 13.0), (14.6, 13.0), (13.6, 15.0), (11.6, 14.0)), 50
    pi = ((0, -0.336), (-0.661, 0)), ((0, -0.0132), (-0.0156, 0))


class Reactor(Process):
    """Henson and Seborg's stirred reactor, held near its unstable steady state without sight of the concentration."""

    Settings = _settings(5.0, "change of the feed's temperature, in K", sensor_noise=0.1, dither=0.15)
    signals = Signals(
        outputs=("temperature",),
        inputs=("coolant",),
        disturbances=(),
        step_seconds=3.0,
        units={"temperature": "K", "coolant": "K"},
        calendar=False,
    )
    dynamics = equations.ReactorDynamics(
        dilution=100 / 100,
        feed_temperature=350.0,
        feed_concentration=1.0,
        rate_constant=7.2e10,
        activation=8750.0,
        heating=5e4 / (1000 * 0.239),
        cooling=5e4 / (100 * 1000 * 0.239),
        minutes=signals.step_seconds / 60,
    )
    start = (350.0, 0.5)
    input_bounds, nominal_input = (270.0, 330.0), 300.0
    references, reference_steps = ((350.0,), (355.0,), (345.0,)), 50
    pi = ((-13.7,),), ((-2.91,),)
    logging_rule = Rule(offset=np.array([[300.0]]), gain=np.array([[-5.0]]), setpoint=np.array([[350.0]]))


class Transmission(Process):
    """Landau's flexible transmission: three pulleys on elastic belts, with two barely damped modes and a delay."""

    Settings = _settings(0.0, "offset of the input", sensor_noise=0.1, excitation="steps", amplitude=0.433, hold=1)
    signals = Signals(outputs=("position",), inputs=("drive",), disturbances=(), step_seconds=0.05, calendar=False)
    dynamics = equations.TransferFunction(
        a=np.array([-1.41833, 1.58939, -1.31608, 0.88642]), b=np.array([0.0, 0.0, 0.28261, 0.50666])
    )
    start = (0.0, 0.0, 0.0, 0.0)
    input_bounds, nominal_input, input_weight = (-2.0, 2.0), 0.0, 0.01
    references, reference_steps = ((0.0,), (1.0,), (-1.0,), (0.5,)), 25
    pi = ((0.0483,),), ((-0.104,),)


class Neutralisation(Process):
    """Henson and Seborg's pH process at a constant level: a base neutralises an acid, along a titration curve."""

    Settings = _settings(
        0.3, "change of the acid's flow, in ml/s", sensor_noise=0.03, excitation="steps", amplitude=0.25, hold=6
    )
    signals = Signals(
        outputs=("ph",), inputs=("base",), disturbances=(), step_seconds=15.0, units={"base": "ml/s"}, calendar=False
    )
    dynamics = equations.NeutralisationDynamics(
        acid=(3.0, 0.0),
        buffer=(-30.0, 30.0),
        base=(-3.05, 0.05),
        acid_flow=16.6,
        buffer_flow=0.55,
        volume=207.0 * 14.0,
        pk=(6.35, 10.25),
        seconds=signals.step_seconds,
    )
    start = (equations.solve_ph(dynamics.pk, -0.432, 0.528), -0.432, 0.528)
    input_bounds, nominal_input = (10.0, 22.0), 15.6
    references, reference_steps = ((7.0,), (8.5,), (6.0,), (9.5,)), 40
    pi = ((-4.64,),), ((-2.33,),)

    def output_function(self, state: Array) -> Array:
        """From the invariants, so that process noise cannot part the pH from them."""
        return np.array([equations.solve_ph(self.dynamics.pk, *state[1:].tolist())])
