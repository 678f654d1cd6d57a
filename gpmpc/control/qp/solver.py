"""Solving the QP of a device network, in time linear in the number of devices."""

import math

import numpy as np

from gpmpc.arrays import Array
from gpmpc.compiled import compiled
from gpmpc.control.qp.active import follow_active_set
from gpmpc.control.qp.blocks import QP, new_blocks
from gpmpc.control.qp.interior import follow_central_path
from gpmpc.control.qp.start import start_inside


@compiled
def solve_qp(qp: QP, tolerance: float) -> tuple[Array, int]:
    """The minimiser (devices, size) and the last method's iterations, or −1 iterations after a breakdown.

    `tolerance` bounds the duality gap and the residuals, relative to how much the cost varies over the box.
    """
    start, blocks, x = start_inside(qp), new_blocks(qp), np.empty_like(qp.gradient)
    if not math.isfinite(start.scale):
        return x, -1
    rounds = follow_active_set(qp, blocks, start, tolerance, x)
    if rounds >= 0:
        return x, rounds
    return start.x, follow_central_path(qp, blocks, start, tolerance)
