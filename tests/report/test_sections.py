"""The sections that only a run of several experiments has."""

from dataclasses import replace
from itertools import product

import numpy as np
import pandas as pd
import pytest

from gpmpc.papers.guide import BuiltInGuide
from gpmpc.papers.sections import claims, papers
from gpmpc.report.figures.style import Palette, open_gallery
from gpmpc.report.sections import across
from gpmpc.report.sections.run import Run


@pytest.fixture
def run_of(tmp_path):
    """Several results as one run."""
    with open_gallery(tmp_path, Palette([])) as gallery:

        def join(*parts, **tables):
            experiments = {name: info for part in parts for name, info in part.experiments.items()}
            tables |= {name: pd.concat(part.tables[name] for part in parts) for name in parts[0].tables}
            return Run(replace(parts[0], experiments=experiments, tables=tables), gallery, BuiltInGuide())

        yield join


def test_stress_shows_a_ranking_that_turns_over(made_up, run_of):
    calm = made_up({"oracle": [1.0], "a": [1.1], "b": [1.5], "c": [1.0]}, "building", based_on="building")
    noisy = made_up({"oracle": [1.0], "a": [np.nan], "b": [1.2]}, "sensor_noise", based_on="sensor_noise")
    run = run_of(calm, noisy)
    assert [experiment.name for experiment in run.featured] == ["building"]
    ranks = across.across_methods(run).parts[-1].blocks[-1].data.set_index("method").filter(like="rank")
    assert ranks.to_dict("index") == {
        "a": {"rank:building": 1, "rank:sensor_noise": 2},
        "b": {"rank:building": 2, "rank:sensor_noise": 1},
    }


def test_a_sweep_shows_how_a_verdict_moves_but_does_not_decide_it(made_up, run_of):
    rows = [{"id": "plain", "experiment": "office", "verdict": "holds"}] + [
        {"id": name, "experiment": "swept", "size": size, "verdict": "holds" if size == 25 else "fails"}
        for name, size in product(["plain", "swept only"], [25, 100])
    ]
    table = pd.DataFrame(rows).assign(
        source="gpmpc", statement="So.", place="", reading="", estimate=0.0, least=0.0, most=1.0
    )
    run = run_of(made_up({"a": [1.0]}), made_up({"a": [1.0]}, "swept", [{"size": 25}, {"size": 100}]), claims=table)
    assert claims.tally(run, "gpmpc") == {"holds": 1, "fails": 1}
    _, along = claims.claim_tables(run, "gpmpc")
    assert [column.heading for column in along.shown] == ["Claim", "25", "100"]
    assert [[cell.text for _, cell, _ in row] for row in along.rows] == [["So.", "holds", "fails"]]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("value", [0.0, np.nan])
def test_a_study_with_nothing_to_draw_does_not_cost_the_report(made_up, run_of, value):
    keys = pd.DataFrame({"iteration": [1, 2], "iterations": [1, 2], "points": 5, "horizon": 1, "promised": 0.9})
    measures = (
        "r2 primal_change dual_change distance cost tracking_error worst_tracking_error variability regret observed"
    )
    rows = keys.assign(experiment="office", seed=0, method="a", model="a", target="cost", test="interleaved", day=1)
    rows = rows.assign(**dict.fromkeys(measures.split(), value))
    tables = dict.fromkeys(["gp_scores", "convergence", "tracking", "drift", "calibration", "chance"], rows)
    run = run_of(made_up({"a": [1.0]}, based_on="tcl"), **tables)
    papers.henry(run), papers.beyond(run)
    assert len(run.gallery.names) == 5
