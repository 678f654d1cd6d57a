"""Checks on a Log that a user built or passed in. Compiled code checks no index, so its shapes must be right."""

import numpy as np

from gpmpc.errors import InputError
from gpmpc.logs.log import Log, Signals


def check_log(log: Log, like: Signals | None = None, devices: int | None = None) -> None:
    """Refuse a malformed log, or one whose signals, step or devices are not those of a model."""
    if not isinstance(log, Log):
        raise InputError(f"Expected a Log, as read_log gives, not a {type(log).__name__}.")
    signals = log.signals
    if like is not None and _layout(like) != _layout(signals):
        raise InputError(f"The model has {_layout(like)}, but the log has {_layout(signals)}.")
    if not (len(log) and signals.outputs and signals.inputs):
        raise InputError("A log needs at least one row, one output and one input.")
    shapes: dict[str, tuple[int, ...]] = {"time": (len(log),)}
    for kind in ("outputs", "inputs", "disturbances"):
        shapes[kind] = (devices or log.devices, len(log), len(getattr(signals, kind)))
    for kind, shape in shapes.items():
        values = getattr(log, kind)
        if not isinstance(values, np.ndarray) or values.shape != shape or values.dtype != np.float64:
            raise InputError(f"The log's {kind} must be a float64 array of shape {shape}.")
        if not np.isfinite(values).all():
            raise InputError(f"The log's {kind} must be finite. Leave rows with missing values out.")
    if (np.diff(log.time) < signals.step_seconds / 2).any():
        raise InputError(f"The log's time must rise by its step of {signals.step_seconds:g} s, or more at a gap.")


def _layout(signals: Signals) -> str:
    return (
        f"outputs {list(signals.outputs)}, inputs {list(signals.inputs)}, disturbances {list(signals.disturbances)} "
        f"and a step of {signals.step_seconds:g} s"
    )
