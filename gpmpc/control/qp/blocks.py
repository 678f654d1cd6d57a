"""The QP of a device network, and its linear algebra: one small dense block a device, coupled by summed power.

With `K` a device's block, `P` the map from its variables to its power at each step and `W` the weight on the sum,
Woodbury's identity solves `(K + Pᵀ W ΣP) x = r` by `price = (W⁻¹ + ΣP K⁻¹ Pᵀ)⁻¹ ΣP K⁻¹ r`, `x = K⁻¹ (r − Pᵀ price)`.
The blocks are too small to repay a call into LAPACK.
"""

import math
from typing import NamedTuple

import numpy as np

from gpmpc.arrays import Array
from gpmpc.compiled import kernel, subroutine


class QP(NamedTuple):
    """Minimise, over `lower ≤ x ≤ upper` (finite) and `sum_lower ≤ s ≤ sum_upper`,

        Σ_devices (½ xᵀ hessian x + gradient · x + linear_penalty · e + quadratic_penalty · e²)
            + sum_weight / 2 ‖s − sum_target‖²,

    where `e` is how far `rows x` lies outside its bounds and `s[j]` sums `power · x[step j]` over the devices.
    A vector over all rows lists every device's variables, then every device's soft rows, then the sums.
    """

    hessian: Array  # (devices, size, size), size = steps · inputs
    gradient: Array  # (devices, size)
    lower: Array
    upper: Array
    rows: Array  # (devices, soft rows, size)
    row_lower: Array  # (devices, soft rows)
    row_upper: Array
    linear_penalty: Array  # (soft rows,)
    quadratic_penalty: Array
    power: Array  # (inputs,)
    sum_weight: float
    sum_target: Array  # (steps,)
    sum_lower: Array
    sum_upper: Array


class Blocks(NamedTuple):
    """Cholesky factors, with reciprocals on their diagonals."""

    factors: Array  # (devices, size, size), L with K = L Lᵀ
    links: Array  # (devices, steps, size), P L⁻ᵀ; no steps if the devices are not coupled
    coupling: Array  # (steps, steps)
    price: Array  # (steps,)
    give: Array  # (steps,) W⁻¹
    devices_give: Array  # (steps,) the diagonal of ΣP K⁻¹ Pᵀ
    unresisted: Array  # (steps,) W⁻¹ times the force on the sum


@subroutine
def new_blocks(qp: QP) -> Blocks:
    devices, size = qp.gradient.shape
    coupled = qp.sum_weight > 0
    for j in range(len(qp.sum_target)):
        coupled |= math.isfinite(qp.sum_lower[j]) or math.isfinite(qp.sum_upper[j])
    steps = len(qp.sum_target) if coupled else 0
    factors, links = np.empty((devices, size, size)), np.zeros((devices, steps, size))
    per_step = np.empty((4, steps))
    return Blocks(factors, links, np.empty((steps, steps)), per_step[0], per_step[1], per_step[2], per_step[3])


@kernel
def row_values(qp: QP, x: Array, wanted: Array, values: Array) -> None:
    """The value of every row at `x`. Soft rows for which `wanted` is zero are given as zero."""
    devices, n_soft, size = qp.rows.shape
    steps, n_inputs = len(qp.sum_target), len(qp.power)
    for d in range(devices):
        for i in range(size):
            values[d * size + i] = x[d, i]
        for r in range(n_soft):
            total = 0.0
            for i in range(size if wanted[devices * size + d * n_soft + r] != 0 else 0):
                total += qp.rows[d, r, i] * x[d, i]
            values[devices * size + d * n_soft + r] = total
    for j in range(steps):
        total = 0.0
        for i in range(n_inputs):
            for d in range(devices):
                total += qp.power[i] * x[d, j * n_inputs + i]
        values[len(values) - steps + j] = total


@kernel
def gather(qp: QP, forces: Array, result: Array) -> None:
    """The transpose of `row_values`."""
    devices, n_soft, size = qp.rows.shape
    steps, n_inputs = len(qp.sum_target), len(qp.power)
    for d in range(devices):
        for j in range(steps):
            for i in range(n_inputs):
                a = j * n_inputs + i
                result[d, a] = forces[d * size + a] + qp.power[i] * forces[len(forces) - steps + j]
        for r in range(n_soft):
            force = forces[devices * size + d * n_soft + r]
            if force != 0:
                for a in range(size):
                    result[d, a] += force * qp.rows[d, r, a]


@kernel
def cost_gradient(qp: QP, x: Array, values: Array, forces: Array, gradient: Array) -> None:
    """The gradient of the smooth cost, plus that of `forces` on the rows."""
    first_sum = len(values) - len(qp.sum_target)
    for j in range(len(qp.sum_target)):
        forces[first_sum + j] += qp.sum_weight * (values[first_sum + j] - qp.sum_target[j])
    gather(qp, forces, gradient)
    for d in range(len(x)):
        for i in range(x.shape[1]):
            total = qp.gradient[d, i]
            for k in range(x.shape[1]):
                total += qp.hessian[d, i, k] * x[d, k]
            gradient[d, i] += total


@kernel
def _cholesky(matrix: Array) -> None:
    """In place, on the lower triangle. A pivot that rounding has eaten is raised, which only damps its direction."""
    for i in range(len(matrix)):
        for k in range(i + 1):
            total = matrix[i, k]
            for m in range(k):
                total -= matrix[i, m] * matrix[k, m]
            if k < i:
                matrix[i, k] = total * matrix[k, k]
            else:
                matrix[i, i] = 1 / math.sqrt(max(total, 1e-14 * matrix[i, i]))


@kernel
def _forward(factor: Array, vector: Array, first: int) -> None:
    for i in range(first, len(vector)):
        total = vector[i]
        for m in range(first, i):
            total -= factor[i, m] * vector[m]
        vector[i] = total * factor[i, i]


@kernel
def _backward(factor: Array, vector: Array) -> None:
    for i in range(len(vector) - 1, -1, -1):
        value = vector[i] = vector[i] * factor[i, i]
        for m in range(i):
            vector[m] -= factor[i, m] * value


@kernel
def factorise(qp: QP, weights: Array, blocks: Blocks) -> None:
    """Factorise the Hessian plus `weights` on every row."""
    devices, n_soft, size = qp.rows.shape
    steps, n_inputs = len(blocks.price), len(qp.power)
    for j in range(steps):
        for k in range(j + 1):
            blocks.coupling[j, k] = 0.0
    for d in range(devices):
        factor, links = blocks.factors[d], blocks.links[d]
        for a in range(size):
            for b in range(a + 1):
                factor[a, b] = qp.hessian[d, a, b]
            factor[a, a] += weights[d * size + a]
        for r in range(n_soft):
            weight = weights[devices * size + d * n_soft + r]
            for a in range(size if weight != 0 else 0):
                scaled = weight * qp.rows[d, r, a]
                for b in range(a + 1 if scaled != 0 else 0):
                    factor[a, b] += scaled * qp.rows[d, r, b]
        _cholesky(factor)
        for j in range(steps):
            first = j * n_inputs
            for a in range(first, size):
                links[j, a] = qp.power[a - first] if a < first + n_inputs else 0.0
            _forward(factor, links[j], first)
            for k in range(j + 1):
                total = 0.0
                for a in range(first, size):
                    total += links[j, a] * links[k, a]
                blocks.coupling[j, k] += total
    for j in range(steps):
        blocks.give[j] = 1 / max(weights[len(weights) - steps + j], 1e-200)
        blocks.devices_give[j] = blocks.coupling[j, j]
        blocks.coupling[j, j] += blocks.give[j]
    _cholesky(blocks.coupling)


@kernel
def solve_blocks(
    qp: QP, blocks: Blocks, weights: Array, gradient: Array, forces: Array, x: Array, moves: Array
) -> None:
    """The step `x` that balances `gradient` and `forces` on the rows, and how far it `moves` each row.

    The forces on the sums go straight into the price, and the sums' moves come out of it. Passing them through the
    blocks would lose all accuracy once a limit binds and its weight is huge.
    """
    (devices, steps, size), price, first_sum = blocks.links.shape, blocks.price, len(forces) - len(blocks.price)
    for j in range(steps):
        price[j] = blocks.unresisted[j] = forces[first_sum + j] * blocks.give[j]
        forces[first_sum + j] = 0.0
    gather(qp, forces, x)
    for d in range(devices):
        for a in range(size):
            x[d, a] = -gradient[d, a] - x[d, a]
        _forward(blocks.factors[d], x[d], 0)
        for j in range(steps):
            total = 0.0
            for a in range(size):
                total += blocks.links[d, j, a] * x[d, a]
            price[j] += total
    _forward(blocks.coupling, price, 0)
    _backward(blocks.coupling, price)
    for d in range(devices):
        for j in range(steps):
            for a in range(size):
                x[d, a] -= blocks.links[d, j, a] * price[j]
        _backward(blocks.factors[d], x[d])
    row_values(qp, x, weights, moves)
    for j in range(steps):
        if blocks.give[j] < blocks.devices_give[j]:
            moves[first_sum + j] = price[j] * blocks.give[j] - blocks.unresisted[j]
