"""A ratio counts only if the peer solves our problem, so each must reach our cost on a short run."""

import pytest

import gpmpc
from benchmarks.cases import race
from gpmpc.control.mpc import MPC
from gpmpc.evaluation.closed_loop import Entrant
from gpmpc.plants.building.plant import Building
from gpmpc.plants.network import CoolingNetwork


@pytest.mark.filterwarnings("ignore::FutureWarning")
@pytest.mark.parametrize(
    ("module", "name", "zones"),
    [
        ("dompc", "DoMpc", 2),
        ("ipopt", "TunedIpopt", 2),
        ("rti", "RealTimeIteration", 2),
        ("rti", "RealTimeIteration", 12),
    ],
)
def test_the_gp_peers_reach_our_cost(module, name, zones):
    peer = getattr(pytest.importorskip(f"benchmarks.peers.{module}"), name)
    plant = CoolingNetwork(CoolingNetwork.Settings(devices=zones, steps=48))
    model = gpmpc.fit(plant.training_log(), "gp", forecast=True, lags=1, prior="state", points=24)
    ours = Entrant(MPC, MPC.Settings(iterations=1, adaptation=0), model, terminal_weight=40.0, forecast=True)
    (timing,) = race(plant, ours, {name: peer})
    assert abs(timing.quality_gap) < 0.01


def test_the_tree_peer_reaches_our_cost():
    peer = pytest.importorskip("benchmarks.peers.trees").SklearnCvxpy
    plant = Building(Building.Settings(test_days=2, training_months=(2,)))
    ours = Entrant(MPC, MPC.Settings(adaptation=0), gpmpc.fit(plant.training_log(), "omjs"))
    (timing,) = race(plant, ours, {"trees": peer})
    assert abs(timing.quality_gap) < 0.01
