"""Hindsight is the floor under every other controller."""

import pytest

from gpmpc.control.base import Status
from gpmpc.control.oracles import Hindsight, Oracle
from gpmpc.evaluation.closed_loop import Entrant, run_closed_loop
from gpmpc.plants.network import CoolingNetwork


def cost(kind, plant, settings=None, **options):
    run = run_closed_loop(plant, plant.scenario(), Entrant(kind, kind.Settings(**settings or {}), **options))
    assert (run.status == Status.CONVERGED).all() or kind is Oracle
    return run.costs.sum()


@pytest.mark.parametrize("steps", [50, 170])
def test_beats_every_oracle_and_a_longer_window_gains_next_to_nothing(steps):
    plant = CoolingNetwork(CoolingNetwork.Settings(devices=2, steps=steps))
    floor = cost(Hindsight, plant)
    assert floor < min(cost(Oracle, plant, horizon=h, terminal_weight=w) for h, w in ((6, 40), (24, 10)))
    assert floor < 1.003 * cost(Hindsight, plant, {"window": steps, "keep": min(steps, 48)})
