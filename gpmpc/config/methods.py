"""From the entries of an experiment file to checked parts and methods."""

import inspect
from dataclasses import dataclass
from typing import Any

from pydantic import BaseModel

from gpmpc.config.checking import check
from gpmpc.config.document import Document, Key
from gpmpc.config.parts import Part, class_of, own_traceback, plugin_file
from gpmpc.config.schema import ExperimentFile
from gpmpc.errors import InputError, suggest
from gpmpc.registry import BUILT_IN, resolve

_BASES = {
    "plant": "gpmpc.plants.base:Plant",
    "model": "gpmpc.models.base:Model",
    "discomfort": "gpmpc.problem.costs:Discomfort",
    "controller": "gpmpc.control.base:Controller",
    "study": "gpmpc.evaluation.study:Study",
}


@dataclass(frozen=True)
class Method:
    model: Part | None
    model_label: str | None
    """The method that fits its model: itself, unless it borrows one."""
    discomfort: Part | None
    controller: Part | None
    forecast: bool
    forecaster: bool
    told: bool
    horizon: int
    terminal_weight: float


def read_part(kind: str, entry: dict[str, Any], document: Document, key: Key, default: str | None = None) -> Part:
    values = dict(entry)
    name, name_key = values.pop("name", default), (*key, "name") if "name" in entry else key
    if not isinstance(name, str):
        raise document.error(key, f"needs a name: one of {', '.join(BUILT_IN[kind])}, or file.py:Class.")
    if name.endswith(".py"):
        raise document.error(name_key, f"name the class too, as in {name}:MyClass.")
    if file := plugin_file(name):
        file = document.locate(name_key, file)
        if not file.is_file():
            raise document.error(name_key, f"there is no file {file}.")
        name = f"{file}:{name.rpartition(':')[2]}"
    try:
        found = class_of(Part(kind=kind, name=name, settings={}))
    except (InputError, ImportError, AttributeError) as error:
        raise document.error(name_key, str(error)) from None
    except Exception as error:
        raise document.error(name_key, f"cannot be imported.\n{own_traceback(error).rstrip()}") from None
    if fault := _fault_of(found, kind):
        raise document.error(name_key, fault)
    settings = check(found.Settings, values, document, key)
    return Part(kind=kind, name=name, settings=settings.model_dump(exclude_unset=True))


def _fault_of(found: Any, kind: str) -> str | None:
    """Why this class cannot serve as such a part."""
    base = resolve(kind, _BASES[kind])
    if not _is_subclass(found, base):
        return f"a {kind} must be a subclass of {_BASES[kind].replace(':', '.')}."
    if inspect.isabstract(found):
        return f"{found.__name__} must define {', '.join(sorted(found.__abstractmethods__))}."
    if not _is_subclass(getattr(found, "Settings", None), base.Settings if kind == "study" else BaseModel):
        parent = "Study.Settings" if kind == "study" else "gpmpc.settings.Settings"
        return f"{found.__name__}.Settings must be a subclass of {parent}."
    if kind == "controller":
        if not all(_is_subclass(needed, resolve("model", _BASES["model"])) for needed in _needed_models(found)):
            return f"{found.__name__}.needs_model must be True, None or a class of models, not {found.needs_model!r}."
        if not isinstance(found.reads_plant, bool) or not isinstance(found.solver, str):
            return f"{found.__name__}.reads_plant must be True or False, and its solver a name."
    return None


def _is_subclass(found: Any, base: type) -> bool:
    return isinstance(found, type) and issubclass(found, base)


def _needed_models(controller: Any) -> tuple[Any, ...]:
    """The classes of which its model must be one, if it needs any."""
    needed = resolve("model", _BASES["model"]) if controller.needs_model is True else controller.needs_model or ()
    return needed if isinstance(needed, tuple) else (needed,)


def read_method(label: str, file: ExperimentFile, document: Document) -> Method:
    entry, key, stem = file.methods[label], ("methods", label), label.removesuffix("_forecast")
    named = {kind: stem if stem in BUILT_IN[kind] else None for kind in BUILT_IN}
    model = discomfort = controller = model_label = None
    forecast = stem != label
    if entry.controller is not None:
        default = named["controller"] or "mpc"
        controller = read_part("controller", entry.controller, document, (*key, "controller"), default)
        if controller["name"] in BUILT_IN["model"]:  # it learns its own predictor, which the identify stage keeps
            named["model"] = controller["name"]
    if entry.model_from is not None:
        lender = _lender(label, file, document)
        model, model_label, forecast = lender.model, entry.model_from, forecast or lender.forecast
    elif entry.model is not None or named["model"]:
        model, model_label = read_part("model", entry.model or {}, document, (*key, "model"), named["model"]), label
    if entry.discomfort is not None:
        discomfort = read_part("discomfort", entry.discomfort, document, (*key, "discomfort"), named["discomfort"])
    _check_pairing(label, model, controller, document)
    return Method(
        model=model,
        model_label=model_label,
        discomfort=discomfort,
        controller=controller,
        forecast=forecast if entry.forecast is None else entry.forecast,
        forecaster=entry.forecaster,
        told=entry.told,
        horizon=entry.horizon or file.horizon,
        terminal_weight=file.terminal_weight if entry.terminal_weight is None else entry.terminal_weight,
    )


def require_methods(labels: Any, file: ExperimentFile, document: Document, key: Key) -> None:
    for label in labels:
        if label not in file.methods:
            raise document.error(key, f"there is no method '{label}'. {suggest(label, file.methods)}")


def _lender(label: str, file: ExperimentFile, document: Document) -> Method:
    key, source = ("methods", label, "model_from"), str(file.methods[label].model_from)
    if file.methods[label].model is not None:
        raise document.error(key, "give either model or model_from.")
    require_methods([source], file, document, key)
    if file.methods[source].model_from is not None or (lender := read_method(source, file, document)).model is None:
        raise document.error(key, f"'{source}' fits no model of its own.")
    return lender


def _check_pairing(label: str, model: Part | None, controller: Part | None, document: Document) -> None:
    key, needed = ("methods", label), _needed_models(class_of(controller)) if controller else ()
    if model is None and (needed or controller is None):
        labels = [*BUILT_IN["controller"], *(name + end for name in BUILT_IN["model"] for end in ("", "_forecast"))]
        hint = "" if label in labels else f", and its label is not the name of one. {suggest(label, labels)}"
        raise document.error(key, f"needs a model, but names none{hint or '.'}")
    if model and controller and needed and not issubclass(class_of(model), needed):
        kinds = " or ".join(kind.__name__ for kind in needed)
        raise document.error(
            key, f"the controller {controller['name']} takes only a {kinds}, which {model['name']} is not."
        )
