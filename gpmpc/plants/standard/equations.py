"""The equations of the standard plants. Each `point` ends with the inputs and then the load."""

import math
from typing import NamedTuple

from gpmpc._jit.arrays import Array
from gpmpc._jit.compiled import implements, kernel
from gpmpc.plants.integration import Pair, Rates, integrate, rates
from gpmpc.problem.dynamics import step

GRAVITY = 981.0  # cm/s²
TRICKLE = 0.01  # cm: below it a tank's outflow is linear, since a square root has no slope at zero


class TankPair(NamedTuple):
    """An upper tank that drains into a lower one of the same size. The state is (lower, upper), in cm."""

    area: float  # cm²
    outlet: float  # cm²


class TankDynamics(NamedTuple):
    """Each pump feeds its own lower tank and the other's upper tank. The load flows into the first tank."""

    pairs: tuple[TankPair, TankPair]
    pump: Pair  # cm³/(V·s)
    split: Pair  # share that goes to the lower tank
    seconds: float


@kernel
def _outflow(tanks: TankPair, level: float) -> Pair:
    """In cm/s, and its slope."""
    square = level**2 + TRICKLE**2
    scale = tanks.outlet / tanks.area * math.sqrt(2 * GRAVITY / math.sqrt(square))
    return scale * level, scale * (1 - level**2 / (2 * square))


@implements(rates, TankPair)
def _tank_rates(tanks: TankPair, x: Pair) -> Rates:
    (lower, d_lower), (upper, d_upper) = _outflow(tanks, x[0]), _outflow(tanks, x[1])
    return (upper - lower, -upper), (-d_lower, d_upper), (0.0, -d_upper)


@implements(step, TankDynamics)
def _tank_step(model: TankDynamics, device: int, point: Array, following: Array, jacobian: Array, _: Array) -> None:
    for own in range(2):
        tanks, other = model.pairs[own], 1 - own
        below = model.split[own] * model.pump[own] / tanks.area
        above = (1 - model.split[other]) * model.pump[other] / tanks.area
        levels = point[own], point[2 + own]
        inflow = below * point[4 + own] + (own == 0) * point[6] / tanks.area, above * point[4 + other]
        for column in (own, 2 + own, 4 + own, 4 + other):
            d_levels = 1.0 * (column == own), 1.0 * (column == 2 + own)
            d_inflow = below * (column == 4 + own), above * (column == 4 + other)
            end, slopes = integrate(tanks, model.seconds, levels, inflow, d_levels, d_inflow)
            following[own], following[2 + own] = end
            jacobian[own, column], jacobian[2 + own, column] = slopes


class ReactorDynamics(NamedTuple):
    """A cooled tank with the exothermic reaction A → B. The state is (K, mol/l). The load warms the feed."""

    dilution: float  # q / V, 1/min
    feed_temperature: float  # K
    feed_concentration: float  # mol/l
    rate_constant: float  # k₀, 1/min
    activation: float  # E / R, K
    heating: float  # −ΔH / (ρ Cp), K·l/mol
    cooling: float  # UA / (V ρ Cp), 1/min
    minutes: float


@implements(rates, ReactorDynamics)
def _reactor_rates(model: ReactorDynamics, x: Pair) -> Rates:
    (temperature, concentration), loss = x, model.dilution + model.cooling
    rate = model.rate_constant * math.exp(-model.activation / temperature)
    reacting = rate * concentration
    d_reacting = reacting * model.activation / temperature**2
    return (
        (model.heating * reacting - loss * temperature, -model.dilution * concentration - reacting),
        (model.heating * d_reacting - loss, model.heating * rate),
        (-d_reacting, -model.dilution - rate),
    )


@implements(step, ReactorDynamics)
def _reactor_step(
    model: ReactorDynamics, device: int, point: Array, following: Array, jacobian: Array, _: Array
) -> None:
    heat = model.dilution * (model.feed_temperature + point[3]) + model.cooling * point[2]
    feed = heat, model.dilution * model.feed_concentration
    for column in range(3):
        d_state, d_feed = (1.0 * (column == 0), 1.0 * (column == 1)), (model.cooling * (column == 2), 0.0)
        end, slopes = integrate(model, model.minutes, (point[0], point[1]), feed, d_state, d_feed)
        following[0], following[1] = end
        jacobian[0, column], jacobian[1, column] = slopes


class TransferFunction(NamedTuple):
    """y(k) + Σ a[i] y(k−1−i) = Σ b[i] (u + load)(k−1−i), in observer form."""

    a: Array
    b: Array


@implements(step, TransferFunction)
def _linear_step(
    model: TransferFunction, device: int, point: Array, following: Array, jacobian: Array, _: Array
) -> None:
    order = len(model.a)
    for i in range(order):
        following[i] = model.b[i] * (point[order] + point[order + 1]) - model.a[i] * point[0]
        jacobian[i, 0], jacobian[i, order] = -model.a[i], model.b[i]
        if i + 1 < order:
            following[i] += point[i + 1]
            jacobian[i, i + 1] = 1.0


class NeutralisationDynamics(NamedTuple):
    """Acid, buffer and base mix in a tank. The state is the pH, and the invariants (Wa, Wb) in mmol/l that set it.

    The input is the base's flow, and the load adds to the acid's.
    """

    acid: Pair  # each stream's invariants
    buffer: Pair
    base: Pair
    acid_flow: float  # ml/s
    buffer_flow: float
    volume: float  # ml
    pk: Pair  # of carbonic acid
    seconds: float


@kernel
def _charges(pk: Pair, ph: float, carbonate: float) -> tuple[float, float, float]:
    """The charge balance less Wa, in mmol/l, and its slopes along the pH and Wb."""
    protons, neutral, double = 10.0 ** (3 - ph), 10.0 ** (pk[0] - ph), 10.0 ** (ph - pk[1])
    hydroxide, total = 1e-8 / protons, 1 + neutral + double
    charge, variance = (1 + 2 * double) / total, (neutral + double + 4 * neutral * double) / total**2
    slope = math.log(10) * (hydroxide + protons + carbonate * variance)
    return hydroxide - protons + carbonate * charge, slope, charge


@kernel
def solve_ph(pk: Pair, wa: float, wb: float) -> float:
    """By Newton's method, with bisection wherever that would leave the bracket."""
    low, high, ph = 0.0, 14.0, 7.0
    for _ in range(60):
        balance, slope, _charge = _charges(pk, ph, wb)
        move = -(wa + balance) / slope
        if abs(move) < 1e-9:
            return ph + move
        low, high = (ph, high) if move > 0 else (low, ph)
        ph = ph + move if low < ph + move < high and abs(move) < 1 else (low + high) / 2
    return ph


@implements(step, NeutralisationDynamics)
def _neutralisation_step(
    model: NeutralisationDynamics, device: int, point: Array, following: Array, jacobian: Array, _: Array
) -> None:
    # Under constant flows the invariants are linear, so the step is exact.
    base, acid = point[3], model.acid_flow + point[4]
    flow, time = acid + model.buffer_flow + base, model.seconds / model.volume
    kept = math.exp(-flow * time)
    for i in range(2):
        mixed = (acid * model.acid[i] + model.buffer_flow * model.buffer[i] + base * model.base[i]) / flow
        following[1 + i] = mixed + kept * (point[1 + i] - mixed)
        jacobian[1 + i, 1 + i] = kept
        jacobian[1 + i, 3] = (1 - kept) * (model.base[i] - mixed) / flow - time * kept * (point[1 + i] - mixed)
    following[0] = solve_ph(model.pk, following[1], following[2])
    _balance, slope, charge = _charges(model.pk, following[0], following[2])
    for column in range(1, 4):
        jacobian[0, column] = -(jacobian[1, column] + charge * jacobian[2, column]) / slope
