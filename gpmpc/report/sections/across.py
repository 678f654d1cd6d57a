"""The methods side by side: across plants, against time and prediction error, and under stress."""

import math
from functools import partial

import pandas as pd

from gpmpc.report.document import Block, Section
from gpmpc.report.figures import costs
from gpmpc.report.sections.leaderboards import MARKS
from gpmpc.report.sections.run import Run
from gpmpc.report.standings import Standings, marked
from gpmpc.report.tables import Cell, Column, Row, Table
from gpmpc.report.wording import MISSING, shared, signed_percent

WHISKERS = f"Markers are medians, and whiskers run from the best seed to the worst. {costs.EDGE}"
_SHADES = (0.02, 0.1, 0.5, 2.0)  # the excess costs at which a cell darkens


def across_methods(run: Run) -> Section:
    parts = [
        Section("matrix", "Method by plant", blocks=_matrix(run)),
        Section("trade-offs", "Trade-offs", blocks=_trade_offs(run)),
        Section("stress", "Under stress", blocks=_under_stress(run)),
    ]
    return Section("across", "Across methods", parts=[part for part in parts if part.blocks])


def _matrix(run: Run) -> list[Block]:
    boards = [board for board in run.featured_boards if board.has_reference]
    excess, reference = _excess(boards), _reference(boards)
    excess = excess[excess.count(axis=1) > 1]
    if excess.empty:
        return []
    excess = excess.loc[excess.median(axis=1).sort_values().index]
    caption = f"Median cost above {reference}'s, for the methods that ran in more than one experiment. {MARKS}"
    return [_shaded("method-by-plant", f"Cost against {reference}", excess, caption, ranked=False)]


def _trade_offs(run: Run) -> list[Block]:
    by_plant = {board.experiment.plant: board for board in reversed(run.featured_boards) if len(board.contenders) > 1}
    boards = [board for board in run.featured_boards if any(board is other for other in by_plant.values())]
    blocks: list[Block] = []
    for column, name, label, title in (
        ("step_ms_median", "cost-against-time", "step time (ms)", "Cost against the time of a step"),
        ("nrmse", "cost-against-error", "NRMSE, last step (%)", "Closed-loop cost against prediction error"),
    ):
        measured = [board for board in boards if (board.table[column] > 0).sum() > 1]
        if measured:
            choices = [(board, run.outcome(board).representatives(7, ideal=False)) for board in measured]
            canvas = costs.against(run.gallery.palette, choices, column, label)
            blocks.append(run.gallery.add(name, canvas, title, f"Grey dots are the other methods. {WHISKERS}"))
    return blocks


def _under_stress(run: Run) -> list[Block]:
    calm, stressed = (
        [board for each in run.based_on(*names) for board in run.boards[each.name] if board.has_reference]
        for names in ([run.guide.unstressed], run.guide.stresses)
    )
    methods = list(dict.fromkeys(name for board in stressed for name in board.order if name not in board.ideal))
    if not methods:
        return []
    boards = calm + stressed
    group = ("", "", {board.title: board for board in boards}, methods)
    title = f"The {run.guide.unstressed} under stress"
    figure = run.gallery.add("stress", costs.by_setting(run.gallery.palette, [group]), title, WHISKERS)
    caption = f"Median cost above {_reference(boards)}'s, and the rank among these methods."
    caption += " Close ranks may be within the noise."
    return [figure, _shaded("stress", "Ranking in each experiment", _excess(boards, methods), caption, ranked=True)]


def _reference(boards: list[Standings]) -> str:
    return shared((board.reference for board in boards), "the reference")


def _excess(boards: list[Standings], only: list[str] | None = None) -> pd.DataFrame:
    """Methods by experiments."""
    return pd.DataFrame(
        {
            board.title: {
                marked(board.experiment, name): board.excess[name].median()
                for name in board.order
                if (only is None or name in only) and name not in board.ideal
            }
            for board in boards
        }
    )


def _shaded(name: str, title: str, excess: pd.DataFrame, caption: str, ranked: bool) -> Table:
    data = excess.add_prefix("excess:")
    if ranked:
        data = data.join(excess.rank(method="min").add_prefix("rank:"))
    columns = [Column(f"excess:{key}", key, cell=partial(_shaded_cell, key), style="centre") for key in excess]
    return Table(
        name, title, data.reset_index(names="method"), [Column("method", "Method", style="name"), *columns], caption
    )


def _shaded_cell(key: str, row: Row) -> Cell:
    excess, rank = row[f"excess:{key}"], row.get(f"rank:{key}")
    if math.isnan(excess):
        return Cell(MISSING, tone="quiet")
    text = signed_percent(excess) if math.isfinite(excess) else "failed"
    return Cell(text, f"rank {rank:.0f}" if rank else "", f"shade-{sum(excess > edge for edge in _SHADES)}")
