"""The building's equation, `x⁺ = A x + Bu u + Bv v + Σ_i (Bvu[i] v + Bxu[i] x) u[i]`."""

from typing import NamedTuple

from gpmpc._jit.arrays import Array
from gpmpc._jit.compiled import implements
from gpmpc.problem.dynamics import step

INPUTS = ("blinds", "lighting", "cooling", "heating")
DISTURBANCES = (
    "solar_gain_closed",
    "solar_gain_open_extra",
    "illuminance_closed",
    "illuminance_open_extra",
    "persons",
    "equipment",
    "outside_air",
    "wet_bulb",
)
HEATING = INPUTS.index("heating")


class Matrices(NamedTuple):
    """For steps of an hour. The first state is the room's air. After `v` comes the share of heating delivered."""

    A: Array  # (states, states)
    Bu: Array  # (states, inputs)
    Bv: Array  # (states, disturbances)
    Bvu: Array  # (inputs, states, disturbances)
    Bxu: Array  # (inputs, states, states)


@implements(step, Matrices)
def _step(room: Matrices, device: int, point: Array, following: Array, jacobian: Array, curvature: Array) -> None:
    n_inputs, states, n_disturbances = room.Bvu.shape
    weather = states + n_inputs
    for row in range(states):
        value = 0.0
        for k in range(states):
            jacobian[row, k] = room.A[row, k]
            value += room.A[row, k] * point[k]
        for k in range(n_disturbances):
            value += room.Bv[row, k] * point[weather + k]
        for i in range(n_inputs):
            delivered = point[weather + n_disturbances] if i == HEATING else 1.0
            gain, level = room.Bu[row, i], delivered * point[states + i]
            for k in range(n_disturbances):
                gain += room.Bvu[i, row, k] * point[weather + k]
            for k in range(states):
                gain += room.Bxu[i, row, k] * point[k]
                jacobian[row, k] += room.Bxu[i, row, k] * level
            jacobian[row, states + i] = gain * delivered
            value += gain * level
        following[row] = value
