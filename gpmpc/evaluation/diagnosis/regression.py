"""What least squares leaves unexplained."""

import numpy as np

from gpmpc.arrays import Array


def unexplained(regressors: Array, target: Array) -> float:
    """The mean squared residual of `target` on `regressors` (rows, ·) and a constant, corrected for their number."""
    centred, target = regressors - regressors.mean(axis=0), target - target.mean()
    centred /= np.where(np.ptp(regressors, axis=0) > 0, np.linalg.norm(centred, axis=0), np.inf)
    weights = np.linalg.solve(centred.T @ centred + 1e-10 * np.eye(centred.shape[1]), centred.T @ target)
    return float(np.sum((target - centred @ weights) ** 2) / max(len(target) - centred.shape[1] - 1, 1))
