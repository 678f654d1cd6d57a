"""The methods side by side: across plants, against time and prediction error, and under stress."""

import math
from collections import Counter
from functools import partial

import pandas as pd

from gpmpc.report.document import Block, Section
from gpmpc.report.figures import costs
from gpmpc.report.sections.leaderboards import MARKS
from gpmpc.report.sections.run import Run
from gpmpc.report.standings import Standings, marked, marked_in
from gpmpc.report.tables import Cell, Column, Row, Table
from gpmpc.report.wording import MISSING, shared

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
    """A table for each reference, since costs against different ones cannot be read side by side."""
    ran = Counter(method for board in run.featured_boards for method in board.order)
    tables: list[Block] = []
    for reference in dict.fromkeys(board.reference for board in run.featured_boards):
        boards = [board for board in run.featured_boards if board.reference == reference]
        excess = _excess(boards)
        if methods := [name for name in excess.rank(pct=True).mean(axis=1).sort_values().index if ran[name] > 1]:
            caption = (
                f"Median cost above that of {reference}, so a negative figure is a saving. The methods are those that "
                f"ran in more than one experiment, in the order of their mean rank. {MARKS}"
            )
            name = "method-by-plant" + f"-{boards[0].base}" * bool(tables)
            tables.append(_shaded(name, f"Cost against {reference}", boards, excess.loc[methods], caption, False))
    return tables


def _trade_offs(run: Run) -> list[Block]:
    by_plant = {board.experiment.rig: board for board in reversed(run.featured_boards) if len(board.contenders) > 1}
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
        [board for each in run.based_on(*names) for board in run.boards[each.name] if board.in_percent]
        for names in ([run.guide.unstressed], run.guide.stresses)
    )
    methods = list(dict.fromkeys(name for board in stressed for name in board.order if name not in board.ideal))
    if not methods:
        return []
    boards = calm + stressed
    group = ("", "", {board.title: board for board in boards}, methods)
    title = f"The {run.guide.unstressed} under stress"
    figure = run.gallery.add("stress", costs.by_setting(run.gallery.palette, [group]), title, WHISKERS)
    reference = shared((board.reference for board in boards), "the reference")
    caption = f"Median cost above that of {reference}, and the rank among these methods."
    caption += " Close ranks may be within the noise."
    excess = _excess(boards).loc[methods]
    return [figure, _shaded("stress", "Ranking in each experiment", boards, excess, caption, ranked=True)]


def _excess(boards: list[Standings]) -> pd.DataFrame:
    """Methods by experiments."""
    return pd.DataFrame({board.title: board.excess.median()[board.order].drop(board.ideal) for board in boards})


def _shaded(name: str, title: str, boards: list[Standings], excess: pd.DataFrame, caption: str, ranked: bool) -> Table:
    data = excess.add_prefix("excess:")
    if ranked:
        data = data.join(excess.rank(method="min").add_prefix("rank:"))

    label = partial(marked_in, boards)

    def cell(board: Standings, row: Row) -> Cell:
        method, value, rank = row["method"], row[f"excess:{board.title}"], row.get(f"rank:{board.title}")
        if math.isnan(value):
            return Cell(MISSING, tone="quiet")
        share = value / (board.scale or 1)
        tone = "saving" if share < -_SHADES[0] else f"shade-{sum(share > edge for edge in _SHADES)}"
        text = board.signed(value) + marked(board.experiment, method).removeprefix(label(method))
        return Cell(text, f"rank {rank:.0f}" if rank else "", tone)

    columns = [Column("method", "Method", show=label, style="name")] + [
        Column(f"excess:{board.title}", board.title, cell=partial(cell, board), style="centre") for board in boards
    ]
    return Table(name, title, data.reset_index(names="method"), columns, caption)
