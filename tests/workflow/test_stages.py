import errno
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

from gpmpc.config.experiment import NEWER_COLUMNS, TABLE_COLUMNS, read_experiment
from gpmpc.errors import InputError
from gpmpc.evaluation.results import MethodInfo, where
from gpmpc.plants.network import CoolingNetwork
from gpmpc.plants.pendulum import Pendulum
from gpmpc.report.standings import marked
from gpmpc.stages.describe import describe
from gpmpc.stages.folder import REPORT_JOB, Reports, claim_folder
from gpmpc.stages.job import Outcome, run_job
from gpmpc.stages.local import run_experiment
from gpmpc.stages.storage import load_log, save_log


def test_a_log_survives_parquet(tmp_path):
    log = CoolingNetwork(CoolingNetwork.Settings(devices=3, training_days=1)).training_log()
    save_log(log, str(tmp_path / "log.parquet"))
    again = load_log(str(tmp_path / "log.parquet"))
    assert again.signals == log.signals
    for name in ("time", "outputs", "inputs", "disturbances", "feedback"):
        np.testing.assert_array_equal(getattr(again, name), getattr(log, name))
    assert where(pd.read_parquet(tmp_path / "log.parquet"), device=2)["input:power"].iloc[7] == log.inputs[2, 7, 0]


def test_the_tables_hold_the_right_numbers(experiment, tmp_path):
    results = run_experiment(experiment("methods: {oracle: , rule_based: , persistence: {controller: }}"), tmp_path)
    runs = results.tables["closed_loop"].set_index(["controller", "seed"])
    np.testing.assert_allclose(runs.excess_cost["rule_based"], runs.cost["rule_based"] / runs.cost["oracle"] - 1)
    trajectories = results.trajectories("trial", "rule_based")
    np.testing.assert_allclose(trajectories.groupby("seed").cost.sum(), runs.cost["rule_based"])

    angles = Pendulum(Pendulum.Settings(episodes=4, episode_steps=5), seed=1).validation_logs()["test"].outputs
    angles = angles[0, :, 0].reshape(4, 6)
    rmse = where(results.tables["validation"], seed=1, output="angle").set_index(["split", "horizon"]).rmse
    assert rmse["test", 2] == pytest.approx(np.sqrt(np.mean((angles[:, 2:5] - angles[:, :3]) ** 2)))
    assert rmse["free_run", 1] == pytest.approx(np.sqrt(np.mean((angles[:, 1:] - angles[:, :1]) ** 2)))
    assert {column for table in results.tables.values() for column in table} <= TABLE_COLUMNS | NEWER_COLUMNS


def test_excess_is_over_the_named_reference_and_over_hindsight_by_any_label(experiment, tmp_path):
    path = experiment("methods: {oracle: , rule_based: , seer: {controller: hindsight}}\nreference: rule_based")
    runs = run_experiment(path, tmp_path).tables["closed_loop"].set_index(["controller", "seed"])
    for column, label in (("excess_cost", "rule_based"), ("excess_over_hindsight", "seer")):
        np.testing.assert_allclose(runs[column]["oracle"], runs.cost["oracle"] / runs.cost[label] - 1)


def test_a_failure_costs_only_its_own_seed_and_method(experiment, tmp_path):
    path = experiment("""
        methods:
          rule_based:
          unlucky: {model: {name: mine.py:Shrinking, fails_on: 1}, controller: mine.py:Constant}
          blank: {model: mine.py:Blank, controller: }
          lost: {controller: mine.py:Lost}
        """)
    tables = run_experiment(path, tmp_path).tables
    runs = tables["closed_loop"].set_index(["controller", "seed"])
    assert list(runs.status) == ["ok", "ok", "ok", "failed", "failed", "failed"]
    assert runs.error["unlucky", 1] == "ZeroDivisionError: no luck"
    assert "NaN" in runs.error["lost", 0]
    statuses = tables["validation"].groupby(["model", "seed"]).status.agg(set)
    assert list(statuses) == [{"failed"}, {"failed"}, {"ok"}, {"failed"}]
    assert tables["validation"].groupby(["model", "seed"]).size().nunique() == 1
    assert not where(tables["selection"], model="blank").recommended.any()


def test_a_failed_study_stays_in_the_tables_shows_on_the_page_and_fails_the_run(experiment, tmp_path, python):
    tables = run_experiment(experiment("methods: {rule_based: }\nstudies: {'mine.py:Fragile': }"), tmp_path).tables
    assert list(tables["studies"].status) == ["failed", "ok"]
    assert list(tables["fragile"].seed) == [1]
    run_job(tmp_path / REPORT_JOB)
    page = (tmp_path / "reports/index.html").read_text(encoding="utf-8")
    assert "mine.py:Fragile failed on 1 seed.</b> ZeroDivisionError" in page
    verdict = python("gpmpc.stages.verdict", tmp_path / REPORT_JOB / "passed")
    assert verdict.returncode == 1
    assert "Fragile failed in trial (seed 0)" in verdict.stdout


@pytest.mark.parametrize("error", [MemoryError(), OSError(errno.ENOSPC, "No space left on device")])
def test_the_machine_s_failure_is_never_kept_as_a_method_s(error):
    with pytest.raises(type(error)), Outcome().catching():
        raise error


def test_a_sweep_gives_columns_and_does_shared_work_once(experiment, tmp_path):
    path = experiment("""
        methods: {oracle: , mine: {model: mine.py:Shrinking, controller: mine.py:Constant}}
        sweep:
          factor: {set: methods.mine.model.factor, values: [0, 1]}
          level: {set: methods.mine.controller.level, values: [-0.1, 0.1]}
        """)
    results = run_experiment(path, tmp_path)
    runs = results.tables["closed_loop"]
    assert len(runs) == 2 * 4 * 2
    assert runs.excess_cost.notna().all()
    assert where(results.tables["validation"], seed=0, split="free_run", output="angle").rmse.nunique() == 2
    assert set(where(results.trajectories("trial", "mine"), level=-0.1)["input:torque"]) == {-0.1}
    fits, saturation = results.tables["fits"], results.tables["saturation"]
    assert len(fits) == len(saturation) == 2 * 4 and (fits.fit_seconds > 0).all() and set(fits.model) == {"mine"}
    assert runs.energy.isna().all()
    angles = where(results.trajectories("trial", "mine"), level=0.1, factor=1, seed=0)["output:angle"]
    row = where(runs, controller="mine", level=0.1, factor=1, seed=0).iloc[0]
    assert (row.rms_error, 3600 * row.iae) == pytest.approx((np.sqrt(np.mean(angles**2)), 0.1 * angles.abs().sum()))
    cases = {job: len(list((tmp_path / "data/trial" / job).glob("*/seed*.json"))) for job in SHARED}
    assert cases == SHARED


SHARED = {"generate/plant": 2, "simulate/oracle": 2, "identify/mine": 4, "validate/mine": 4, "simulate/mine": 8}


def test_results_depend_on_neither_order_nor_blocks_nor_other_seeds(experiment, tmp_path):
    one = run_experiment(experiment("methods: {oracle: , rule_based: , persistence: }"), tmp_path / "one")
    path = experiment("methods: {persistence: , rule_based: , oracle: }\ncases_per_job: 1")
    other = run_experiment(path, tmp_path / "other", seeds=3)
    assert len(list((tmp_path / "other/data/trial/simulate/oracle").iterdir())) == 3
    for name, keys in {"closed_loop": ["controller", "seed"], "validation": ["seed"]}.items():
        tables = [results.tables[name].query("seed < 2").filter(regex="^(?!step_ms)") for results in (one, other)]
        tables = [table.sort_values(keys, kind="stable", ignore_index=True) for table in tables]
        pd.testing.assert_frame_equal(*tables, check_exact=True)
    assert where(one.tables["closed_loop"], controller="rule_based").cost.nunique() == 2


def test_a_deleted_file_is_made_again(experiment, tmp_path):
    path = experiment("methods: {persistence: {controller: }}")
    run_experiment(path, tmp_path)
    (model := tmp_path / "data/trial/identify/persistence/0/seed1.model.npz").unlink()
    run_experiment(path, tmp_path)
    assert model.exists()


def test_a_study_sees_what_the_closed_loop_sees(experiment, tmp_path):
    with (tmp_path / "mine.py").open("a") as file:
        file.write(SIGHTED)
    path = experiment(
        """
        methods: {follower: {controller: mine.py:Follower, forecast: true}}
        studies: {'mine.py:Again': {methods: [follower]}}
        sweep: {seen: {set: sight, values: [{}, {delayed: true}, {forecast_error: 0.5}]}}
        """,
        plant="{name: tcl, devices: 1, steps: 30, training_days: 1}",
    )
    tables = run_experiment(path, tmp_path, seeds=1).tables
    assert tables["closed_loop"].cost.nunique() == 3
    np.testing.assert_allclose(tables["again"].cost, tables["closed_loop"].cost, rtol=1e-12)


SIGHTED = """
from gpmpc.evaluation.closed_loop import run_closed_loop

class Follower(Controller):
    def step(self, observation):
        share, task = (observation.disturbances[0, 0] + observation.forecast[0, -1, 0]) % 1, observation.task
        return Decision(share * task.input_lower[:, 0] + (1 - share) * task.input_upper[:, 0])

class Again(Study):
    def run(self, case):
        return {"again": [{"cost": run_closed_loop(case.plant, case.scenario, case.entrant("follower")).costs.sum()}]}
"""


@pytest.mark.parametrize(
    ("entry", "body", "message"),
    [
        ("methods: {bad: {controller: mine.py:Bad}}", "Constant):\n step = lambda *_: 0.5", "must return a Decision"),
        (
            "methods: {rule_based: }\nstudies: {'mine.py:Bad': }",
            "Study):\n run = lambda *_: None",
            "must return {table",
        ),
        (
            "methods: {rule_based: }\nstudies: {'mine.py:Bad': }",
            "Study):\n run = lambda *_: {'t': [{'x': np.ones(2)}]}",
            "only single numbers",
        ),
    ],
)
def test_a_plug_in_that_answers_in_the_wrong_form_fails_with_the_right_one(experiment, tmp_path, entry, body, message):
    with (tmp_path / "mine.py").open("a") as file:
        file.write(f"class Bad({body}")
    tables = run_experiment(experiment(entry), tmp_path, seeds=1).tables
    assert message in tables["studies" if "studies" in entry else "closed_loop"].error[0]


def test_a_user_s_file_in_the_way_stops_the_run(experiment, tmp_path):
    (own := tmp_path / "data/trial/log.csv").parent.mkdir(parents=True)
    own.write_text("mine")
    with pytest.raises(InputError, match="Move it away"):
        run_experiment(experiment("methods: {rule_based: }"), tmp_path)
    assert own.read_text() == "mine"


def test_a_new_report_replaces_only_the_last_one(tmp_path):
    def publish(*names):
        with Reports.of_run(tmp_path).publishing() as folder:
            for name in names:
                (folder / name).write_text("ours")

    publish("index.html", "old.pdf")
    (tmp_path / "reports/notes.txt").write_text("mine")
    publish("index.html")
    with pytest.raises(InputError, match="notes"):
        publish("notes.txt")
    left = {path.name: path.read_text() for path in (tmp_path / "reports").glob("[!.]*")}
    assert left == {"index.html": "ours", "notes.txt": "mine"}


def test_a_folder_takes_one_run_at_a_time(tmp_path):
    first = claim_folder(tmp_path)
    with pytest.raises(InputError, match="Another run"):
        claim_folder(tmp_path)
    first.release()
    claim_folder(tmp_path).release()


def test_a_method_that_must_learn_its_cost_is_marked(experiment):
    path = experiment("methods: {arx: , gp_forecast: {discomfort: {name: gp}}}")
    methods = {label: MethodInfo(**method) for label, method in describe(read_experiment(path))["methods"].items()}
    assert [marked(SimpleNamespace(methods=methods), label) for label in methods] == ["arx", "gp_forecast†*"]
