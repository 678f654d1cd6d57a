"""The one rule by which `auto` chooses, and `compare` and a run recommend."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from gpmpc._jit.arrays import Array, Indices
from gpmpc._jit.threads import one_blas_thread
from gpmpc.errors import InputError
from gpmpc.logs.holdout import settling_rows, thin
from gpmpc.logs.log import Log
from gpmpc.models.auto.responses import AGAINST_SIGN, Signs, behaviour, objections
from gpmpc.models.auto.stability import LinearFit
from gpmpc.models.base import Model
from gpmpc.models.persistence import Persistence

FITTED_SHARE = 0.75
MOST_DEVICES = 2
MOST_ORIGINS = 2000
HANDICAP = 1.02  # for each rank of complexity; one held-out stretch cannot tell less from chance


@dataclass(frozen=True)
class Assessment:
    """How a kind of model predicts the last quarter of a log, once tuned and fitted on the rest."""

    score: float
    """Lower is better, and persistence has 1."""
    errors: list[list[float]]
    """The RMSE by step and output."""


def assess(model: Model, log: Log) -> Assessment:
    """Of models with the settings and the purpose of this one, which need not be fitted."""
    if isinstance(made := getattr(model, "assessment", None), Assessment):  # by `auto`, of its choice
        return made
    horizon, cut = model.purpose.horizon, round(FITTED_SHARE * len(log))
    few = {name: getattr(log, name)[:MOST_DEVICES] for name in ("outputs", "inputs", "disturbances")}
    log = replace(log, feedback=None, **few)
    origins = scored_origins(log, horizon, cut)
    trial = type(model)(model.given_settings, model.purpose).fit(log.rows(slice(cut)))
    with one_blas_thread(), np.errstate(over="ignore", invalid="ignore"):
        own, held = (
            np.sqrt(np.mean([errors_at(each, log, device, origins) ** 2 for device in range(log.devices)], axis=0))
            for each in (trial, Persistence(purpose=model.purpose).fit(log))
        )
        floor = 1e-9 * np.abs(log.outputs).max(axis=(0, 1)) + 1e-300
        ratios = ((own + floor) / (held + floor))[: LinearFit().fit(log).foreseeable_steps(horizon)]
        return Assessment(float(np.exp(np.log(ratios).mean())), own.tolist())


def scored_origins(log: Log, horizon: int, first: int = 0) -> Indices:
    origins = log.origins(settling_rows(log, horizon), horizon)
    if not len(origins := origins[origins >= first]):
        raise InputError(f"Scoring a model needs {horizon + 1} rows without a gap, from row {first + 1} of the log on.")
    return thin(origins, MOST_ORIGINS)


def errors_at(model: Model, log: Log, device: int, origins: Indices) -> Array:
    """The RMSE (steps, outputs) of predictions from these rows, with the disturbances that its controller expects."""
    past, future = model.pasts(log, device, origins), log.future(device, origins, model.purpose.horizon)
    predicted = model.predict(device, past, future.inputs, model.expected(device, past, future.disturbances))
    with np.errstate(over="ignore", invalid="ignore"):
        return np.asarray(np.sqrt(np.mean((predicted - future.outputs) ** 2, axis=0)))


def faults(model: Model, log: Log, signs: Signs | None = None) -> list[str]:
    """What the training log holds against control with this fitted model."""
    with one_blas_thread():
        return objections(behaviour(model, log), log.signals, signs or {}, LinearFit().fit(log).most_drift(log))


def rank(score: float, complexity: int | None, found: Sequence[str] = ()) -> tuple[int, float]:
    """The model with the least is chosen. One that breaks a stated sign comes last, after those with other faults."""
    gravity = bool(found) + any(AGAINST_SIGN in fault for fault in found)
    return gravity, score * HANDICAP ** (complexity or 0) if np.isfinite(score) else np.inf
