"""What a controller is asked to do: bounds, prices and the limits of the network, step by step."""

from typing import NamedTuple, cast

import numpy as np
from numpy.typing import ArrayLike

from gpmpc._jit.arrays import Array, Indices, dense
from gpmpc.errors import InputError


class Task(NamedTuple):
    """The part of the control problem that every controller may know. Build one with `make_task`.

    Row k of a schedule is about the input during step k and the outputs at its end. The last row holds ever after.
    With `e` the distance of an output outside its bounds, and `p` the net power (uncontrollable load plus `power · u`
    over all devices), a step costs

        discomfort + price · u + input_weight · u² + violation_price · e + violation_weight · e²
                   + power_weight / 2 (p − power_reference)² + limit_price (distance of p outside its limits).

    Discomfort is kept apart, in `gpmpc.problem.costs`, because some controllers have to learn it.
    """

    input_lower: Array  # (devices, steps, inputs), hard
    input_upper: Array
    price: Array
    output_lower: Array  # (devices, steps, outputs), soft
    output_upper: Array
    input_weight: Array  # (inputs,)
    violation_price: Array  # (outputs,)
    violation_weight: Array
    power: Array  # (inputs,) power per unit of each input
    power_reference: Array  # (steps,)
    power_lower: Array
    power_upper: Array
    command_period: Indices  # (devices,) a device takes a new input only at steps that are multiples of this
    power_weight: float
    limit_price: float


def make_task(
    *,
    inputs: int,
    outputs: int,
    input_lower: ArrayLike,
    input_upper: ArrayLike,
    devices: int = 1,
    steps: int = 1,
    price: ArrayLike = 0.0,
    input_weight: ArrayLike = 0.0,
    output_lower: ArrayLike = -np.inf,
    output_upper: ArrayLike = np.inf,
    violation_price: ArrayLike = 0.0,
    violation_weight: ArrayLike = 0.0,
    power: ArrayLike = 1.0,
    power_weight: float = 0.0,
    power_reference: ArrayLike = 0.0,
    power_lower: ArrayLike = -np.inf,
    power_upper: ArrayLike = np.inf,
    limit_price: float = 0.0,
    command_period: ArrayLike = 1,
) -> Task:
    """Broadcast each value to its shape in `Task`, and refuse a task that makes no sense."""
    per_input, per_output = (devices, steps, inputs), (devices, steps, outputs)
    task = Task(
        input_lower=shaped("input_lower", input_lower, per_input),
        input_upper=shaped("input_upper", input_upper, per_input),
        price=shaped("price", price, per_input),
        output_lower=shaped("output_lower", output_lower, per_output, finite=False),
        output_upper=shaped("output_upper", output_upper, per_output, finite=False),
        input_weight=shaped("input_weight", input_weight, (inputs,), least=0),
        violation_price=shaped("violation_price", violation_price, (outputs,), least=0),
        violation_weight=shaped("violation_weight", violation_weight, (outputs,), least=0),
        power=shaped("power", power, (inputs,)),
        power_reference=shaped("power_reference", power_reference, (steps,)),
        power_lower=shaped("power_lower", power_lower, (steps,), finite=False),
        power_upper=shaped("power_upper", power_upper, (steps,), finite=False),
        command_period=shaped("command_period", command_period, (devices,), least=1).astype(np.int64),
        power_weight=float(shaped("power_weight", power_weight, (), least=0)),
        limit_price=float(shaped("limit_price", limit_price, (), least=0)),
    )
    for bound in ("input", "output", "power"):
        crossed = np.argwhere(getattr(task, f"{bound}_lower") > getattr(task, f"{bound}_upper"))
        if len(crossed):
            raise InputError(f"{bound}_lower is above {bound}_upper at index {tuple(crossed[0].tolist())}.")
    return task


def check_layout(task: Task) -> None:
    """Refuse a task that compiled code would misread, as one changed by `_replace` might be."""
    (devices, steps, inputs), outputs = task.input_lower.shape, task.output_lower.shape[-1]
    shapes: list[tuple[int, ...]] = [*3 * [(devices, steps, inputs)], *2 * [(devices, steps, outputs)]]
    shapes += [(inputs,), (outputs,), (outputs,), (inputs,), (steps,), (steps,), (steps,), (devices,)]
    for name, array, shape in zip(task._fields, cast(tuple[Array, ...], task), shapes, strict=False):
        kind = np.int64 if name == "command_period" else np.float64
        if not (isinstance(array, np.ndarray) and array.shape == shape and array.dtype == kind and array.flags.carray):
            raise InputError(
                f"The task's {name} must be a plain {kind.__name__} array of shape {shape}: use make_task."
            )


def median_size(prices: ArrayLike) -> float:
    """The lower median of the sizes that are not zero, which no spike moves. Zero if there are none."""
    sizes = np.abs(np.ravel(np.asarray(prices, np.float64)))
    sizes = np.sort(sizes[sizes > 0])
    return float(sizes[(len(sizes) - 1) // 2]) if len(sizes) else 0.0


def shaped(name: str, values: ArrayLike, shape: tuple[int, ...], finite: bool = True, least: float = -np.inf) -> Array:
    """`values` broadcast to `shape`, or an error that names them."""
    try:
        array = dense(values, shape)
    except ValueError:
        raise InputError(f"{name} has shape {np.shape(values)}, which does not fit {shape}.") from None
    if np.isnan(array).any() or (finite and np.isinf(array).any()):
        raise InputError(f"{name} must hold {'finite ' if finite else ''}numbers.")
    if (array < least).any():
        raise InputError(f"{name} must be at least {least:g}, but holds {array.min():g}.")
    return array
