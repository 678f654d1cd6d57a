"""A section for each experiment that ran."""

from collections.abc import Iterator
from typing import Any

import pandas as pd

from gpmpc.evaluation.results import ExperimentInfo
from gpmpc.report.document import Block, Figure, Passage, Section, slug
from gpmpc.report.figures import costs, runs
from gpmpc.report.figures.marks import SPREAD, STRAYS
from gpmpc.report.sections import leaderboards, training
from gpmpc.report.sections.across import WHISKERS
from gpmpc.report.sections.run import Run
from gpmpc.report.tables import Column, Table
from gpmpc.report.wording import duration, listed, setting

_MOST_ROWS, _MOST_CURVES, _MOST_TRAJECTORIES = 14, 6, 3  # methods in a panel
_MOST_STEPS = 320  # beyond which trajectories blur into one another
_MOST_STUDY_ROWS = 100
_SHOWN_ELSEWHERE = ("validation", "closed_loop", "selection", "studies", "fits", "saturation")


def featured_experiments(run: Run) -> Section:
    blocks = []
    choices = [(board, run.outcome(board).representatives(_MOST_ROWS, ideal=False)) for board in run.featured_boards]
    if choices := [(board, methods) for board, methods in choices if board.contenders and len(board.order) > 1]:
        caption = (
            "Dots are seeds, and markers their median. The axis is linear near zero and logarithmic beyond. "
            f"{costs.EDGE} "
            f"The tables have the variants that are not drawn. {leaderboards.MARKS}"
        )
        blocks.append(
            run.gallery.add("costs", costs.by_seed(run.gallery.palette, choices), "Closed-loop cost", caption)
        )
    parts = [_experiment(run, experiment) for experiment in run.featured]
    return Section("leaderboards", "Leaderboards", blocks=blocks, parts=parts)


def sweeps(run: Run) -> Section:
    swept = [experiment for experiment in run.experiments if experiment.sweep]
    by_plant: dict[Any, list[costs.Sweep]] = {}
    for experiment in swept:
        boards = run.boards[experiment.name]
        if boards and (methods := run.outcome(boards[0]).representatives(_MOST_ROWS, ideal=False)):
            by_value = {", ".join(map(setting, board.point.values())): board for board in boards}
            panel = experiment.name, ", ".join(experiment.sweep), by_value, methods
            by_plant.setdefault(experiment.rig, []).append(panel)
    blocks: list[Block] = []
    for group in by_plant.values():
        canvas, title = costs.by_setting(run.gallery.palette, group), f"Cost against {listed(p[1] for p in group)}"
        blocks.append(run.gallery.add(f"sweeps-{group[0][0]}" if blocks else "sweeps", canvas, title, WHISKERS))
    return Section("sweeps", "Sweeps", blocks=blocks, parts=[_experiment(run, experiment) for experiment in swept])


def other_experiments(run: Run) -> Section:
    parts = [_experiment(run, each) for each in run.experiments if each not in run.featured and not each.sweep]
    return Section("further", "Further experiments", "Each changes one thing, or asks one question.", parts=parts)


def _experiment(run: Run, experiment: ExperimentInfo) -> Section:
    boards, validation = run.boards[experiment.name], run.rows("validation", experiment)
    blocks: list[Block] = [Passage("surrogate", {"experiments": [experiment]})] if experiment.surrogate else []
    if len(failures := run.failures(experiment)):
        blocks.append(Passage("failures", {"failures": failures.to_dict("records")}))
    if len(failures := run.simulator_failures(experiment)):
        blocks.append(Passage("simulator_failures", {"failures": failures.to_dict("records")}))
    if boards:
        folded = bool(experiment.sweep and run.featured)
        blocks += [leaderboards.leaderboard(boards, folded), leaderboards.measures(boards)]
    if len(validation):
        blocks.append(
            leaderboards.prediction_errors(experiment, validation, run.rows("selection", experiment), bool(boards))
        )
    if len(fits := run.rows("fits", experiment, status="ok")):
        blocks.append(training.fits(experiment, fits))
    if len(inputs := run.rows("saturation", experiment)):
        blocks.append(training.saturation(experiment, inputs))
    blocks += _study_tables(run, experiment)
    if experiment in run.featured:
        blocks += _figures(run, experiment)
    return Section(f"experiment-{slug(experiment.name)}", experiment.name, experiment.description, blocks)


def _study_tables(run: Run, experiment: ExperimentInfo) -> Iterator[Table]:
    """Each study's table, a user's own included, with the seeds taken together."""
    for name in run.results.tables:
        if name in (*_SHOWN_ELSEWHERE, *run.guide.drawn_tables) or (rows := run.rows(name, experiment)).empty:
            continue
        data = _over_seeds(rows.drop(columns="experiment").dropna(axis=1, how="all"))
        styles = {key: "number" if pd.api.types.is_numeric_dtype(data[key]) else "name" for key in data}
        columns = [Column(key, key.replace("_", " "), style=style) for key, style in styles.items()]
        caption = "Medians over seeds."
        if len(data) > _MOST_STUDY_ROWS:
            caption += f" The first {_MOST_STUDY_ROWS} rows of {len(data):,}; tables/{name}.csv has all."
        title = f"Study: {name.replace('_', ' ')}"
        yield Table(f"{experiment.name}-{name}", title, data[:_MOST_STUDY_ROWS], columns, caption, folded=True)


def _over_seeds(rows: pd.DataFrame) -> pd.DataFrame:
    """Medians over seeds. A row is named by its text, and by the numbers that every seed repeats."""
    place = rows.groupby("seed").cumcount()
    rows = rows.drop(columns="seed")
    repeated = rows.select_dtypes("number").groupby(place).nunique().max() <= 1
    keys = [key for key in rows if repeated.get(key, True)]
    groups = rows.groupby([rows[key] for key in keys] or place, sort=False, dropna=False)
    return groups[rows.columns.drop(keys)].median().reset_index()[rows.columns]


def _figures(run: Run, experiment: ExperimentInfo) -> Iterator[Figure]:
    add, palette, name = run.gallery.add, run.gallery.palette, experiment.name
    outcome = next(map(run.outcome, run.boards[name]), None)
    curves = run.trajectories(experiment, outcome.representatives(_MOST_CURVES) if outcome else [])
    # Beside the models of these controllers come those that were only validated.
    uncontrolled = [method for method in experiment.methods if not outcome or method not in outcome.board.order]
    models = run.validated(experiment, [*curves, *uncontrolled])[:_MOST_CURVES]
    if models or curves:
        canvas = runs.overview(palette, experiment, run.rows("validation", experiment, split="test"), models, curves)
        title = " and ".join(["prediction error"] * bool(models) + ["cumulative cost"] * bool(curves)).capitalize()
        yield add(f"{name}-overview", canvas, f"{title} on {name}", f"{SPREAD} {STRAYS}")
    if outcome and (few := {m: curves[m] for m in outcome.representatives(_MOST_TRAJECTORIES) if m in curves}):
        title, steps = f"Trajectories on {name}", max(curve["step"].max() + 1 for curve in few.values())
        if steps > _MOST_STEPS:
            steps = min(steps // 3, _MOST_STEPS)
            title += f", for the first {duration(steps * experiment.signals.step_seconds)}"
        canvas = runs.trajectories(palette, experiment, {m: curve[curve["step"] < steps] for m, curve in few.items()})
        yield add(f"{name}-trajectories", canvas, title, runs.which_run(experiment, few))
