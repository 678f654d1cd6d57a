"""Fit every model to your own log, and learn which to trust."""

import argparse
import math
import sys
import textwrap
from pathlib import Path
from typing import TYPE_CHECKING, Any

from gpmpc.commands.run import positive
from gpmpc.errors import InputError

if TYPE_CHECKING:
    from gpmpc.compare.comparison import Comparison

EXAMPLE = Path(__file__).parents[1] / "data" / "room.csv"
_EXAMPLE_COLUMNS = {"outputs": ["room"], "inputs": ["heater"], "disturbances": ["outside", "sun"], "time": "time"}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    columns: dict[str, Any] = {"type": _names, "action": "extend", "default": [], "metavar": "A,B"}
    pairs: dict[str, Any] = {"type": _pair, "action": "append", "default": []}
    source = parser.add_mutually_exclusive_group(required=True)
    source.add_argument(
        "log", type=Path, nargs="?", metavar="LOG", help="CSV or Parquet; alone, its columns are listed"
    )
    source.add_argument("--example", action="store_true", help="use the simulated room that comes with gpmpc")
    add("--outputs", **columns, help="what you want to control")
    add("--inputs", **columns, help="what a controller would set")
    add("--disturbances", **columns, help="what is measured but cannot be set, such as weather")
    add("--time", metavar="COLUMN", help="the time column, or DATE,TIME (default: the obvious one)")
    add("--horizon", default="6", metavar="N", help="how far to predict: steps, or a duration like 6h (default: 6)")
    add("--resample", metavar="STEP", help="bring the rows to this step, as in 15min")
    add("--shift", **pairs, metavar="A=8h", help="move a column later, or with a minus sign earlier; repeatable")
    add("--range", **pairs, metavar="A=0:10", help="the physical limits of an output; repeatable")
    add("--sign", **pairs, metavar="INPUT=+", help="+ or -: what more of it does to the first output (or INPUT:OUTPUT)")
    add("--outside", metavar="A", help="the disturbance that is the outdoor temperature, for grey_box")
    add("--test", type=Path, metavar="LOG", help="validate on this file and fit on all of LOG, not on its first 70%%")
    add("--dates", choices=("dmy", "mdy", "ymd"), help="the order of day, month and year in 01/02/25")
    add("--decimal", choices=(".", ","), metavar="MARK", help="the decimal mark, . or , where 1.234 leaves it in doubt")
    add("--timezone", metavar="ZONE", help="the site's time zone, as in Europe/Zurich")
    add("--encoding", metavar="NAME", help="of a file that is not UTF-8, as in cp1252")
    add("--implausible", choices=("drop", "keep"), help="what becomes of likely sensor error codes (default: drop)")
    add("--models", **columns, help="only these models, and persistence")
    add("--cores", type=positive, metavar="N", help="cores to use (default: all)")
    add("--out", type=Path, metavar="DIR", help="the folder that gets reports/")


def run(arguments: argparse.Namespace) -> int:
    if arguments.example:
        arguments.log = EXAMPLE
        if not (arguments.outputs or arguments.inputs):
            vars(arguments).update(_EXAMPLE_COLUMNS)
    spelling = {name: getattr(arguments, name) for name in ("dates", "decimal", "timezone", "encoding", "implausible")}
    if not (arguments.outputs or arguments.inputs or arguments.disturbances):
        return _list_columns(arguments.log, arguments.time, spelling)
    for needed in ("outputs", "inputs", "out"):
        if not getattr(arguments, needed):
            raise InputError(f"--{needed} is needed. Without any columns, compare lists those of the file.")
    ranges = {name: _limits(name, text) for name, text in _once("--range", arguments.range).items()}
    shifts, signs = _once("--shift", arguments.shift), _once("--sign", arguments.sign)

    from gpmpc.compare.pipeline import Request, compare

    given = {name: getattr(arguments, name) for name in ("log", "out", "time", "resample", "test", "horizon", "cores")}
    given |= {name: tuple(getattr(arguments, name)) for name in ("outputs", "inputs", "disturbances", "models")}
    request = Request(**given, ranges=ranges, shifts=shifts, signs=signs, outside=arguments.outside, spelling=spelling)
    comparison = compare(request, lambda line: print(line, file=sys.stderr, flush=True))
    print(summary(comparison), f"Report: {arguments.out / 'reports' / 'index.html'}", sep="\n")
    return 0


def summary(comparison: "Comparison") -> str:
    """The ranking, the findings, the verdict and where the recommended models are."""
    validation, outputs = comparison.validation, comparison.signals.outputs
    measure = "rmse" if len(outputs) == 1 else "nrmse"
    table = comparison.selection.set_index("model")[["score", "handicap", "drift"]]
    for title, split, step in (
        (f"{comparison.horizon} steps", "test", comparison.horizon),
        ("free run", "free_run", 1),
    ):
        rows = validation[(validation["split"] == split) & (validation["horizon"] == step)]
        table[title] = rows.groupby("model")[measure].mean()
    table["fit for control"] = ["yes" if fit else "no" for fit in comparison.selection["fit_for_control"]]
    lines = [
        table.sort_values("score").to_string(float_format="{:.4g}".format, na_rep="-", index_names=False),
        "Score, handicap and drift are from the training rows; lower is better. Errors are on the test rows: "
        + (f"RMSE of {outputs[0]}." if len(outputs) == 1 else "mean NRMSE, %."),
        "",
    ]
    for finding in comparison.findings:
        lines += [f"{finding.severity.capitalize()}: {finding.title}"]
        lines += textwrap.wrap(finding.text, 110, initial_indent="  ", subsequent_indent="  ", break_on_hyphens=False)
        lines += [f"  {finding.remedy}"] * bool(finding.remedy)  # unbroken, since it may hold options to copy
    lines += ["", comparison.verdict]
    for choice in comparison.recommendations:
        sight = f" {'with' if choice.forecast else 'without'} a forecast" * bool(comparison.signals.disturbances)
        use = ", for prediction only" * bool(choice.objections)
        lines.append(f"Recommended{sight}{use}: {choice.model}, saved as {choice.path}")
    return "\n".join(lines)


def _list_columns(path: Path, time: str | None, spelling: dict[str, str | None]) -> int:
    from gpmpc.compare.pipeline import check_size
    from gpmpc.logs.reading import describe_columns

    check_size(path)
    print(describe_columns(path, time, **spelling).to_string(index=False))
    print("\nChoose columns with --outputs, --inputs and --disturbances, and a folder with --out.")
    return 0


def _names(text: str) -> list[str]:
    import csv

    return [name.strip() for name in next(csv.reader([text], skipinitialspace=True), []) if name.strip()]


def _pair(text: str) -> tuple[str, str]:
    name, _, value = text.rpartition("=")
    if not name.strip() or not value.strip():
        raise argparse.ArgumentTypeError(f"'{text}' is not of the form NAME=VALUE")
    return name.strip(), value.strip()


def _once(option: str, pairs: list[tuple[str, str]]) -> dict[str, str]:
    names = [name for name, _ in pairs]
    for name in names:
        if names.count(name) > 1:
            raise InputError(f"{option} is given twice for '{name}'.")
    return dict(pairs)


def _limits(name: str, text: str) -> tuple[float, float]:
    try:
        least, most = map(float, text.split(":"))
    except ValueError:
        least = most = math.nan
    if not -math.inf < least < most < math.inf:
        raise InputError(f"--range {name}={text}: expected two numbers, the smaller first, as in {name}=0:10.")
    return least, most
