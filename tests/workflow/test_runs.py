"""The workflow as users start it."""

import os
import random
import re
import resource
import signal
import sys
import time

import pandas as pd
import pytest

from gpmpc.registry import BUILT_IN
from gpmpc.stages.folder import claim_folder
from gpmpc.stages.local import run_experiment

CONTRACT = {
    "validation": "experiment model forecast seed split output horizon rmse nrmse r2 status",
    "closed_loop": "experiment controller model solver forecast seed cost excess_cost violation energy step_ms_median "
    "step_ms_p99 failed_steps status error",
    "selection": "experiment model forecast score recommended",
    "claims": "id source experiment statement verdict estimate ci_low ci_high",
}


def test_the_smoke_run_gives_the_tables_of_the_contract(smoke_run):
    tables = {name: pd.read_csv(smoke_run.folder / f"reports/tables/{name}.csv") for name in CONTRACT}
    for name, columns in CONTRACT.items():
        assert set(columns.split()) <= set(tables[name])
        assert len(tables[name])
    assert set(tables["validation"].split) == {"test", "shuffled", "free_run"}
    assert {label.removesuffix("_forecast") for label in tables["validation"].model} >= set(BUILT_IN["model"])
    assert tables["closed_loop"].excess_cost.notna().all()
    assert f"Report: {smoke_run.folder / 'reports/index.html'}" in smoke_run.output
    assert str(smoke_run.folder.parent) not in (smoke_run.folder / "reports/index.html").read_text()


def test_a_second_run_finds_nothing_to_do(smoke_run):
    again = smoke_run.snakemake()
    assert again.returncode == 0
    assert "Nothing to be done" in again.stdout


def test_forcing_a_stage_redoes_its_work_and_not_that_before_it(smoke_run):
    rules = re.findall(r"^(?:local)?rule (\w+):", smoke_run.snakemake("validate", "--forcerun", "-n").stdout, re.M)
    assert set(rules) == {"validate_model", "validate"}


def test_the_workflow_passes_snakemake_s_lint(smoke_run):
    lint = smoke_run.snakemake("--lint")
    assert lint.returncode == 0, lint.stdout


def test_a_mistake_under_snakemake_is_a_short_message(smoke_run):
    refused = smoke_run.snakemake("--config", "seed=2")
    assert refused.returncode == 2
    assert refused.stdout.rstrip().endswith("Error: The command line: seed: unknown key. Did you mean 'seeds'?")


def test_a_second_run_in_one_folder_is_refused(experiment, tmp_path, python):
    with claim_folder(tmp_path):
        second = python("gpmpc", "run", experiment("methods: {rule_based: }"), "--out", tmp_path)
    assert second.returncode == 2
    assert second.stdout.startswith("Error: Another run")


def test_after_kills_and_a_full_disk_the_next_run_gives_the_same_tables(experiment, tmp_path, python):
    """It also has a method that fails, and names that a shell or Snakemake would read as code."""
    methods = "methods: {rule_based: , unlucky: {model: {name: mine.py:Shrinking, fails_on: 1}, controller: }}"
    path, out = experiment(methods, name="it's {a} $(b) é"), tmp_path / "mon dossier é"
    command = ("gpmpc", "run", path, "--out", out, "--cores", 2)
    expected = run_experiment(path, tmp_path / "reference").tables

    full = python(*command, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (6000, 6000)))
    assert full.returncode == 1
    assert "Free some space" in full.stdout

    for delay in random.Random(0).choices([0.1, 0.4, 0.7, 1.0], k=2):
        running = python(*command, wait=False, start_new_session=True)
        next(line for line in running.stdout if line.startswith("total"))
        time.sleep(delay)
        os.killpg(running.pid, signal.SIGKILL)
        running.communicate()

    for _ in range(2):  # the failure shows again when nothing else is left to do
        finished = python(*command)
        assert finished.returncode == 1
        assert re.search(r'(?s)unlucky failed .*\(seed 1\).*mine\.py", line \d+.*no luck\s+Report: ', finished.stdout)
    for name, column in {"validation": "rmse", "closed_loop": "cost"}.items():
        table = pd.read_csv(out / f"reports/tables/{name}.csv")
        pd.testing.assert_series_equal(table[column], expected[name][column], rtol=1e-12)
    assert not list(out.rglob(".partial-*"))


def test_a_plant_s_refusal_is_a_short_message(experiment, tmp_path, python):
    (tmp_path / "unfit.py").write_text(
        "from gpmpc.errors import InputError\nfrom gpmpc.plants.pendulum import Pendulum\n"
        "class Unfit(Pendulum):\n def training_log(self):\n  raise InputError('Not fit to be a plant.')"
    )
    refused = python("gpmpc", "run", experiment("methods: {rule_based: }", plant="unfit.py:Unfit"), "--out", tmp_path)
    assert refused.returncode == 2
    assert refused.stdout.rstrip().endswith("Error: Not fit to be a plant.")


def test_help_imports_no_numerical_library(python):
    shown = python("gpmpc", "--help", env={"PYTHONPROFILEIMPORTTIME": "1"})
    assert "argparse" in shown.stdout
    assert not re.search("numpy|pandas|snakemake|pydantic", shown.stdout)


FORKING = pytest.mark.skipif(sys.platform != "linux", reason="jobs are forked on Linux alone")
DRASTIC = """
import os, signal, time
from pathlib import Path
from gpmpc.control.base import Controller

class Killed(Controller):
    def step(self, observation):
        os.kill(os.getpid(), signal.SIGKILL)

class Stuck(Controller):
    def step(self, observation):
        Path(__file__).with_name(f"{os.getpid()}.pid").touch()
        time.sleep(600)
"""


@FORKING
def test_a_job_that_is_killed_fails_the_run_with_the_cause(experiment, tmp_path, python):
    (tmp_path / "drastic.py").write_text(DRASTIC)
    run = python("gpmpc", "run", experiment("methods: {a: {controller: drastic.py:Killed}}"), "--out", tmp_path)
    assert run.returncode == 1
    assert "ended by SIGKILL" in run.stdout


@FORKING
@pytest.mark.parametrize(("send", "stop"), [("killpg", "SIGINT"), ("kill", "SIGKILL")])
def test_no_job_outlives_its_run(experiment, tmp_path, python, send, stop):
    (tmp_path / "drastic.py").write_text(DRASTIC)
    path = experiment("methods: {a: {controller: drastic.py:Stuck}}")
    running = python("gpmpc", "run", path, "--out", tmp_path, wait=False, start_new_session=True)
    while not list(tmp_path.glob("*.pid")) and running.poll() is None:
        time.sleep(0.05)
    (job,) = tmp_path.glob("*.pid")
    getattr(os, send)(running.pid, getattr(signal, stop))
    running.communicate(timeout=60)  # returns once all that share its output have ended
    with pytest.raises(ProcessLookupError):
        os.kill(int(job.stem), 0)


def test_a_finished_run_answers_without_planning_until_something_changes(tmp_path, python):
    def run(*more):
        command = ("gpmpc", "run", "pendulum", "--methods", "rule_based", "--seeds", 1, "--out", tmp_path, *more)
        done = python(*command, env={"PYTHONPROFILEIMPORTTIME": "1"})
        assert done.returncode == 0, done.stdout
        assert "Report: " in done.stdout
        rules = re.findall(r"\[ ?\d+/\d+\] (simulate_method|write_report)", done.stdout)
        return set(rules), bool(re.search(r"\| +numba$", done.stdout, re.M))

    both = {"simulate_method", "write_report"}
    assert run() == (both, True)
    assert run() == (set(), False)
    (tmp_path / "reports/index.html").unlink()
    assert run()[0] == {"write_report"}
    next(tmp_path.glob("data/*/simulate/oracle/0/*.parquet")).unlink()
    assert run()[0] == both
    run_experiment("pendulum", tmp_path, seeds=2, methods=["rule_based"])  # which finishes other orders
    assert run()[0] == both
    python("gpmpc", "run", "pendulum", "--methods", "rule_based", "--seeds", 2, "--out", tmp_path, "--dry-run")
    assert run()[0] == set()
    assert run("--seeds", 2)[0] == both
