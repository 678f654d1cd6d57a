"""Solving the QP of a device network, in time linear in the number of devices."""

import numpy as np

from gpmpc._jit.binding import bind
from gpmpc.control.qp.active import empty_rows, follow_active_set
from gpmpc.control.qp.blocks import QP, empty_blocks
from gpmpc.control.qp.interior import follow_central_path
from gpmpc.control.qp.start import empty_start


class Solver:
    """For a `qp` whose arrays change in place."""

    def __init__(self, qp: QP) -> None:
        self.x = np.zeros_like(qp.gradient)
        """The minimiser, (devices, size)."""
        shared = qp, empty_blocks(qp), empty_start(qp), self.x
        self.follow_active_set = bind(follow_active_set, *shared, empty_rows(qp), np.zeros_like(self.x))
        self.follow_central_path = bind(follow_central_path, *shared)

    def solve(self, tolerance: float) -> int:
        """Fill `x`, and give the iterations of the method that found it, or −1 after a breakdown.

        `tolerance` bounds the duality gap and the residuals, relative to how much the cost varies over the box.
        """
        rounds = self.follow_active_set(tolerance)
        return rounds if rounds >= 0 else self.follow_central_path(tolerance)
