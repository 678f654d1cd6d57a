"""The one form in which a control problem reaches a back end."""

from typing import NamedTuple

from gpmpc._jit.arrays import Array


class QP(NamedTuple):
    """Minimise, over `lower ≤ x ≤ upper` (finite) and `sum_lower ≤ s ≤ sum_upper`,

        Σ_devices (½ xᵀ hessian x + gradient · x + linear_penalty · e + quadratic_penalty · e²)
            + sum_weight / 2 ‖s − sum_target‖²,

    where `e` is how far `rows x` lies outside its bounds and `s[j]` sums `power · x[step j]` over the devices.

    A row is soft, or hard if its `linear_penalty` is infinite. One that no variable can move is ignored. Limits on the
    sums that cannot be met give way by as little as possible. The structured solver finds that out step by step from
    the box, so it fails where only the hard rows stand in their way.
    """

    hessian: Array  # (devices, size, size), size = steps · inputs
    gradient: Array  # (devices, size)
    lower: Array
    upper: Array
    rows: Array  # (devices, rows, size)
    row_lower: Array  # (devices, rows)
    row_upper: Array
    linear_penalty: Array  # (rows,)
    quadratic_penalty: Array
    power: Array  # (inputs,)
    sum_weight: float
    sum_target: Array  # (steps,)
    sum_lower: Array
    sum_upper: Array
