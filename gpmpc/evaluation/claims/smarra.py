"""The claims of Smarra and D'Innocenzo (2020), section 5."""

from collections.abc import Callable, Sequence
from functools import partial

import pandas as pd

from gpmpc.evaluation.claims.claim import SMARRA, Claim, Evidence

EXPERIMENTS = ("building", "leaf_size", "dither")
TREES = ("sa", "sa_forecast", "nmjs", "omjs")
COMPARABLE = 0.1  # the paper gives no margin

Measure = Callable[[Evidence, str], pd.Series]


def _rmse(evidence: Evidence, model: str, steps: Sequence[int]) -> pd.Series:
    return pd.concat([evidence.rmse(model, horizon=step) for step in steps], axis=1).mean(axis=1)


def _tracking(evidence: Evidence, controller: str) -> pd.Series:
    return evidence.closed_loop(controller, "cost_tracking")


def _excess(evidence: Evidence, measure: Measure, these: Sequence[str], those: Sequence[str]) -> pd.Series:
    """By seed, the worst of `these` over the best of `those`, less one."""
    ours, theirs = (pd.concat([measure(evidence, name) for name in names], axis=1) for names in (these, those))
    return ours.max(axis=1, skipna=False) / theirs.min(axis=1, skipna=False) - 1


def _claim(
    name: str, statement: str, measure: tuple[str, Measure], these: Sequence[str], those: Sequence[str], most: float = 0
) -> Claim:
    def one_of(names: Sequence[str], which: str) -> str:
        return names[0] if len(names) == 1 else f"the {which} of {', '.join(names)}"

    estimated = f"{measure[0]} of {one_of(these, 'worst')} over that of {one_of(those, 'best')}, less 1"
    quantity = partial(_excess, measure=measure[1], these=these, those=those)
    return Claim(name, SMARRA, EXPERIMENTS, f"{statement} Estimated: {estimated}.", quantity, most=most)


def _at(first: int, last: int) -> tuple[str, Measure]:
    steps = f"step {first}" if first == last else f"mean of steps {first}–{last}"
    return f"test RMSE ({steps})", partial(_rmse, steps=range(first, last + 1))


COST: tuple[str, Measure] = ("closed-loop cost", Evidence.closed_loop)
SPIKES: tuple[str, Measure] = ("summed squared distance from the set point", _tracking)
SA, FORECAST, NMJS, OMJS = ([name] for name in TREES)

CLAIMS = [
    _claim(
        "equal_first_step", "All four tree models predict the first step equally well.", _at(1, 1), TREES, TREES, 1e-9
    ),
    _claim(
        "forecast_predicts_best",
        "With a forecast, SA predicts better than SA without one and nMJS.",
        _at(3, 6),
        FORECAST,
        SA + NMJS,
    ),
    _claim(
        "omjs_predicts_best", "oMJS predicts better than SA without a forecast and nMJS.", _at(2, 6), OMJS, SA + NMJS
    ),
    _claim(
        "nmjs_best_second_step", "At step 2, nMJS predicts better than SA with a forecast.", _at(2, 2), NMJS, FORECAST
    ),
    _claim(
        "omjs_predicts_like_forecast",
        "oMJS predicts at most 10% worse than SA with a perfect forecast.",
        _at(2, 6),
        OMJS,
        FORECAST,
        COMPARABLE,
    ),
    _claim(
        "nmjs_beats_sa_early", "Up to step 4, nMJS predicts better than SA without a forecast.", _at(2, 4), NMJS, SA
    ),
    _claim("sa_beats_nmjs_late", "After step 4, SA without a forecast predicts better than nMJS.", _at(5, 6), SA, NMJS),
    _claim(
        "omjs_beats_sa_late",
        "After step 4, oMJS still predicts better than SA without a forecast.",
        _at(5, 6),
        OMJS,
        SA,
    ),
    _claim("trees_beat_klinreg", "Every tree model predicts better than k-LinReg.", _at(1, 6), TREES, ["klinreg"]),
    _claim("oracle_costs_least", "The oracle costs less than every tree model.", COST, ["oracle"], TREES),
    _claim("forecast_cheaper_than_omjs", "SA with a forecast costs less than oMJS.", COST, FORECAST, OMJS),
    _claim("omjs_cheaper_than_nmjs", "oMJS costs less than nMJS.", COST, OMJS, NMJS),
    _claim("nmjs_cheaper_than_sa", "nMJS costs less than SA without a forecast.", COST, NMJS, SA),
    _claim(
        "omjs_costs_like_forecast",
        "oMJS costs at most 10% more than SA with a perfect forecast.",
        COST,
        OMJS,
        FORECAST,
        COMPARABLE,
    ),
    _claim(
        "fewer_spikes",
        "oMJS and SA with a forecast give fewer temperature spikes than the other two.",
        SPIKES,
        OMJS + FORECAST,
        SA + NMJS,
    ),
]
