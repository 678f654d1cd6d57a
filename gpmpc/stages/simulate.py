"""Stage 4: one method in closed loop."""

from typing import Any, TypedDict

import numpy as np

from gpmpc._jit.arrays import NamedArrays
from gpmpc.config.parts import Part, build, class_of, settings_of
from gpmpc.control.base import Controller
from gpmpc.evaluation.closed_loop import Entrant, Run, run_closed_loop
from gpmpc.evaluation.measures import measure
from gpmpc.evaluation.plant_facts import references
from gpmpc.evaluation.selection import chosen_as_text
from gpmpc.evaluation.sight import Sight
from gpmpc.logs.log import Log, Signals
from gpmpc.plants.base import Scenario
from gpmpc.stages.fitted import Fit, fitted_discomfort, fitted_model
from gpmpc.stages.job import Outcome
from gpmpc.stages.storage import load_log, load_object, write_columns

_DEVICES_KEPT = 10


class Entry(TypedDict):
    """An `Entrant`, as a job spec spells it."""

    controller: Part | None
    model: Fit | None
    discomfort: Fit | None
    options: dict[str, Any]


def load_entrant(entry: Entry, sight: dict[str, Any], training: Log | None) -> Entrant:
    controller, model, discomfort = entry["controller"], entry["model"], entry["discomfort"]
    return Entrant(
        controller=class_of(controller) if controller else Controller,  # a study may want only the model
        settings=settings_of(controller) if controller else None,
        model=fitted_model(model) if model else None,
        discomfort=fitted_discomfort(discomfort) if discomfort else None,
        sight=Sight(**sight),
        training=training,
        **entry["options"],
    )


def simulate(prefix: str, seed: int, data: str, plant: Part, sight: dict[str, Any], entry: Entry) -> Outcome:
    truth, scenario, outcome = build(plant, seed), load_object(f"{data}.scenario.pickle"), Outcome()
    training = load_log(f"{data}.training.parquet")
    with outcome.catching():
        run = run_closed_loop(truth, scenario, load_entrant(entry, sight, training))
    measures = {}
    if not outcome.error:
        write_columns(_trajectory(run, scenario, truth.signals, seed), f"{prefix}.trajectory.parquet")
        measures = measure(run, scenario, truth)
        if run.fit:
            outcome.tables["fits"] = [
                {"fit_seconds": run.fit[0], "chosen": chosen_as_text(run.fit[1])} | outcome.status
            ]
    outcome.tables["closed_loop"] = [measures | outcome.status]
    return outcome


def _trajectory(run: Run, scenario: Scenario, signals: Signals, seed: int) -> NamedArrays:
    """The columns of `Results.trajectories`, in shapes that broadcast to (devices, steps)."""
    steps, kept = np.arange(len(run.time)), slice(_DEVICES_KEPT)
    task, devices = scenario.task.during(0, len(steps)), np.arange(len(run.outputs))[kept, None]
    columns: NamedArrays = {"seed": np.array(seed), "step": steps, "device": devices, "time": run.time}
    for index, name in enumerate(signals.outputs):
        columns[f"output:{name}"] = run.outputs[kept, :, index]
        columns[f"lower:{name}"] = task.output_lower[kept, run.rows, index]
        columns[f"upper:{name}"] = task.output_upper[kept, run.rows, index]
    for name, reference in references(scenario.discomfort, signals, run.rows).items():
        columns[f"reference:{name}"] = reference[kept]
    columns |= {f"input:{name}": run.inputs[kept, :, index] for index, name in enumerate(signals.inputs)}
    columns |= {"cost": run.costs.sum(axis=1), "net_power": run.net_power, "status": run.status}
    columns |= {name: getattr(task, name) for name in ("power_reference", "power_lower", "power_upper")}
    return columns | {name: values for name, values in run.diagnostics.items() if name not in columns}
