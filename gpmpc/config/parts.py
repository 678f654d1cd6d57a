"""A plant, model, discomfort, controller or study, as a job is told of it: built in, or in a user's file."""

import sys
import traceback
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from types import ModuleType
from typing import Any, TypedDict

from gpmpc.errors import InputError, suggest
from gpmpc.registry import resolve


class Part(TypedDict):
    kind: str
    name: str
    """A built-in name, `module:Class` or `/absolute/file.py:Class`."""
    settings: dict[str, Any]


def plugin_file(name: str) -> Path | None:
    file = name.rpartition(":")[0]
    return Path(file) if file.endswith(".py") else None


def class_of(part: Part) -> Any:
    file = plugin_file(part["name"])
    if file is None:
        return resolve(part["kind"], part["name"])
    # Under the name that `import` would give it, so that its pickles also load in the user's own programs.
    module = sys.modules[file.stem] = _import_file(file, file.read_bytes())
    classes = {name: value for name, value in vars(module).items() if isinstance(value, type)}
    name = part["name"].rpartition(":")[2]
    if name not in classes:
        raise InputError(f"{file} has no class '{name}'. {suggest(name, classes)}")
    return classes[name]


def build(part: Part, *arguments: Any) -> Any:
    return class_of(part)(settings_of(part), *arguments)


def settings_of(part: Part) -> Any:
    return class_of(part).Settings.model_validate(part["settings"])


def own_traceback(error: BaseException) -> str:
    """The traceback from where it leaves this package. All of it, if it never does."""
    report = traceback.TracebackException.from_exception(error)
    inside = [Path(frame.filename).is_relative_to(Path(__file__).parents[1]) for frame in report.stack]
    if not all(inside) or isinstance(error, SyntaxError):
        del report.stack[: [*inside, False].index(False)]
    return "".join(report.format())


def forget_plugins() -> None:
    _import_file.cache_clear()


_PLUGIN_FOLDERS: set[Path] = set()


@cache
def _import_file(file: Path, source: bytes) -> ModuleType:
    _PLUGIN_FOLDERS.add(file.parent)
    if "." in file.stem or _names_another_module(file.stem):
        raise InputError(f"Python cannot import {file} as '{file.stem}', since that means another module. Rename it.")
    if str(file.parent) not in sys.path:
        sys.path.append(str(file.parent))
    module = sys.modules[file.stem] = ModuleType(file.stem)
    module.__file__ = str(file)
    try:
        exec(compile(source, file, "exec"), vars(module))  # never from cached bytecode, which can miss a quick edit
    except Exception as error:
        raise InputError(f"{file} cannot be imported.\n{own_traceback(error).rstrip()}") from None
    return module


def _names_another_module(name: str) -> bool:
    if name in sys.modules:
        origin = getattr(sys.modules[name], "__file__", "built-in")
    else:
        origin = getattr(find_spec(name), "origin", None)
    return origin is not None and Path(origin).parent not in _PLUGIN_FOLDERS
