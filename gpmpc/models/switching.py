"""The compiled step of a switching ARX model whose modes ride in its state."""

from typing import NamedTuple

from gpmpc._jit.arrays import Array, Indices
from gpmpc._jit.compiled import implements
from gpmpc.logs.lags import shift_lags
from gpmpc.problem.dynamics import step


class SwitchingDynamics(NamedTuple):
    """The state is the lags, then the mode of each output, which never changes."""

    sources: Indices  # as `Lags.sources`, for this longer state
    weights: Array  # (devices, outputs, modes, 1 + point) on 1 and the point


@implements(step, SwitchingDynamics)
def _step(
    dynamics: SwitchingDynamics, device: int, point: Array, following: Array, jacobian: Array, curvature: Array
) -> None:
    shift_lags(dynamics.sources, point, following, jacobian)
    _, outputs, modes, _ = dynamics.weights.shape
    for i in range(outputs):
        mode = min(max(int(point[len(following) - outputs + i] + 0.5), 0), modes - 1)
        value = dynamics.weights[device, i, mode, 0]
        for a in range(len(point)):
            value += dynamics.weights[device, i, mode, 1 + a] * point[a]
        following[i] = value
        for a in range(jacobian.shape[1]):
            jacobian[i, a] = dynamics.weights[device, i, mode, 1 + a]
