"""The variance that late measurements leave in a plan's first step, for a model without a closed form of it.

A later surprise can still be answered, but one in this step cannot, so the first input hedges against it.
"""

import numpy as np

from gpmpc._jit.arrays import Array, dense
from gpmpc._jit.compiled import compiled
from gpmpc.logs.holdout import thin
from gpmpc.logs.log import Log, Past
from gpmpc.models.base import Model
from gpmpc.models.forecaster import MOST_WINDOWS, Forecaster, first_variance
from gpmpc.models.ridge import Standard


class Hedge:
    """Of a `model` whose `forecaster` was fitted on `log`. Its errors keep the correlations that they have there."""

    def __init__(self, model: Model, forecaster: Forecaster, log: Log) -> None:
        self._model, self._forecaster = model, forecaster
        self._factors: list[Array] = []
        origins = thin(log.origins(forecaster.rows_read, 1), MOST_WINDOWS)
        for device in range(log.devices):
            past = log.past(device, origins, forecaster.rows_read)
            errors = (
                forecaster.forecast(device, past, past.disturbances[:, -1:])[:, 0] - log.disturbances[device, origins]
            )
            self._factors.append(
                np.asarray(np.linalg.qr(Standard.of(errors).scores(errors), "r")) / np.sqrt(len(errors))
            )

    def fill(self, past: Past, plan: Array, expected: Array, covariance: Array) -> None:
        """The first step's rows of a `Linearisation.covariance`, by differences."""
        inputs = plan.shape[2]
        places = np.r_[:inputs, -1]
        for device, factor in enumerate(self._factors):
            # The expected disturbances, and then each independent error at one standard deviation.
            weather = np.tile(expected[device, 0], (1 + len(factor), 1))
            deviations = _deviations(self._forecaster, device, past.time[device], dense(expected[device, 0]))
            weather[1:, : factor.shape[1]] += factor * deviations[: factor.shape[1]]
            nudge = 1e-3 * self._model.input_scale[device]
            moves = plan[device, 0] + np.vstack([np.diag(nudge), np.zeros(inputs)])
            given = np.repeat(moves, len(weather), axis=0), np.tile(weather, (len(moves), 1))
            pasts = Past(*(signal[np.full(len(given[0]), device)] for signal in past))
            outputs = self._model.predict(device, pasts, *(each[:, None] for each in given))
            outputs = outputs.reshape(len(moves), len(weather), -1)
            responses = outputs[:, 1:] - outputs[:, :1]
            responses[:-1] = (responses[:-1] - responses[-1]) / nudge[:, None, None]
            for output, response in enumerate(np.moveaxis(responses, 2, 0)):
                covariance[device, output][np.ix_(places, places)] = response @ response.T


@compiled
def _deviations(forecaster: Forecaster, device: int, time: float, expected: Array) -> Array:
    result = np.empty(len(expected))
    for channel, value in enumerate(expected):
        result[channel] = np.sqrt(first_variance(forecaster, device, channel, time, value))
    return result
