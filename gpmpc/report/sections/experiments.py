"""A section for each experiment that ran."""

from gpmpc.evaluation.results import ExperimentInfo
from gpmpc.report.document import Block, Figure, Passage, Section, slug
from gpmpc.report.figures import runs
from gpmpc.report.figures.marks import SPREAD
from gpmpc.report.sections import leaderboards
from gpmpc.report.sections.run import Run
from gpmpc.report.standings import Standings

_MOST_CURVES, _MOST_TRAJECTORIES = 6, 3


def anchor(experiment: ExperimentInfo) -> str:
    return f"experiment-{slug(experiment.name)}"


def featured_experiments(run: Run) -> Section:
    return Section("leaderboards", "Leaderboards", parts=[_experiment(run, each) for each in run.featured])


def other_experiments(run: Run) -> Section:
    parts = [_experiment(run, each) for each in run.experiments if each not in run.featured]
    return Section("further", "Further experiments", "Each changes one thing, or asks one question.", parts=parts)


def _experiment(run: Run, experiment: ExperimentInfo) -> Section:
    boards, featured = run.boards[experiment.name], experiment in run.featured
    blocks: list[Block] = [Passage("stand_in", {"experiments": [experiment]})] if experiment.stand_in else []
    if boards:
        blocks += [leaderboards.leaderboard(boards, folded=False), leaderboards.measures(boards)]
    validation = run.rows("validation", experiment)
    if len(validation) and not experiment.sweep:
        blocks.append(leaderboards.prediction_errors(experiment, validation, run.rows("selection", experiment)))
    if featured:
        blocks += _figures(run, experiment, _representatives(boards[0]) if boards else [])
    return Section(anchor(experiment), experiment.name, experiment.description, blocks)


def _representatives(board: Standings) -> list[str]:
    return board.order


def _figures(run: Run, experiment: ExperimentInfo, methods: list[str]) -> list[Figure]:
    gallery, name, figures = run.gallery, experiment.name, []
    curves = run.trajectories(experiment, methods[:_MOST_CURVES])
    models = run.validated(experiment, [*curves, *experiment.methods])[:_MOST_CURVES]
    if models or curves:
        canvas = runs.overview(
            gallery.palette, experiment, run.rows("validation", experiment, split="test"), models, curves
        )
        figures.append(
            gallery.add(f"{name}-overview", canvas, f"Prediction error and cumulative cost on {name}", SPREAD)
        )
    if few := dict(list(curves.items())[:_MOST_TRAJECTORIES]):
        canvas = runs.trajectories(gallery.palette, experiment, few)
        figures.append(gallery.add(f"{name}-trajectories", canvas, f"Trajectories on {name}", ""))
    return figures
