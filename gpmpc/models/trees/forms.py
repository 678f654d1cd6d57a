"""The forms in which users can take a tree model away for analysis."""

from typing import NamedTuple

import numpy as np

from gpmpc._jit.arrays import Array


class LeafModels(NamedTuple):
    """Eq. 4 by mode: y(k+j+1) = state_gains · x(k) + Σ_a input_gains[a] · u(k+a) + offsets."""

    state_gains: Array  # (modes, states) on x(k) = y(k), y(k−1), …
    input_gains: Array  # (modes, j + 1, inputs)
    offsets: Array  # (modes,)


class StateSpace(NamedTuple):
    """Eq. 3 and 7: z(j+1) = A[j] z(j) + B[j] u(k+j) + f[j], with z(j) = (y(k+j), x(k), the inputs so far).

    The places of inputs that are still to come hold zero, so z(0) = (y(k), x(k), 0).
    """

    A: Array
    B: Array
    f: Array


def state_space(weights: Array, inputs: int, horizon: int) -> StateSpace:
    """From each step's weights (steps, outputs, width) on 1, x(k) and the inputs of the horizon."""
    steps, outputs, width = weights.shape
    size = outputs + width - 1
    form = StateSpace(np.zeros((steps, size, size)), np.zeros((steps, size, inputs)), np.zeros((steps, size)))
    for step in range(steps):
        now = size - (horizon - step) * inputs
        gains = np.vstack([weights[step, :, 1:], np.eye(width - 1)])
        form.A[step, :, outputs:now] = gains[:, : now - outputs]
        form.B[step] = gains[:, now - outputs :][:, :inputs]
        form.f[step, :outputs] = weights[step, :, 0]
    return form


def chain_matrix(blocks: list[Array], final_states: int) -> Array:
    """Eq. 15: each block leads to the states of the next, and the final states stay where they are."""
    size = sum(map(len, blocks)) + final_states
    matrix, first = np.zeros((size, size)), 0
    for block in blocks:
        following = first + len(block)
        matrix[first:following, following : following + block.shape[1]] = block
        first = following
    matrix[first:, first:] = np.eye(final_states)
    return matrix
