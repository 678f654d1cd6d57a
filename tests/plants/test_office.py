"""The project's own office against the published behaviour of the ETH OptiControl room that it stands in for."""

import numpy as np

from gpmpc.control.oracles import Hindsight, Oracle
from gpmpc.evaluation.closed_loop import Entrant, run_closed_loop
from gpmpc.plants.building.matrices import DISTURBANCES, HEATING
from gpmpc.plants.building.office import office
from gpmpc.plants.building.plant import Building


def test_it_behaves_like_the_eth_room_within_a_quarter():
    room = office()
    steady = np.linalg.inv(np.eye(12) - room.A)
    slowest = np.sort(-1 / np.log(np.linalg.eigvals(room.A).real))[::-1][:4]
    rise = [((np.eye(12) - np.linalg.matrix_power(room.A, h)) @ steady @ room.Bu)[0, HEATING] for h in (1, 6, 24, 168)]
    np.testing.assert_allclose(slowest, [958.6, 18.50, 14.15, 8.36], rtol=0.25)
    np.testing.assert_allclose(rise, [0.0505, 0.0701, 0.1265, 0.4674], rtol=0.25)
    np.testing.assert_allclose((steady @ room.Bu)[0, HEATING], 2.541, rtol=0.25)
    np.testing.assert_allclose((steady @ room.Bv)[:, DISTURBANCES.index("outside_air")], 1.0)


def test_hindsight_beats_the_oracle_in_it():
    plant = Building(Building.Settings(test_days=3))
    floor, oracle = (
        run_closed_loop(plant, plant.scenario(), Entrant(kind, kind.Settings(), horizon=6)).costs.sum()
        for kind in (Hindsight, Oracle)
    )
    assert floor < oracle
