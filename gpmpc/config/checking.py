"""Checking part of a document against its settings, with messages that name the file and the key."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any, TypeVar, get_args

from pydantic import BaseModel, ValidationError

from gpmpc.config.document import Document, Key
from gpmpc.errors import suggest

Checked = TypeVar("Checked", bound=BaseModel)


def check(schema: type[Checked], values: Any, document: Document, key: Key = ()) -> Checked:
    """`values`, which stand under `key`, as settings whose paths are absolute and exist."""
    try:
        settings = schema.model_validate(values)
    except ValidationError as error:
        # A misspelt key also shows as a missing one, and each member of a union complains: take the most telling.
        worst = max(error.errors(), key=lambda found: (found["type"] == "extra_forbidden", len(found["loc"])))
        place = _within(values, worst["loc"])
        if worst["type"] == "extra_forbidden":
            problem = f"unknown key. {suggest(str(place[-1]), _known_keys(schema, place[:-1]))}"
        elif worst["type"] == "missing":
            problem = f"'{worst['loc'][-1]}' is missing."
        else:
            problem = worst["msg"].removeprefix("Value error, ").replace("Input should", "should").rstrip(".")
            problem += "." if isinstance(worst["input"], dict) else f" (got {worst['input']!r:.60})."
        raise document.error((*key, *place), problem) from None
    given = dict(leaves(values))
    paths = {}
    for place, value in leaves(settings):
        if isinstance(given.get(place), bool) and not isinstance(value, bool):
            raise document.error((*key, *place), "should be a number, not true or false.")
        if isinstance(value, Path):
            paths[place] = document.locate((*key, *place), value)
            if not paths[place].exists():
                raise document.error((*key, *place), f"there is no file {paths[place]}.")
    return _with_paths(settings, paths) if paths else settings


def leaves(value: Any, key: Key = ()) -> Iterator[tuple[Key, Any]]:
    """Each plain value within nested settings, mappings and sequences, and its place."""
    if isinstance(value, BaseModel | dict | list | tuple):
        for name, child in enumerate(value) if isinstance(value, list | tuple) else dict(value).items():
            yield from leaves(child, (*key, name))
    else:
        yield key, value


def _with_paths(value: Any, paths: dict[Key, Path], key: Key = ()) -> Any:
    if not any(place[: len(key)] == key for place in paths):
        return value
    if isinstance(value, list | tuple):
        return type(value)(_with_paths(child, paths, (*key, index)) for index, child in enumerate(value))
    if isinstance(value, BaseModel | dict):
        children = {name: _with_paths(child, paths, (*key, name)) for name, child in dict(value).items()}
        changed = {name: child for name, child in children.items() if child is not dict(value)[name]}
        return children if isinstance(value, dict) else value.model_copy(update=changed)
    return paths[key]


def _within(values: Any, location: Key) -> Key:
    """The steps of pydantic's location that the user wrote, without the names of a union's members."""
    place = []
    for step in location:
        if step in (values if isinstance(values, dict) else range(len(values)) if isinstance(values, list) else ()):
            place.append(step)
            values = values[step]
    return tuple(place)


def _known_keys(schema: type[BaseModel], place: Key) -> list[str]:
    schemas = [schema]
    for step in place:
        fields = [schema.model_fields[str(step)] for schema in schemas if step in schema.model_fields]
        schemas = [inner for field in fields for inner in schemas_in(field.annotation)] or schemas
    return [name for schema in schemas for name in schema.model_fields]


def schemas_in(annotation: Any) -> list[type[BaseModel]]:
    if arguments := get_args(annotation):
        return [schema for argument in arguments for schema in schemas_in(argument)]
    return [annotation] if isinstance(annotation, type) and issubclass(annotation, BaseModel) else []
