"""Each claim of Henry (2021) holds on made-up evidence that agrees with it, and fails on the opposite."""

import pandas as pd
import pytest

from gpmpc.evaluation.claims.claim import Evidence
from gpmpc.evaluation.claims.henry import CLAIMS

BATCH = "primal_dual_batch"


def evidence(agrees):
    off = 0.0 if agrees else 1.0
    costs = {f"primal_dual_{name}": 1.0 for name in (5, 10, 25, 50, 100, "100_n12", "true_batch")}
    costs |= dict.fromkeys(["primal_dual_1", "primal_dual_100_n3", BATCH], 1.05 + off)
    tables = {
        "closed_loop": [{"controller": name, "cost": cost, "cost_tracking": cost} for name, cost in costs.items()],
        "gp_scores": [
            {"target": target, "test": "interleaved", "points": points, "model": "gp", "r2": 0.9999 - 0.1 * off}
            for target, points in (("dynamics", 10), ("dynamics", 95), ("cost", 25))
        ],
        "convergence": [
            {"method": BATCH, "iteration": iteration, "primal_change": change, "dual_change": change}
            for iteration, change in ((1, 1.0), (79, 0.5), (80, 0.001 + off), (200, 0.0))
        ],
        "convergence_rate": [{"method": BATCH, "rate": 0.99 + 0.02 * off, "r2": 0.99}],
        "settled": [
            {"method": BATCH, "worst_discomfort": 0.01 + off},
            {"method": "primal_dual_100", "worst_discomfort": 1.01 - off},
        ],
    }
    seeded = {name: [row | {"seed": seed} for seed in range(5) for row in rows] for name, rows in tables.items()}
    return Evidence({name: pd.DataFrame(rows) for name, rows in seeded.items()})


@pytest.mark.parametrize("claim", CLAIMS, ids=lambda claim: claim.id)
def test_a_claim_can_hold_and_can_fail(claim):
    assert [claim.judge(evidence(agrees))["verdict"] for agrees in (True, False)] == ["holds", "fails"]
