"""List the built-in experiments and parts, or the settings of one part."""

import argparse
import json
from collections.abc import Iterator
from typing import Any

from gpmpc.errors import InputError, suggest
from gpmpc.registry import BUILT_IN, headline, resolve


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("name", nargs="?", metavar="NAME", help="a plant, model, discomfort, controller or study")


def run(arguments: argparse.Namespace) -> int:
    from gpmpc.config.run import built_in_experiments

    if arguments.name is None:
        for kind, names in {"experiment": built_in_experiments(), **BUILT_IN}.items():
            print(f"{kind}: {', '.join(names)}")
        return 0
    kinds = [kind for kind in BUILT_IN if arguments.name in BUILT_IN[kind]]
    if not kinds:
        known = (name for names in BUILT_IN.values() for name in names)
        raise InputError(f"There is no part '{arguments.name}'. {suggest(arguments.name, known)}")
    for kind in kinds:
        part = resolve(kind, arguments.name)
        print(f"# {kind} {arguments.name}: {headline(part)}", *_lines(part.Settings), sep="\n")
    return 0


def _lines(settings: Any, indent: str = "") -> Iterator[str]:
    """The defaults as YAML, each with its meaning."""
    from pydantic_core import to_jsonable_python

    from gpmpc.config.checking import schemas_in

    settings.model_rebuild()
    for name, field in settings.model_fields.items():
        default = field.get_default(call_default_factory=True)
        value = "<required>" if field.is_required() else json.dumps(to_jsonable_python(default), ensure_ascii=False)
        yield f"{indent}{name}: {value}" + (f"  # {' '.join(field.description.split())}" if field.description else "")
        for inner in dict.fromkeys(schemas_in(field.annotation)):
            yield from _lines(inner, f"{indent}#   ")
