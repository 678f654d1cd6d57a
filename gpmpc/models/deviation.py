"""A model's measured errors, as the standard deviation of a plan of any length."""

import numpy as np

from gpmpc._jit.arrays import Array


def over_steps(errors: Array, steps: int) -> Array:
    """Beyond `errors` (devices, horizon, outputs), the variance grows as it did over the later half of the horizon."""
    if steps <= (horizon := errors.shape[1]):
        return errors[:, :steps]
    last, half = errors[:, -1:] ** 2, horizon // 2
    growth = np.maximum(last - (errors[:, half - 1 : half] ** 2 if half else 0), 0) / (horizon - half)
    return np.concatenate([errors, np.sqrt(last + growth * np.arange(1, steps - horizon + 1)[:, None])], axis=1)
