"""Figures of models fitted to a user's log."""

import textwrap
from typing import Any

import matplotlib.dates as dates
import numpy as np
import pandas as pd
from matplotlib.figure import Figure as Canvas
from matplotlib.ticker import MaxNLocator

from gpmpc._jit.arrays import Array
from gpmpc.compare.comparison import Comparison
from gpmpc.evaluation.results import where
from gpmpc.logs.log import Log
from gpmpc.report.figures.marks import frame, line
from gpmpc.report.figures.style import GREY, Palette, legend, look, panels
from gpmpc.report.wording import time_unit, with_unit

MOST_OUTPUTS, MOST_INPUTS = 6, 4  # that get a panel
MOST_POINTS = 1200  # on a line
_MEASURED: dict[str, Any] = look("#a9afb6") | {"linewidth": 1.8}
_DATES = ["%Y", "%b", "%d %b", "%H:%M", "%H:%M", "%S.%f"]


def errors_by_horizon(palette: Palette, comparison: Comparison, models: list[str]) -> Canvas:
    signals = comparison.signals
    outputs = signals.outputs[:MOST_OUTPUTS]
    unit, length = time_unit(comparison.horizon * signals.step_seconds)
    canvas, axes = panels(len(outputs), 2, 2.1)
    for ax, output in zip(axes, outputs, strict=True):
        curves = {model: where(comparison.validation, model=model, split="test", output=output) for model in models}
        for model, rows in curves.items():
            line(ax, rows["horizon"] * signals.step_seconds / length, rows["rmse"], palette[model])
        frame(ax, (rows["rmse"] for rows in curves.values()), from_zero=True)
        label = f"RMSE ({signals.units[output]})" if signals.units.get(output) else "RMSE"
        ax.set(title=_wrapped(output, 45), xlabel=f"time ahead ({unit})", ylabel=label)
    legend(canvas, {model: palette[model] for model in models})
    return canvas


def step_responses(palette: Palette, comparison: Comparison, models: list[str]) -> Canvas:
    """A row of panels for each output, and a column for each input."""
    signals, responses = comparison.signals, comparison.step_responses
    inputs, outputs = signals.inputs[:MOST_INPUTS], signals.outputs[:MOST_OUTPUTS]
    unit, length = time_unit(responses["step"].max() * signals.step_seconds)
    canvas, axes = panels(len(inputs) * len(outputs), len(inputs), 2.1 if len(outputs) == 1 else 1.4, sharex=True)
    for ax, (row, column) in zip(axes, np.ndindex(len(outputs), len(inputs)), strict=True):
        curves = {model: where(responses, model=model, input=inputs[column], output=outputs[row]) for model in models}
        for model, rows in curves.items():
            line(ax, np.r_[0, rows["step"] * signals.step_seconds / length], np.r_[0, rows["response"]], palette[model])
        frame(ax, (np.r_[0, rows["response"]] for rows in curves.values()))
        ax.axhline(0, color=GREY, linewidth=0.6, zorder=1)
        ax.xaxis.set_major_locator(MaxNLocator(4, steps=[1, 2, 3, 6, 10]))
        if row == 0:
            ax.set_title(_wrapped(f"+1 in {with_unit(inputs[column], signals)}", 84 // len(inputs)))
        if column == 0:
            ax.set_ylabel(_wrapped(f"change in {with_unit(outputs[row], signals)}", 22))
    canvas.supxlabel(f"time after the step ({unit})", fontsize="medium")
    legend(canvas, {model: palette[model] for model in models})
    return canvas


def over_measurements(palette: Palette, log: Log, predictions: dict[str, Array]) -> Canvas:
    """Each model's (rows, outputs) predictions over the log's outputs."""
    outputs = log.signals.outputs[:MOST_OUTPUTS]
    canvas, axes = panels(len(outputs), 1, 2.2 if len(outputs) == 1 else 1.4, sharex=True)
    for index, ax in enumerate(axes):
        columns = [log.outputs[0, :, index], *(values[:, index] for values in predictions.values())]
        time, (measured, *predicted) = thinned(log, columns)
        if log.signals.calendar:
            time = dates.date2num(pd.to_datetime(time, unit="s"))
            ax.xaxis.set_major_locator(locator := dates.AutoDateLocator(minticks=3, maxticks=9))
            ax.xaxis.set_major_formatter(dates.ConciseDateFormatter(locator, formats=_DATES))
        else:
            unit, length = time_unit(time[-1] - time[0])
            time = (time - time[0]) / length
            axes[-1].set_xlabel(f"time ({unit})")
        ax.plot(time, measured, **_MEASURED)
        for model, values in zip(predictions, predicted, strict=True):
            line(ax, time, values, palette[model], linewidth=0.9, markersize=3.5)
        frame(ax, [measured] * (len(predicted) + 1) + predicted)  # the measurements set the scale
        ax.set(ylabel=_wrapped(with_unit(outputs[index], log.signals), 22), xmargin=0)
    canvas.align_ylabels()
    legend(canvas, {"measured": _MEASURED} | {model: palette[model] for model in predictions})
    return canvas


def thinned(log: Log, columns: list[Array]) -> tuple[Array, list[Array]]:
    """Means over at most `MOST_POINTS` equal spans of time. A span within a gap is NaN, which breaks the line."""
    steps = np.rint((log.time - log.time[0]) / log.signals.step_seconds).astype(int)
    width = steps[-1] // MOST_POINTS + 1
    spans = np.arange(steps[-1] // width + 1)
    means = pd.DataFrame(np.column_stack(columns)).groupby(steps // width).mean().reindex(spans)
    return log.time[0] + (spans * width + (width - 1) / 2) * log.signals.step_seconds, list(means.to_numpy().T)


def _wrapped(label: str, width: int) -> str:
    return textwrap.fill(label, width, max_lines=3, placeholder="…")
