"""The page that compares models on a user's log."""

from pathlib import Path

import numpy as np
import pandas as pd

from gpmpc.compare import figures as logs
from gpmpc.compare.comparison import Comparison
from gpmpc.compare.judging import YARDSTICK
from gpmpc.evaluation.results import where
from gpmpc.papers.guide import BuiltInPalette
from gpmpc.report.document import Block, Passage, Section, write_page
from gpmpc.report.figures.style import Gallery, open_gallery
from gpmpc.report.sections.provenance import environment
from gpmpc.report.sections.training import in_a_line
from gpmpc.report.standings import last_step_errors
from gpmpc.report.tables import Cell, Column, Row, Table
from gpmpc.report.wording import FORECAST_MARK, duration

_MOST_MODELS = 5
_CLOSE_UP = 400  # rows


def write_comparison(comparison: Comparison, folder: Path) -> None:
    """Write `index.html`, and each of its figures under `figures/`."""
    table = ranking(comparison)
    with open_gallery(folder, BuiltInPalette(table["model"])) as gallery:
        parts = sections(comparison, table, gallery)
    by_model = table.set_index("model").to_dict("index")
    write_page(folder, "compare/page.html", parts, comparison=comparison, ranking=by_model)


def ranking(comparison: Comparison) -> pd.DataFrame:
    """A row for each model, the best selection score first."""
    validation = comparison.validation.assign(seed=0)
    failed = validation[validation["status"] != "ok"].reindex(columns=["model", "error"]).groupby("model").first()
    table = validation.groupby("model", sort=False)[["forecast"]].first()
    for split in ("test", "free_run"):
        table = table.join(last_step_errors(where(validation, split=split)).add_prefix(f"{split}_"))
    selection = comparison.selection.set_index("model").reindex(
        columns=["score", "handicap", "drift", "fit_for_control", "objections"]
    )
    table = table.join(selection).join(failed)
    table["recommended"] = table.index.isin([choice.model for choice in comparison.recommendations])
    table["failed"] = table.index.isin(failed.index)
    table["gain"] = 1 - table["test_nrmse"] / table["test_nrmse"].get(YARDSTICK, np.nan)
    table["remarks"] = table["error"].replace("", None).fillna(table["objections"]).replace("", None)
    return table.sort_values(["score", "test_nrmse"]).reset_index()


def sections(comparison: Comparison, table: pd.DataFrame, gallery: Gallery) -> list[Section]:
    chosen = [choice.model for choice in comparison.recommendations if choice.model in comparison.traces]
    others = [model for model in table["model"] if model in comparison.traces and model != YARDSTICK]
    # Beside the recommended models, one variant of each of the next best, so that the lines differ in kind.
    models = list(dict.fromkeys([*chosen, *(model.removesuffix("_forecast") for model in others)]))
    unlike: dict[bytes, str] = {}  # `auto`, or `neural` without a network, would only hide its twin's line
    for model in filter(comparison.traces.__contains__, models):
        unlike.setdefault(comparison.traces[model].ahead.astype(np.float32).tobytes(), model)
    models = list(unlike.values())[:_MOST_MODELS]
    method: list[Block] = [Passage("measures", package="compare"), _models(comparison)]
    return [
        Section("ranking", "The models, ranked", blocks=_ranking(comparison, table, gallery, models)),
        Section("responses", "What each input does", blocks=_responses(comparison, gallery, models)),
        Section("predictions", "Predictions", blocks=_predictions(comparison, gallery, chosen or models[:1])),
        Section("method", "Method and provenance", blocks=method + environment(comparison.provenance)),
    ]


def _models(comparison: Comparison) -> Table:
    table = pd.DataFrame(comparison.descriptions.items(), columns=["model", "description"])
    chosen = comparison.selection.set_index("model")["chosen"]
    table["chosen"] = table["model"].map(chosen[chosen != ""].groupby("model").agg(in_a_line))
    columns = [
        Column("model", "Model", style="name"),
        Column("description", "What it is", style="prose"),
        Column("chosen", "What its fit chose and found", style="prose"),
    ]
    return Table("models", "Models", table, columns)


def _ranking(comparison: Comparison, table: pd.DataFrame, gallery: Gallery, models: list[str]) -> list[Block]:
    signals = comparison.signals
    ahead = f"{duration(comparison.horizon * signals.step_seconds)} ahead"
    rmse = ", ".join(filter(None, ["RMSE", signals.units.get(signals.outputs[0])]))
    columns = [
        Column("model", "Model", cell=_model, style="name"),
        Column("score", "Score", "lower is better"),
        Column("handicap", "Handicap", "× score"),
        Column("drift", "Drift", "lower is better"),
        *([Column("test_rmse", ahead, rmse)] if len(signals.outputs) == 1 else []),
        Column("test_nrmse", ahead, "NRMSE, %"),
        Column("free_run_nrmse", "Free run", "NRMSE, %"),
        Column("fit_for_control", "Fit for control", cell=_fitness, style="centre"),
        Column("remarks", "Remarks", style="prose"),
    ]
    caption = (
        "The score and the drift come from the training rows alone; the errors are on rows that no model saw. "
        "Of the models without a fault, that with the least score times handicap is recommended. "
        "Drift is the error of long simulations; 1 means no skill. "
        f"{FORECAST_MARK} is given the future disturbances."
    )
    blocks: list[Block] = [Table("ranking", "Ranking", table, columns, caption)]
    if len(signals.outputs) > 1 and len(last := where(comparison.validation, split="test", horizon=comparison.horizon)):
        errors = last.pivot(index="model", columns="output", values="rmse").add_prefix("rmse:").reset_index()
        by_output = [Column(f"rmse:{name}", name, signals.units.get(name, "")) for name in signals.outputs]
        by_output.insert(0, Column("model", "Model", style="name"))
        blocks.append(Table("errors-by-output", f"RMSE {ahead}, by output", errors, by_output, folded=True))
    if shown := list(dict.fromkeys([*models, *({YARDSTICK} & comparison.traces.keys())])):
        caption = (
            f"On the test rows. A model must lie below {YARDSTICK}, which may be off the scale. {_left_out(comparison)}"
        )
        canvas = logs.errors_by_horizon(gallery.palette, comparison, shown)
        blocks.append(gallery.add("errors-by-horizon", canvas, "Error against the time ahead", caption))
    return blocks


def _responses(comparison: Comparison, gallery: Gallery, models: list[str]) -> list[Block]:
    models = [model for model in models if len(where(comparison.step_responses, model=model))]
    if not models:
        return []
    caption = (
        "The predicted change when one input is raised by one unit and held. A controller acts on these curves: "
        f"check their sign and size against what you know. Where the models disagree, the log cannot tell. "
        f"{_left_out(comparison)}"
    )
    if len(comparison.signals.inputs) > logs.MOST_INPUTS:
        caption += f" Only the first {logs.MOST_INPUTS} inputs are drawn."
    canvas = logs.step_responses(gallery.palette, comparison, models)
    last = where(comparison.step_responses, step=comparison.step_responses["step"].max())
    columns = [Column(key, key.capitalize(), style="name") for key in ("model", "input", "output")]
    columns.append(Column("response", "Response", "per unit of the input"))
    return [
        gallery.add("step-responses", canvas, "Step responses", caption),
        Table("step-responses", "Every model's response at the last step", last, columns, folded=True),
    ]


def _predictions(comparison: Comparison, gallery: Gallery, models: list[str]) -> list[Block]:
    if not models:
        return []
    test, traces = comparison.test, {model: comparison.traces[model] for model in models}
    first, end = max(test.segments, key=np.ptp)
    rows = slice(max(first, end - _CLOSE_UP), end)
    close = logs.over_measurements(gallery.palette, test.rows(rows), {m: t.ahead[rows] for m, t in traces.items()})
    whole = logs.over_measurements(gallery.palette, test, {model: trace.free_run for model, trace in traces.items()})
    ahead = f"Predictions made {duration(comparison.horizon * test.signals.step_seconds)} earlier"
    stretch = f"The last {rows.stop - rows.start:,} rows of the longest unbroken stretch of the test log."
    caption = (
        "Each stretch of the test log simulated from a measured past, with the true inputs and disturbances alone."
    )
    if np.ptp(test.time) >= logs.MOST_POINTS * test.signals.step_seconds:
        caption += " Neighbouring rows are averaged for drawing."
    return [
        gallery.add("predictions", close, ahead, f"{stretch} {_left_out(comparison)}"),
        gallery.add("free-run", whole, "Free run", caption),
    ]


def _left_out(comparison: Comparison) -> str:
    many = len(comparison.signals.outputs) > logs.MOST_OUTPUTS
    return f"Only the first {logs.MOST_OUTPUTS} outputs are drawn." if many else ""


def _model(row: Row) -> Cell:
    name = row["model"] + FORECAST_MARK * bool(row["forecast"])
    if row["recommended"]:
        return Cell(name, tone="leader", badge="recommended")
    return Cell(name, tone="failed", badge="failed") if row["failed"] else Cell(name)


def _fitness(row: Row) -> Cell:
    return Cell("yes", tone="holds") if row["fit_for_control"] is True else Cell("no", tone="quiet")
