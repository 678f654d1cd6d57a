"""Each claim of Henry (2021) holds on made-up evidence that agrees with it, and fails on the opposite."""

from types import SimpleNamespace

import pandas as pd
import pytest

from gpmpc.papers.claims.claim import Evidence
from gpmpc.papers.claims.henry import CLAIMS
from gpmpc.papers.claims.table import judge_claims

BATCH = "primal_dual_batch"


def evidence(agrees):
    off = 0.0 if agrees else 1.0
    costs = {f"primal_dual_{name}": 1.0 for name in (10, 25, 50, 100, "100_n12", "true_batch")}
    costs |= dict.fromkeys(["primal_dual_1", "primal_dual_5", "primal_dual_100_n3", BATCH], 1.05 + off)
    costs["primal_dual_true_100"] = 2.0 - off
    trials = [("dynamics", "interleaved", 95), ("dynamics", "next_hour", 143), ("dynamics", "next_hour", 287)]
    trials += [("dynamics", "synthetic", 10), ("cost", "synthetic", 5), ("cost", "interleaved", 5)]
    scores = {"model": "gp", "r2": 0.9999 - 0.2 * off, "worst_miss": 2.5 + off}
    tables = {
        "closed_loop": [{"controller": name, "cost": cost, "cost_tracking": cost} for name, cost in costs.items()],
        "gp_scores": [{"target": target, "test": test, "points": points} | scores for target, test, points in trials],
        "convergence": [
            {"method": BATCH, "iteration": iteration, "primal_change": change, "dual_change": change}
            for iteration, change in ((1, 1.0), (79, 0.5), (80, 0.001 + off), (1000, 0.001 + off), (2000, 0.0))
        ],
        "convergence_rate": [{"method": BATCH, "bound_rate": 0.99 + 0.02 * off, "theorem_rate": 0.99 + 0.02 * off}],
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
    assert claim.place.startswith("§")


def test_the_solvers_claims_are_judged_at_both_weights():
    experiments = {name: SimpleNamespace(name=name, based_on=name, sweep=()) for name in ("tcl", "tcl_beta")}
    printed, coded = evidence(agrees=False).tables, evidence(agrees=True).tables
    tables = {
        name: pd.concat([printed[name].assign(experiment="tcl"), coded[name].assign(experiment="tcl_beta")])
        for name in printed
    }
    rows = judge_claims(experiments, tables).query("id == 'solver_settles'")
    assert rows[["experiment", "verdict"]].to_numpy().tolist() == [["tcl", "fails"], ["tcl_beta", "holds"]]
    assert rows["reading"].is_unique
