"""The papers' tuned controllers come from the grids in configs/tuning/, and meet ours on its terms."""

from functools import cache

import pytest

from gpmpc.config.experiment import read_experiment
from gpmpc.config.parts import settings_of
from gpmpc.config.run import EXPERIMENTS
from gpmpc.stages.local import run_experiment

GRIDS = sorted((EXPERIMENTS.parent / "tuning").glob("*.yaml"))
OURS = {"building": "regime_arx", "tcl": "gp_forecast", "pendulum": "gp"}
read = cache(read_experiment)


def methods_of(name):
    return read(EXPERIMENTS / f"{name}.yaml").points[0].methods


def settings(method):
    """But for offset correction, which the trees' grids run without."""
    parts = (method.model, method.discomfort, method.controller)
    return [part and settings_of(part).model_dump(exclude={"adaptation"}) for part in parts], terms(method)


def terms(method):
    return method.horizon, method.terminal_weight, method.told


@pytest.mark.parametrize("name", OURS)
def test_each_tuned_method_is_a_point_of_a_grid_on_other_seeds_with_our_objective(name):
    grids = [read(path) for path in GRIDS if path.stem.startswith(name)]
    tested = set(read(EXPERIMENTS / f"{name}.yaml").seeds)
    assert grids and not any(tested & set(grid.seeds) for grid in grids)
    tried = [settings(method) for grid in grids for point in grid.points for method in point.methods.values()]
    methods = methods_of(name)
    tuned = [label for label in methods if label.endswith("_tuned")]
    assert len(tuned) >= 4
    for label in tuned:
        assert settings(methods[label]) in tried, label
        assert terms(methods[label]) == terms(methods[OURS[name]])
        assert label.removesuffix("_tuned") in methods


def test_costs_are_set_against_the_oracle_and_hindsight_of_the_same_seed_and_point(tmp_path):
    (path := tmp_path / "short.yaml").write_text(
        "plant: {name: tcl, devices: 1, steps: 12, training_days: 1}\n"
        "methods: {rule_based: , hindsight: , oracle: }\n"
        "sweep: {july_day: {set: plant.day, values: [3, 9]}}"
    )
    runs = run_experiment(path, tmp_path / "out", seeds=2).tables["closed_loop"]
    table = runs.set_index(["controller", "seed", "july_day"]).sort_index()
    for label, column in (("oracle", "excess_cost"), ("hindsight", "excess_over_hindsight")):
        expected = table.cost["rule_based"] / table.cost[label] - 1
        assert expected.nunique() == 4
        assert table[column]["rule_based"].tolist() == pytest.approx(expected.tolist())
