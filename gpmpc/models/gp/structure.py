"""What the training log says about a GP model's shape: its lags and prior, and the inputs it can be trusted with."""

from collections.abc import Callable
from functools import cache
from typing import NamedTuple

import numpy as np

from gpmpc._jit.arrays import Array, Indices, dense
from gpmpc.logs.holdout import hold_out, hold_out_rows, thin
from gpmpc.logs.lags import Lags
from gpmpc.logs.log import Log
from gpmpc.models.gp.equations import GaussianDynamics
from gpmpc.models.gp.kernel import Posterior, means_and_slopes
from gpmpc.models.gp.priors import Prior, linear_prior, state_prior, zero_prior
from gpmpc.models.gp.stack import Stack
from gpmpc.models.ridge import Standard
from gpmpc.problem.dynamics import simulate

LAG_ORDERS = (1, 2, 3, 4, 6)
RIDGES = (1e-8, 1e-5, 1e-4, 1e-3, 1e-2)
SHRINKAGES = (1.0, 1e2, 1e5)
_MOST_DIMENSIONS = 64
_MOST_ROWS = 20_000
# Lags slow every step and blur the state, so the first, and then each further one, must cut the error to this share.
_FIRST_GAIN, _GAIN = 0.9, 0.98
_FOLDS = 3
_LEAST_ORIGINS = 10  # in a held-out block
_LEAST_SLOPE = 0.1  # of the slope in the middle of the data
_SIGNIFICANT = 4.0  # standard errors of a slope


class Shape(NamedTuple):
    lag_order: int
    prior: str
    ridge: float = RIDGES[0]
    shrinkage: float = 1.0
    """The likelihood takes errors for independent. If they are not, it overrates the signal; this cuts it back."""

    def fit_prior(self, x: Array, y: Array, output: int) -> Prior:
        if self.prior == "linear":
            return linear_prior(x, y, self.ridge, output)
        return state_prior(x, output) if self.prior == "state" else zero_prior(x)


def lags_of(lag_order: int) -> Lags:
    """The state with which a GP sees the `lag_order` latest values of every signal."""
    return Lags(lag_order, lag_order - 1, lag_order - 1)


def samples(log: Log, device: int, lags: Lags, rows: Indices) -> tuple[Array, Array]:
    """The GP's points (state, inputs, disturbances) at these rows, and the outputs that followed."""
    state = lags.vectors(log.past(device, rows, max(lags)))
    return np.hstack([state, log.inputs[device, rows], log.disturbances[device, rows]]), log.outputs[device, rows + 1]


def choose_shape(
    log: Log, horizon: int, lag_order: int | None, prior: str | None, fit: Callable[[Log, Shape], GaussianDynamics]
) -> Shape:
    """Settle what is None by how well `fit` predicts the last quarter of the first device's log over the horizon.

    The logged disturbances are used with or without a forecast: the error of holding them would hide the model's own.
    """
    log = log.of_device(0)
    errors = _linear_errors(log, horizon, (lag_order,) if lag_order else LAG_ORDERS)
    shapes = list(errors) or [Shape(lag_order or 1, "linear")]
    linear = shapes[0]
    for shape in shapes[1:]:
        linear = shape if errors[shape] < _GAIN * errors[linear] else linear
    plain = shapes[0]._replace(prior=prior or "state")
    recent = log.rows(slice(-_MOST_ROWS, None))
    cuts = [len(recent) * 3 // 4]
    before = linear.lag_order - 1
    head, origins = hold_out_rows(recent, cuts)[0], hold_out(recent.origins(before, horizon), cuts)[1]
    if (lag_order and prior) or not errors or min(len(origins), len(head.origins(before, 1))) < _LEAST_ORIGINS:
        return plain

    def error(shape: Shape, model: GaussianDynamics) -> float:
        return _error(model, lags_of(shape.lag_order), recent, origins, horizon)

    @cache
    def gp_error(shape: Shape) -> float:
        return error(shape, fit(head, shape))

    lags_help = errors[linear] < _FIRST_GAIN * errors[shapes[0]]
    x, y = samples(head, 0, lags_of(linear.lag_order), head.origins(linear.lag_order - 1, 1))
    # A linear fit gains from lags that only mimic a curve, and too little from those that it needs behind one. So the
    # GPs themselves have the last word.
    rivals = [linear._replace(prior=prior or "linear", shrinkage=shrinkage) for shrinkage in SHRINKAGES]
    if not lags_help and _FIRST_GAIN * gp_error(plain) <= error(linear, prior_alone(log, linear, x, y)):
        rivals = rivals[: linear.lag_order > 1]
    best = min(rivals, key=gp_error, default=plain)
    favourite, other = (best, plain) if lags_help else (plain, best)
    return other if gp_error(other) < _FIRST_GAIN * gp_error(favourite) else favourite


def _linear_errors(log: Log, horizon: int, lag_orders: tuple[int, ...]) -> dict[Shape, float]:
    """For each lag order that the log can carry, the best linear prior and its error on held-out blocks."""
    width, usable = len(log.signals.outputs + log.signals.inputs + log.signals.disturbances), len(log.origins(0, 1))
    most = min(_MOST_DIMENSIONS, usable / 10) / width
    longer = (order for order in lag_orders[1:] if order <= most and len(log.origins(order - 1, 1)) >= 0.85 * usable)
    lag_orders = (lag_orders[0], *longer)
    origins = thin(log.origins(lag_orders[-1] - 1, horizon), _MOST_ROWS)
    if len(origins) < _LEAST_ORIGINS * _FOLDS:
        return {}
    best, cuts = {}, np.ceil(len(origins) * np.arange(1, _FOLDS) / _FOLDS).astype(np.int64)
    for lag_order in lag_orders:
        x, y = samples(log, 0, lags_of(lag_order), origins)
        errors = {Shape(lag_order, "linear", ridge): 0.0 for ridge in RIDGES}
        for known, block in (hold_out(np.arange(len(origins)), cuts, fold) for fold in range(_FOLDS)):
            for shape in errors:
                model = prior_alone(log, shape, x[known], y[known])
                errors[shape] += _error(model, lags_of(lag_order), log, origins[block], horizon)
        chosen = min(errors, key=errors.__getitem__)
        best[chosen] = errors[chosen]
    return best


def prior_alone(log: Log, shape: Shape, x: Array, y: Array) -> GaussianDynamics:
    """The equations of a GP without any points."""
    stack = Stack(y.shape[1], x.shape[1], 1)
    for i, targets in enumerate(y.T):
        stack.set_prior(i, shape.fit_prior(x, targets, i))
    return GaussianDynamics(
        stack.posterior, lags_of(shape.lag_order).sources(log.signals), np.full(y.shape[1], -1), 0.0
    )


def _error(model: GaussianDynamics, lags: Lags, log: Log, origins: Indices, horizon: int) -> float:
    """The root mean square error over the horizon, in standard deviations of each output."""
    origins = thin(origins, 300)
    past, future = log.past(0, origins, max(lags)), log.future(0, origins, horizon)
    given = lags.vectors(past), dense(future.inputs), dense(future.disturbances)
    errors = simulate(model, 0, *given, log.outputs.shape[2]) - future.outputs
    return float(np.nan_to_num(np.sqrt(np.mean((errors * Standard.of(log.outputs[0]).gain) ** 2)), nan=np.inf))


def trusted_inputs(posterior: Posterior, gps: list[int], x: Array, columns: range, noise: Array) -> tuple[Array, Array]:
    """The range (2, inputs) of the data, cut short where an input's learned effect fades or changes its sign.

    Beyond such a point a plan that wants less of the effect asks for more of the input, and never comes back.
    Also gives each GP's least believable slope (GPs, inputs), signed, or zero where the effect has no one sign.
    `noise` (GPs,) is the standard deviation of their errors.
    """
    probes, limits = x[thin(np.arange(len(x)), 12)], np.empty((2, len(columns)))
    floors = np.zeros((len(gps), len(columns)))
    for index, column in enumerate(columns):
        least, most = x[:, column].min(), x[:, column].max()
        gap = (most - least) * min(4 / len(x), 0.05)  # so few samples fall this far short of the true limits
        grid = np.linspace(least - gap, most + gap, 25)
        queries = np.repeat(probes[None], len(grid), axis=0)
        queries[:, :, column] = grid[:, None]
        middle, sound = np.abs(grid - x[:, column].mean()).argmin(), np.zeros(len(grid), bool)
        others = np.delete(x, column, axis=1)
        excitation = np.linalg.norm(x[:, column] - linear_prior(others, x[:, column])(others))
        for number, gp in enumerate(gps):
            slopes = means_and_slopes(posterior, gp, queries.reshape(-1, x.shape[1]), column + 1)[1][:, column]
            slopes = slopes.reshape(len(grid), -1)
            usual = slopes[middle].mean()
            holds = (slopes * np.sign(usual)).min(axis=1) > _LEAST_SLOPE * abs(usual)
            # No reason to cut is an effect without one sign over the bulk of the data, or one that chance explains,
            # as behind a dead time.
            bulk = np.abs(grid - grid[middle]) <= x[:, column].std() / 2
            signed = holds[bulk].all() and abs(usual) * excitation > _SIGNIFICANT * noise[number]
            sound |= holds if signed else True
            floors[number, index] = _LEAST_SLOPE * usual * signed
        unsound = np.flatnonzero(~sound)
        limits[0, index] = grid[unsound[unsound < middle].max(initial=-1) + 1]
        limits[1, index] = grid[unsound[unsound > middle].min(initial=len(grid)) - 1]
    return limits, floors
