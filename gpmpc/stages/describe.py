"""What the report is told of an experiment's config. It holds no path of the user's machine."""

from pathlib import Path
from typing import Any

from gpmpc.config.experiment import Experiment
from gpmpc.config.methods import Method
from gpmpc.config.parts import Part, class_of, settings_of
from gpmpc.registry import headline, resolve


def describe(experiment: Experiment) -> dict[str, Any]:
    file, first = experiment.file, experiment.points[0]
    methods = {label: first.methods[label] for label in experiment.labels}
    config = {
        "plant": _resolved(first.plant),
        **first.file.model_dump(include={"horizon", "terminal_weight", "sight"}),
        "methods": {label: _resolved_method(label, method) for label, method in methods.items()},
        "studies": {Path(name).name: _resolved(study) for name, study in first.studies.items()},
        "sweep": file.model_dump()["sweep"] or {},
    }
    return {
        "name": experiment.name,
        "description": file.description or headline(class_of(first.plant)),
        "based_on": experiment.based_on,
        "plant": Path(first.plant["name"]).name,
        "methods": {label: _summary(method, file.methods[label].description) for label, method in methods.items()},
        "seeds": experiment.seeds,
        "config": _without_folders(config),
        "baseline": file.baseline if file.baseline in methods else None,
        "reference": file.reference,
        "floor": next((label for label, method in methods.items() if _has_hindsight(method)), None),
        "observer": next((label for label, method in methods.items() if _knows_only_model(method)), None),
        "surrogate": getattr(class_of(first.plant), "surrogate", False),
        "points": [
            {"columns": point.columns, "methods": {label: _columns(point.methods[label]) for label in methods}}
            for point in experiment.points
        ],
    }


def _has_hindsight(method: Method) -> bool:
    return method.controller is not None and issubclass(class_of(method.controller), resolve("controller", "hindsight"))


def _knows_only_model(method: Method) -> bool:
    return method.controller is not None and method.controller["name"] == "known_model"


def _columns(method: Method) -> dict[str, Any]:
    """What the tables say of a method beside its label."""
    controller = class_of(method.controller) if method.controller else None
    return {
        "model": method.model_label or "",
        "solver": getattr(controller, "solver", ""),
        "forecast": method.forecast or (getattr(controller, "reads_plant", False) and not _knows_only_model(method)),
    }


def _summary(method: Method, description: str | None) -> dict[str, Any]:
    # The default controller goes without saying.
    controller = None if method.controller and method.controller["name"] == "mpc" else method.controller
    parts = filter(None, (method.model, method.discomfort, controller))
    return {
        "description": description or " ".join(headline(class_of(part)) for part in parts),
        "forecast": _columns(method)["forecast"],
        "reads_plant": bool(controller and class_of(controller).reads_plant),
        "learns_cost": method.discomfort is not None,
    }


def _resolved(part: Part) -> dict[str, Any]:
    return {"name": Path(part["name"]).name, **settings_of(part).model_dump()}


def _resolved_method(label: str, method: Method) -> dict[str, Any]:
    parts = {kind: _resolved(part) for kind in ("model", "discomfort", "controller") if (part := getattr(method, kind))}
    if method.model_label not in (None, label):
        parts = {"model_from": method.model_label, **parts}  # type: ignore[dict-item]
    return parts | {
        name: getattr(method, name) for name in ("forecast", "forecaster", "told", "horizon", "terminal_weight")
    }


def _without_folders(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _without_folders(child) for key, child in value.items()}
    if isinstance(value, list | tuple):
        return [_without_folders(child) for child in value]
    return value.name if isinstance(value, Path) else value
