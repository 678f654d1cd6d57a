"""The project's own office: a heavy, well-insulated room as a network of 12 heat capacities, per m² of floor."""

from functools import cache
from typing import NamedTuple

import numpy as np

from gpmpc._jit.arrays import Array, dense
from gpmpc.plants.building.matrices import DISTURBANCES, INPUTS, Matrices


class Layer(NamedTuple):
    thickness: float  # m
    conductivity: float  # W/m·K
    heat_capacity: float  # J/m³·K


def _concrete(thickness: float) -> Layer:
    return Layer(thickness, 1.8, 2.4e6)


class Element(NamedTuple):
    """Layers with a node in the middle of each. The first faces the room; the last the room again, or the outside."""

    area: float  # m² per m² of floor
    layers: tuple[Layer, ...]
    first_film: float  # W/m²·K
    last_film: float
    leads_outside: bool = False


# The floor above is like this one, so the slab's upper face is the floor and its lower face the ceiling.
SLAB = Element(1.0, (Layer(0.07, 1.4, 2.0e6), *map(_concrete, (0.12, 0.1, 0.08, 0.02))), 3.0, 8.0)
SCREED_INSULATION = 0.8  # m²·K/W, between the slab's first two layers
INNER_WALL = Element(1.0, tuple(Layer(each, 0.7, 1.5e6) for each in (0.06, 0.08, 0.06)), 5.5, 5.5)  # brick
OUTER_WALL = Element(0.3, (_concrete(0.16), Layer(0.3, 0.035, 4e4), Layer(0.015, 0.9, 1.6e6)), 8.0, 20.0, True)
AIR_CAPACITY = 4.5e3  # J/m²·K
WINDOWS_AND_AIR_CHANGE = 0.36  # W/m²·K
OPEN_BLINDS_LOSS = 0.002  # W/m²·K
FREE_COOLING = 3.4  # W/m²·K between the ceiling and the wet bulb, at full use
ROOM, CEILING, STATES = 0, 5, 12


def _network() -> tuple[Array, Array]:
    """Capacities (states,), and conductances between all nodes, with the outside air as one more."""
    capacities, links = [AIR_CAPACITY], np.zeros((STATES + 1, STATES + 1))
    links[ROOM, STATES] = WINDOWS_AND_AIR_CHANGE
    for element in (SLAB, INNER_WALL, OUTER_WALL):
        nodes = len(capacities) + np.arange(len(element.layers))
        capacities += [element.area * layer.thickness * layer.heat_capacity for layer in element.layers]
        halves = [layer.thickness / layer.conductivity / 2 for layer in element.layers]
        resistances = np.r_[1 / element.first_film, halves] + np.r_[halves, 1 / element.last_film]
        resistances[1] += SCREED_INSULATION * (element is SLAB)
        links[np.r_[ROOM, nodes], np.r_[nodes, STATES if element.leads_outside else ROOM]] += element.area / resistances
    return np.array(capacities), links + links.T


@cache
def office() -> Matrices:
    """Discretised exactly for heat flows that hold for an hour. A flow that depends on the state uses its start."""
    from scipy.linalg import expm

    capacities, links = _network()
    rates = (links - np.diag(links.sum(axis=1)))[:STATES, :STATES] / capacities[:, None]
    transition = expm(3600 * rates)
    response = np.linalg.solve(rates, transition - np.eye(STATES)) / capacities  # to a W/m² into each node
    room, ceiling = response[:, ROOM], response[:, CEILING]
    u, v = INPUTS.index, DISTURBANCES.index
    Bu, Bv = np.zeros((STATES, len(INPUTS))), np.zeros((STATES, len(DISTURBANCES)))
    Bvu, Bxu = np.zeros((len(INPUTS), *Bv.shape)), np.zeros((len(INPUTS), STATES, STATES))
    Bu[:, u("lighting")] = Bu[:, u("heating")] = room
    Bv[:, v("solar_gain_closed")] = Bv[:, v("persons")] = Bv[:, v("equipment")] = room
    Bv[:, v("outside_air")] = response @ links[:STATES, STATES]
    Bvu[u("blinds"), :, v("solar_gain_open_extra")] = room
    Bvu[u("blinds"), :, v("outside_air")], Bxu[u("blinds"), :, ROOM] = OPEN_BLINDS_LOSS * room, -OPEN_BLINDS_LOSS * room
    Bvu[u("cooling"), :, v("wet_bulb")], Bxu[u("cooling"), :, CEILING] = FREE_COOLING * ceiling, -FREE_COOLING * ceiling
    return Matrices(dense(transition), Bu, Bv, Bvu, Bxu)
