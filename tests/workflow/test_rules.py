"""The rules as a Snakemake user meets them. These also cover each use of Snakemake's internals."""

import os
import re
import time
from pathlib import Path

import pytest

from gpmpc.stages.folder import claim_folder

CHECKOUT = Path(__file__).parents[2]
JOBS = re.compile(r"^(?:local)?rule (\w+):", re.MULTILINE)


@pytest.fixture
def snakemake(python, tmp_path):
    """On `trial.yaml`, into the folder `out`."""

    def run(*arguments, status=0):
        config = ["--config", f"experiments={tmp_path / 'trial.yaml'}", "output=out"]
        done = python("snakemake", *arguments, "-s", CHECKOUT / "Snakefile", "-c1", *config, cwd=tmp_path)
        assert done.returncode == status, done.stdout
        return done.stdout

    return run


def snapshot(folder):
    return {path: (path.stat().st_mtime_ns, path.is_file() and path.read_bytes()) for path in folder.rglob("*")}


def test_the_manual_s_own_rule_runs_what_it_needs_and_no_more(python, tmp_path):
    section = (CHECKOUT / "docs/configuration.md").read_text(encoding="utf-8").partition("## A rule of your own")[2]
    rule, command = re.findall(r"```(?:snakemake|sh)\n(.*?)```", section, re.DOTALL)[:2]
    (tmp_path / "Snakefile").write_text(rule)
    first = python(*command.split(), cwd=tmp_path)
    assert first.returncode == 0, first.stdout
    assert 0 < float((tmp_path / "peak_torque.txt").read_text()) < float("inf")
    assert [path.parent.parent.name for path in tmp_path.glob("data/*/simulate/*/*/seed0.json")] == ["rule_based"]
    assert "Nothing to be done" in python(*command.split(), cwd=tmp_path).stdout


def test_a_dry_run_lists_the_real_files_and_writes_nothing(experiment, snakemake, python, tmp_path):
    path = experiment("methods: {arx: }")
    listed = snakemake("-n")
    job = next(part for part in listed.split("\nrule ") if part.startswith("simulate_method:"))
    inputs, outputs = (re.search(f"{kind}: (.*)", job)[1] for kind in ("input", "output"))
    for name in ("identify/arx/0/seed1.model.npz", "generate/plant/0/seed0.scenario.pickle", "arx/0/spec.json"):
        assert name in inputs
    assert "out/data/trial/simulate/arx/0/seed1.trajectory.parquet" in outputs
    assert "simulate_method" in python("gpmpc", "run", path, "--out", tmp_path / "out", "--dry-run").stdout
    assert not (tmp_path / "out").exists()
    assert not [path for path in (tmp_path / ".snakemake").rglob("*") if path.is_file()]


def test_a_dry_run_sees_a_change_while_a_run_holds_the_folder(experiment, snakemake, python, tmp_path):
    path = experiment("methods: {rule_based: , mine: {controller: mine.py:Constant}}")
    command = ("gpmpc", "run", path, "--out", tmp_path / "out")
    assert python(*command).returncode == 0
    lock, before = claim_folder(tmp_path / "out"), snapshot(tmp_path / "out")
    assert "Nothing to be done" in python(*command, "--dry-run").stdout
    experiment("methods: {rule_based: , mine: {controller: {name: mine.py:Constant, level: 0.1}}}")
    assert JOBS.findall(python(*command, "--dry-run").stdout) == ["simulate_method", "write_report", "verdict", "all"]
    assert "simulate_method" in snakemake("-n")
    assert snapshot(tmp_path / "out") == before
    lock.release()


def test_what_is_said_of_a_rule_holds_for_all_blocks(experiment, snakemake):
    experiment("methods: {rule_based: }\ncases_per_job: 1")
    settings = ("--set-resources", "simulate_method:runtime=123", "--groups", "simulate_method=few")
    listed = snakemake("-n", *settings)
    assert len(re.findall(r"resources: .*runtime=123", listed)) == 2
    assert len(re.findall(r"Group job few", listed)) == 2
    snakemake("simulate")
    forced = JOBS.findall(snakemake("simulate", "-n", "--forcerun", "simulate_method"))
    assert sorted(forced) == ["simulate", "simulate_method", "simulate_method_2"]


def test_only_a_real_change_does_a_job_s_work_again(experiment, snakemake, tmp_path):
    def fits():
        snakemake("identify")
        return (tmp_path / "fits").read_text()

    text = "methods: {mine: {model: {name: mine.py:Flaky, factor: 0.5}, controller: }}"
    experiment(text)
    once = fits()
    (tmp_path / "out/data/trial/generate/plant/0/seed0.training.parquet").touch()
    assert fits() == once
    experiment(text.replace("0.5", "0.6"))
    snakemake("generate")  # which writes the new specs
    experiment(text)
    assert "Nothing to be done" in snakemake("identify")
    experiment(text.replace("0.5", "0.6"))
    for path in (tmp_path / "out/data/trial/identify").rglob("*"):
        os.utime(path, (time.time() + 3600,) * 2)  # as by a clock that is ahead
    assert fits() == 2 * once


def test_a_failed_case_leaves_its_declared_files_empty(experiment, snakemake, tmp_path):
    experiment("methods: {mine: {model: {name: mine.py:Shrinking, fails_on: 1}, controller: }}")
    models = [f"out/data/trial/identify/mine/0/seed{seed}.model.npz" for seed in (0, 1)]
    snakemake(models[1])
    assert [(tmp_path / model).stat().st_size > 0 for model in models] == [True, False]


def test_a_job_that_fails_neither_deletes_nor_restores_a_file(experiment, snakemake, tmp_path):
    experiment("methods: {mine: {model: mine.py:Shrinking, controller: }}")
    snakemake("identify")
    edited, other = (tmp_path / f"out/data/trial/identify/mine/0/seed{seed}.model.npz" for seed in (0, 1))
    before = other.read_bytes()
    with (tmp_path / "mine.py").open("a") as file:
        file.write(f"Shrinking.identify = lambda *_: Path({str(edited)!r}).write_text('mine')")
    assert "has changed since gpmpc wrote it" in snakemake("identify", status=2)
    assert (edited.read_text(), other.read_bytes()) == ("mine", before)
