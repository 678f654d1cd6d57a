"""A YAML file as plain values that remember which file they came from."""

import re
from collections.abc import Hashable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

from gpmpc.errors import InputError

Key = tuple[str | int, ...]

_SCALARS = {
    "null": r"~|null|Null|NULL|",
    "bool": r"true|True|TRUE|false|False|FALSE",
    "int": r"[-+]?[0-9]+",
    "float": r"[-+]?((\.[0-9]+|[0-9]+\.?[0-9]*)([eE][-+]?[0-9]+)?|\.inf)",
    "merge": r"<<",
}


class _Loader(yaml.SafeLoader):
    """Scalars as in YAML 1.2, where `1e-6` is a number and `18:00` and `off` are text. A repeated key is an error."""

    yaml_implicit_resolvers = {  # noqa: RUF012
        None: [(f"tag:yaml.org,2002:{tag}", re.compile(rf"({pattern})\Z")) for tag, pattern in _SCALARS.items()]
    }

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Hashable, Any]:
        seen = set()
        for key, _ in node.value:
            if str(key.value) in seen:
                raise yaml.MarkedYAMLError(problem=f"'{key.value}' is given twice", problem_mark=key.start_mark)
            seen.add(str(key.value))
        return super().construct_mapping(node, deep)


_Loader.add_constructor("tag:yaml.org,2002:int", lambda _, node: int(node.value))  # 010 is ten, not octal


@dataclass(frozen=True)
class Document:
    values: dict[str, Any]
    origins: dict[Key, Path | None]
    """The file in which each key was last set, or None for the command line. The empty key is the file itself."""

    @classmethod
    def of(cls, values: dict[str, Any], origin: Path | None) -> "Document":
        return cls(values, dict.fromkeys(_keys(values), origin))

    def origin(self, key: Key) -> Path | None:
        return next(self.origins[key[:n]] for n in range(len(key), -1, -1) if key[:n] in self.origins)

    def locate(self, key: Key, path: str | Path) -> Path:
        """A path given under `key`, made absolute from the file that gave it."""
        origin = self.origin(key)
        return ((origin.parent if origin else Path()) / Path(path).expanduser()).resolve()

    def error(self, key: Key, problem: str) -> InputError:
        place = [str(self.origin(key) or "The command line"), ".".join(map(str, key))]
        return InputError(": ".join([*filter(None, place), problem]))

    def place(self, key: Key) -> str:
        """The file and line in which `key`, or the nearest key around it, was last set."""
        if (origin := self.origin(key)) is None:
            return "The command line"
        node, line = yaml.compose(origin.read_bytes(), _Loader), 0
        for step in key:
            for name, value in node.value if isinstance(node, yaml.MappingNode) else ():
                if name.value == str(step):
                    node, line = value, name.start_mark.line + 1
        return f"{origin}, line {line}" if line else str(origin)

    def merged(self, later: "Document") -> "Document":
        return Document(_merge(self.values, later.values), self.origins | later.origins)


def read_document(path: Path) -> Document:
    try:
        values = yaml.load(path.read_bytes(), _Loader)
        if not isinstance(values, dict):
            raise InputError(f"{path}: must hold lines of the form 'key: value'.")
        return Document.of(values, path)
    except OSError as error:
        raise InputError(f"{path}: cannot be read ({error.strerror}).") from None
    except yaml.MarkedYAMLError as error:
        mark: Any = error.problem_mark
        # Quoting the line shows a tab or a no-break space for what it is.
        line = mark.buffer.splitlines()[mark.line].rstrip("\0")
        raise InputError(f"{path}, line {mark.line + 1}: not valid YAML: {error.problem}, in {line!r:.100}.") from None
    except yaml.YAMLError:
        raise InputError(f"{path}: not text in UTF-8. Save it with that encoding.") from None
    except RecursionError:
        raise InputError(f"{path}: a value contains itself.") from None


def _keys(value: Any, key: Key = ()) -> list[Key]:
    children = value.items() if isinstance(value, dict) else ()
    return [key, *(found for name, child in children for found in _keys(child, (*key, name)))]


def _merge(earlier: Any, later: Any) -> Any:
    """Mappings merge key by key, unless they name different parts, whose settings have nothing in common."""
    if not (isinstance(earlier, dict) and isinstance(later, dict)):
        return later
    if "name" in earlier and later.get("name", earlier["name"]) != earlier["name"]:
        return later
    return earlier | {key: _merge(earlier.get(key), value) for key, value in later.items()}
