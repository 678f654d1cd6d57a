"""Two coupled differential equations over one step, with the derivatives of the result."""

import math
from typing import Any

from gpmpc._jit.compiled import kernel

Pair = tuple[float, float]
Rates = tuple[Pair, Pair, Pair]
"""f(x), and the two rows of its Jacobian."""

SUBSTEP = 0.1  # of the shortest time constant
MOST_SUBSTEPS = 1e5


def rates(system: Any, x: Pair) -> Rates:
    """Only compiled code can call this: each kind of system supplies a body through `implements`."""
    raise NotImplementedError


@kernel
def integrate(system: Any, duration: float, x: Pair, drive: Pair, dx: Pair, d_drive: Pair) -> tuple[Pair, Pair]:
    """Solve x′ = f(x) + drive. Gives the end, and its derivative along the direction (`dx`, `d_drive`).

    Its substeps shorten where the system is fast.
    """
    while duration > 0:
        _, first, second = rates(system, x)
        speed = abs(first[0]) + abs(second[1]) + math.sqrt(abs(first[1] * second[0]))
        substeps = duration * speed / SUBSTEP
        length = duration / math.ceil(substeps) if 1 < substeps < MOST_SUBSTEPS else duration
        x, dx = runge_kutta(system, length, x, drive, dx, d_drive)
        duration -= length
    return x, dx


@kernel
def runge_kutta(system: Any, length: float, x: Pair, drive: Pair, dx: Pair, d_drive: Pair) -> tuple[Pair, Pair]:
    """The same in one classical step."""
    end, d_end, slope, d_slope = x, dx, (0.0, 0.0), (0.0, 0.0)
    for lead, share in ((0.0, 1 / 6), (0.5, 1 / 3), (0.5, 1 / 3), (1.0, 1 / 6)):
        own, first, second = rates(system, _plus(x, lead * length, slope))
        along = _plus(dx, lead * length, d_slope)
        slope, d_slope = _plus(drive, 1.0, own), _plus(d_drive, 1.0, (_dot(first, along), _dot(second, along)))
        end, d_end = _plus(end, share * length, slope), _plus(d_end, share * length, d_slope)
    return end, d_end


@kernel
def _plus(a: Pair, weight: float, b: Pair) -> Pair:
    return a[0] + weight * b[0], a[1] + weight * b[1]


@kernel
def _dot(a: Pair, b: Pair) -> float:
    return a[0] * b[0] + a[1] * b[1]
