"""Digests of the code and the users' files that a job's result depends on."""

import ast
import hashlib
from collections.abc import Iterable, Iterator
from pathlib import Path

from gpmpc.config.checking import leaves
from gpmpc.config.parts import Part, class_of, plugin_file
from gpmpc.registry import BUILT_IN

PACKAGE = Path(__file__).resolve().parents[1]


class Sources:
    """Reads each file once, so one of these serves one plan."""

    def __init__(self) -> None:
        self._registry = PACKAGE / "registry.py"
        self._digests: dict[Path, str] = {}
        self._imports: dict[Path, set[Path]] = {}

    def of_stage(self, stage: str) -> str:
        files = self._closure([PACKAGE / "stages" / f"{stage}.py"])
        if stage == "report":
            files |= {path for path in (PACKAGE / "report").rglob("[!.]*") if path.suffix not in ("", ".py", ".pyc")}
        return self._digest(files)

    def of_part(self, part: Part) -> str:
        found, plugin = class_of(part), plugin_file(part["name"])
        modules = [base.__module__ for base in found.__mro__]
        files = self._closure([*_files_of(modules), *filter(None, [plugin])])
        if part["kind"] == "plant" and self._registry in files:  # a stand-in looks its model up by name
            targets = [target.partition(":")[0] for target in BUILT_IN["model"].values()]
            files |= self._closure(_files_of(targets))
        for path in (value for _, value in leaves(part["settings"]) if isinstance(value, Path)):
            files |= {file for file in path.iterdir() if file.is_file()} if path.is_dir() else {path}
        return f"{found.__qualname__} {self._digest(files)}"

    def _digest(self, files: set[Path]) -> str:
        # The registry only points at classes, and each part's digest says which. So a new entry reruns nothing.
        for path in files - self._digests.keys():
            with path.open("rb") as file:
                self._digests[path] = hashlib.file_digest(file, "sha256").hexdigest()
        named = sorted(f"{path.name} {self._digests[path]}" for path in files - {self._registry})
        return hashlib.sha256(ascii(named).encode()).hexdigest()[:16]

    def _closure(self, start: Iterable[Path]) -> set[Path]:
        """These files and all that they import from the package or, for a plug-in, from beside it."""
        found, waiting = set(), list(start)
        while waiting:
            if (path := waiting.pop()) not in found:
                found.add(path)
                if path not in self._imports:
                    self._imports[path] = set(_imported_files(path))
                waiting += self._imports[path]
        return found


def _imported_files(path: Path) -> Iterator[Path]:
    beside = None if path.is_relative_to(PACKAGE) else path.parent
    for node in _statements(ast.parse(path.read_bytes())):
        if isinstance(node, ast.Import):
            yield from _files_of([alias.name for alias in node.names], beside)
        elif isinstance(node, ast.ImportFrom):
            within = path.parents[node.level - 1] if node.level else beside
            for alias in node.names:
                module = node.module or ""
                yield from _files_of([f"{module}.{alias.name}"], within) or _files_of([module], within)


def _statements(node: ast.AST) -> Iterator[ast.AST]:
    """All statements, also within functions. Skipping expressions makes this many times quicker than `ast.walk`."""
    for block in ("body", "orelse", "finalbody", "handlers", "cases"):
        for child in getattr(node, block, ()):
            yield child
            yield from _statements(child)


def _files_of(modules: list[str], folder: Path | None = None) -> list[Path]:
    """The source files of those modules that belong to the package or lie in `folder`."""
    places = []
    for first, *rest in (module.split(".") for module in modules):
        if first == PACKAGE.name:
            places.append(PACKAGE.joinpath(*rest))
        elif folder:
            places.append(folder.joinpath(first, *rest))
    return [file for place in places for file in (Path(f"{place}.py"), place / "__init__.py") if file.is_file()]
