"""The leaderboard that ends a run."""

import math

from gpmpc.evaluation.results import Results
from gpmpc.report.standings import Standings, marked, standings
from gpmpc.report.wording import FORECAST_MARK, LEARNER_MARK, PLANT_MARK, counted, number, shared, signed_percent

_ROOM = 40  # methods that fit on a screen; a larger run gets a line for each experiment
_FLOOR = 5  # the column that is left out where there is none


def leaderboard(results: Results) -> str:
    """Every method of a small run, or the leader of each experiment of a large one, and then what failed."""
    boards = [board for experiment in results.experiments.values() for board in standings(results, experiment)]
    if not boards:
        return "No controller ran."
    whole = sum(len(board.order) for board in boards) <= _ROOM
    reference = shared((board.experiment.reference for board in boards), "reference")
    floor = shared((board.experiment.floor for board in boards), "floor")
    rows: list[tuple[str, ...]] = [
        ("experiment", "method", "cost", f"vs {reference}", "worst seed", f"vs {floor}", "step ms", "")
    ]
    for board in boards:
        if whole or not board.point or len(results.experiments) == 1:
            rows += _rows(board, board.order if whole else (board.contenders or board.order)[:1])
    if not any(row[_FLOOR] for row in rows[1:]):
        rows = [row[:_FLOOR] + row[_FLOOR + 1 :] for row in rows]
    aligns = "<<" + ">" * (len(rows[0]) - 3) + "<"
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = [
        "  ".join(f"{cell:{align}{width}}" for cell, align, width in zip(row, aligns, widths, strict=True)).rstrip()
        for row in rows
    ]
    marks = f"{FORECAST_MARK} has a forecast, {LEARNER_MARK} learns its cost, {PLANT_MARK} reads the true plant"
    lines.append(f"Medians over seeds. {marks}.")
    if not whole:
        lines.append("The report has the other methods and the sweeps.")
    for board in boards:
        for row in board.table[board.table["failed_runs"] > 0].itertuples():
            cause = str(row.error).strip().partition("\n")[0]
            lines.append(f"Failed: {row.method} in {board.title}, {counted(row.failed_runs, 'run')}: {cause}")
    return "\n".join(lines)


def _rows(board: Standings, methods: list[str]) -> list[tuple[str, ...]]:
    return [
        (
            board.title if row.method == methods[0] else "",
            marked(board.experiment, row.method),
            number(row.cost),
            signed_percent(row.excess) if board.has_reference else "",
            signed_percent(row.excess_worst) if board.has_reference else "",
            "" if math.isnan(row.excess_over_hindsight) else signed_percent(row.excess_over_hindsight),
            number(row.step_ms_median),
            f"failed {row.failed_runs}/{row.seeds}" if row.failed_runs else row.standing,
        )
        for row in board.table[board.table["method"].isin(methods)].itertuples()
    ]
