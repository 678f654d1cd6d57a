"""The claims of Henry (2021)."""

from functools import partial

import pandas as pd

from gpmpc.evaluation.claims.claim import HENRY, Claim, Evidence

TCL, PENDULUM = ("tcl",), ("pendulum",)
SETTLED_BY = 80  # iterations
UPRIGHT = 0.5  # rad


def _unexplained(evidence: Evidence, target: str, points: int) -> pd.Series:
    rows = evidence.rows("gp_scores", target=target, test="interleaved", points=points, model="gp")
    return 1 - rows.set_index("seed")["r2"]


def _late_change(evidence: Evidence) -> pd.Series:
    rows = evidence.rows("convergence", method="primal_dual_batch").sort_values("iteration")
    change = (rows["primal_change"] ** 2 + rows["dual_change"] ** 2) ** 0.5
    # A solver that stopped sooner is judged on its last iteration.
    late = (rows["iteration"] >= SETTLED_BY) | ~rows["seed"].duplicated(keep="last")
    return change[late].groupby(rows["seed"]).max() / change.groupby(rows["seed"]).first()


def _crookedness(evidence: Evidence) -> pd.Series:
    rows = evidence.rows("convergence_rate", method="primal_dual_batch").set_index("seed")
    return (1 - rows["r2"]).where(rows["rate"] < 1, 1.0)


def _spread(evidence: Evidence, methods: list[str]) -> pd.Series:
    costs = pd.concat([evidence.closed_loop(method) for method in methods], axis=1)
    return costs.max(axis=1) / costs.min(axis=1) - 1


def _gap_to_true_functions(evidence: Evidence) -> pd.Series:
    learned, true = (
        evidence.closed_loop(name, "cost_tracking") for name in ("primal_dual_batch", "primal_dual_true_batch")
    )
    return (learned / true - 1).abs()


def _largest_late_angle(evidence: Evidence, method: str) -> pd.Series:
    return evidence.by_seed("settled", "worst_discomfort", method=method) ** 0.5


CLAIMS = [
    Claim(
        "few_samples_zone",
        HENRY,
        TCL,
        "95 samples suffice for a zone's dynamics: 1 − R² on interleaved test samples is at most 0.001.",
        partial(_unexplained, target="dynamics", points=95),
        most=0.001,
    ),
    Claim(
        "few_samples_pendulum",
        HENRY,
        PENDULUM,
        "10 samples suffice for the pendulum's dynamics: 1 − R² on interleaved test samples is at most 0.01.",
        partial(_unexplained, target="dynamics", points=10),
        most=0.01,
    ),
    Claim(
        "few_samples_cost",
        HENRY,
        TCL + PENDULUM,
        "25 noisy feedbacks suffice for the cost: 1 − R² against the true cost is at most 0.05.",
        partial(_unexplained, target="cost", points=25),
        most=0.05,
    ),
    Claim(
        "solver_settles",
        HENRY,
        TCL,
        "The solver settles within 80 iterations: from then on, no change of the iterate is over 1% of the first.",
        _late_change,
        most=0.01,
    ),
    Claim(
        "linear_convergence",
        HENRY,
        PENDULUM,  # the zones converge too slowly for an affordable run to tell a line from a curve
        "Convergence is linear: while the distance to the saddle point falls to a thousandth, "
        "1 − R² of a line through its logarithm is at most 0.05.",
        _crookedness,
        most=0.05,
    ),
    Claim(
        "horizon_barely_matters",
        HENRY,
        TCL,
        "The horizon barely matters: of 3, 6 and 12 steps, the dearest costs at most 10% more than the cheapest.",
        partial(_spread, methods=["primal_dual_100_n3", "primal_dual_100", "primal_dual_100_n12"]),
        most=0.1,
    ),
    Claim(
        "budget_barely_matters",
        HENRY,
        TCL,
        "The budget barely matters: of 1 to 50 iterations, the dearest costs at most 10% more than the cheapest.",
        partial(_spread, methods=[f"primal_dual_{budget}" for budget in (1, 5, 10, 25, 50)]),
        most=0.1,
    ),
    Claim(
        "learned_pendulum_agrees",
        HENRY,
        PENDULUM,
        "In batch, learned and true functions agree: their sums of θ² differ by at most 25% of the true one.",
        _gap_to_true_functions,
        most=0.25,
    ),
    Claim(
        "batch_balances",
        HENRY,
        PENDULUM,
        "The batch solver balances the learned pendulum: once the start is over, the largest angle is at most 0.5 rad.",
        partial(_largest_late_angle, method="primal_dual_batch"),
        most=UPRIGHT,
    ),
    Claim(
        "online_pendulum_fails",
        HENRY,
        PENDULUM,
        "100 iterations do not balance it: once the start is over, the largest angle is at least 0.5 rad.",
        partial(_largest_late_angle, method="primal_dual_100"),
        least=UPRIGHT,
    ),
]
