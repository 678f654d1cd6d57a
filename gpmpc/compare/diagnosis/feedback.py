"""Whether an input is only a controller's answer to the outputs, so that models would learn the controller."""

import numpy as np

from gpmpc._jit.arrays import Array, Indices
from gpmpc.compare.diagnosis.regression import lagged, regress, unexplained
from gpmpc.logs.log import Log
from gpmpc.models.ridge import affordable_lags

MOST_LAGS = 8
MOST_ROWS = 20_000
LEAST_ROWS = 100
RESPONSE_STEPS = 24
SUSPECTS = 2
CHANCE = 4.0  # standard errors that chance may reach, in so many trials
TOGETHER = 0.03  # share of an output's surprises that the input's must explain, in the same row
ONLY_ROUNDING = 0.95  # and above which the input has no moves of its own to speak of
USEFUL = 0.15  # correlation of those moves with the later output, below which no model learns from them
INVERSE_RESPONSE = (-0.3, 1.5)  # bounds on that of a P or PI controller to a step, as multiples of its jump
AT_ONCE = 0.25  # least share of the jump in its own row; the rest may come in the next, as inputs are means over a step


def answers_an_output(log: Log, index: int) -> bool:
    """Whether the input moves together with an output, and shows no effect on it afterwards.

    A plant answers later than its input moves. A controller answers at once, so its log looks like that of a plant
    which jumps with the input and does little more. Unlike an exact law, this sign survives rounding, noise, and a
    controller that runs faster than the logger.
    """
    inputs, width = log.inputs[0], sum(signal.shape[2] for signal in (log.outputs, log.inputs, log.disturbances))
    lags = affordable_lags(len(log), width, 2, MOST_LAGS)
    rows, before = log.origins(lags, MOST_LAGS)[-MOST_ROWS:], range(1, lags + 1)
    if len(rows) < (least := max(LEAST_ROWS, 3 * lags * width)):
        return False
    # Resting at a limit departs from the controller's law, but teaches little. A jump to one is kept.
    values = inputs[:, index]
    rests = (values == np.roll(values, 1)) & ((values == values.min()) | (values == values.max()))
    if len(free := rows[~lagged(rests[:, None], rows, range(3)).any(axis=1)]) >= least:
        rows = free
    others = lagged(np.hstack([np.delete(inputs, index, axis=1), log.disturbances[0]]), rows, [0, *before])
    for late in (0, 1):  # the controller's answer may be logged a row after the reading
        answer = np.roll(values, -late)[:, None]
        for output in _suspects(log.outputs[0], answer, rows):
            known = np.hstack([lagged(output, rows, before), lagged(answer, rows, before), others])
            jump, share = _jump(output[rows, 0], answer[rows], known, lags)
            if jump and (share > ONLY_ROUNDING or not _has_effect(output, answer, known, rows, -np.sign(jump))):
                return True
    return False


def _suspects(outputs: Array, values: Array, rows: Indices) -> list[Array]:
    """The outputs whose changes are most like the input's. Trying every pair would take minutes in a wide log."""
    changes = outputs[rows] - outputs[rows - 1]
    likeness = np.abs((values[rows, 0] - values[rows - 1, 0]) @ changes) / (np.linalg.norm(changes, axis=0) + 1e-300)
    return [outputs[:, [output]] for output in np.argsort(-likeness)[:SUSPECTS]]


def _jump(output: Array, values: Array, known: Array, lags: int) -> tuple[float, float]:
    """The output's jump with a unit of the input (0 unless that is about all of its response), and what it explains."""
    from scipy.signal import lfilter

    regressors = np.hstack([values, known])
    share = 1 - unexplained(regressors, output) / max(unexplained(known, output), 1e-300)
    if not np.ptp(output) or share < max(TOGETHER, CHANCE**2 / len(output)):
        return 0.0, share
    (jump,), poles, later, _ = np.split(regress(regressors, output)[0], 1 + lags * np.arange(3))
    response = lfilter(np.r_[jump, later], np.r_[1, -poles], np.ones(RESPONSE_STEPS)) / jump
    response /= np.clip(response[1], 1, 1 / AT_ONCE)
    return float(jump) if INVERSE_RESPONSE[0] < response.min() and response.max() < INVERSE_RESPONSE[1] else 0.0, share


def _has_effect(output: Array, values: Array, known: Array, rows: Indices, sign: float) -> bool:
    """Whether the moves that the output does not explain go on to drive it the way that the controller relies on."""
    targets = np.hstack([values[rows], lagged(output, rows, range(-MOST_LAGS, 0))])
    residuals = regress(np.hstack([output[rows], known]), targets)[1]
    residuals /= np.linalg.norm(residuals, axis=0) + 1e-300
    correlation = (sign * residuals[:, 0] @ residuals[:, 1:]).max()
    return bool(correlation > max(USEFUL, CHANCE / np.sqrt(len(rows) - known.shape[1])))
