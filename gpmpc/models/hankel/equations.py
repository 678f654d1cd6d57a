"""Predictions along a plan, their slopes, and the variance that a finite log leaves in them."""

import numpy as np

from gpmpc._jit.arrays import Array
from gpmpc._jit.compiled import compiled, kernel
from gpmpc._jit.vectors import add_scaled, dot


@compiled
def linearise(
    weights: Array,
    whitening: Array,
    penalties: Array,
    windows: Array,
    outputs: Array,
    sensitivity: Array,
    covariance: Array,
) -> None:
    """Fill the last three as a `Linearisation` has them. Each array has a row for each device.

    `windows` end with each step's disturbances and inputs in turn, and `whitening · window` is that part of γ. The
    variance of an output is its entry of `penalties` times the sum of γ² up to its step.
    """
    (devices, steps, n_outputs), size = outputs.shape, sensitivity.shape[2]
    n_inputs, width = size // steps, whitening.shape[1] // steps
    first = windows.shape[1] - steps * width
    columns = np.empty(size, np.int64)
    for a in range(size):
        columns[a] = first + (a // n_inputs + 1) * width - n_inputs + a % n_inputs
    slopes, squares = np.empty(size), np.empty((size + 1, size + 1))
    for d in range(devices):
        squares.fill(0.0)
        for j in range(steps):
            seen, causal = windows[d, : first + (j + 1) * width], (j + 1) * n_inputs
            for row in range(j * width, (j + 1) * width if covariance.size else 0):
                for a in range(causal):
                    slopes[a] = whitening[d, row, columns[a]]
                _add_square(slopes[:causal], dot(seen, whitening[d, row]), squares)
            for i in range(n_outputs):
                r = j * n_outputs + i
                outputs[d, j, i] = dot(seen, weights[d, r])
                for a in range(causal):
                    sensitivity[d, r, a] = weights[d, r, columns[a]]
                if covariance.size:
                    _scale(squares, causal, penalties[d, j, i], covariance[d, r])


@kernel
def _add_square(slopes: Array, value: float, squares: Array) -> None:
    """Add the square of `slopes · change + value`, as a form in (change, 1)."""
    for a in range(len(slopes)):
        add_scaled(squares[a, a : len(slopes)], slopes[a], slopes[a:])
        squares[a, -1] += slopes[a] * value
    squares[-1, -1] += value * value


@kernel
def _scale(squares: Array, causal: int, factor: float, result: Array) -> None:
    for a in range(causal):
        source, target = squares[a, a:causal], result[a, a:causal]
        for b in range(len(target)):
            target[b] = factor * source[b]
        result[a, -1] = factor * squares[a, -1]
    result[-1, -1] = factor * squares[-1, -1]
