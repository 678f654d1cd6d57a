"""Digests of the code and the users' files that a job's result depends on."""

import ast
import hashlib
import importlib
import site
import sys
import sysconfig
from collections.abc import Iterable, Iterator
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path

from gpmpc.config.checking import leaves
from gpmpc.config.parts import Part, class_of, forget_plugins, plugin_file, settings_of
from gpmpc.files import file_digest
from gpmpc.registry import BUILT_IN

PACKAGE = Path(__file__).resolve().parents[1]
_LIBRARIES = (sysconfig.get_path("stdlib"), site.getusersitepackages(), *site.getsitepackages())
_USERS_CODE: dict[Path, str] = {}
"""The digests of the plug-ins' sources that this process has planned with, and so may have imported."""


class Sources:
    """Reads each file once, so one of these serves one plan."""

    def __init__(self) -> None:
        self._registry = PACKAGE / "registry.py"
        self._digests: dict[Path, str] = {}
        self._imports: dict[Path, set[Path]] = {}

    def of_stage(self, stage: str) -> str:
        files = self._closure([PACKAGE / "stages" / f"{stage}.py"])
        if stage == "report":
            beside = (path for name in ("report", "papers") for path in (PACKAGE / name).rglob("[!.]*"))
            files |= {path for path in beside if path.suffix not in ("", ".py", ".pyc")}
        return self._digest(files)

    def of_part(self, part: Part) -> str:
        found = class_of(part)
        modules = [base.__module__ for base in found.__mro__]
        driver = str(getattr(found, "driver", "")).partition(":")[0]  # only the simulator's own process imports it
        named = named_files(part)
        scripts = [path for path in named if path.suffix == ".py"]
        files = self._closure([*_files_of([*modules, driver]), *_loaded_files(part, modules), *scripts])
        _USERS_CODE.update({path: self._of_file(path) for path in files if not path.is_relative_to(PACKAGE)})
        if part["kind"] == "plant" and self._registry in files:  # a surrogate plant looks its model up by name
            targets = [target.partition(":")[0] for target in BUILT_IN["model"].values()]
            files |= self._closure(_files_of(targets))
        return f"{found.__qualname__} {self._digest(files | named)}"

    def _digest(self, files: set[Path]) -> str:
        # The registry only points at classes, and each part's digest says which. So a new entry reruns nothing.
        named = sorted(f"{path.name} {self._of_file(path)}" for path in files - {self._registry})
        return hashlib.sha256(ascii(named).encode()).hexdigest()[:16]

    def _of_file(self, path: Path) -> str:
        if path not in self._digests:
            self._digests[path] = file_digest(path)
        return self._digests[path]

    def _closure(self, start: Iterable[Path]) -> set[Path]:
        """These files and all that they import from the package or, for a plug-in, from the user's own code."""
        found, waiting = set(), list(start)
        while waiting:
            if (path := waiting.pop()) not in found:
                found.add(path)
                if path not in self._imports:
                    self._imports[path] = set(_imported_files(path))
                waiting += self._imports[path]
        return found


def named_files(part: Part) -> set[Path]:
    """The files that its settings name or imply, and those in the folders that they name."""
    paths = [value for _, value in leaves(part["settings"]) if isinstance(value, Path)]
    if part["kind"] == "plant":
        paths += class_of(part).implied_files(settings_of(part))
    return {file for path in paths for file in _within(path) if file.is_file()}


def _within(path: Path) -> Iterable[Path]:
    if (path / "modelDescription.xml").exists():  # an unpacked FMU; any other folder's subfolders may hold results
        return (file for file in path.rglob("*") if file.parent.name != "__pycache__")
    return path.iterdir() if path.is_dir() else [path]


def forget_edited_modules() -> None:
    """Have plug-ins imported anew if any has been edited, or old code's results would get the new code's stamp."""
    if any(not path.exists() or file_digest(path) != digest for path, digest in _USERS_CODE.items()):
        for name, module in list(sys.modules.items()):
            if name != "__main__" and _file_of(module) in _USERS_CODE:
                del sys.modules[name]
        _USERS_CODE.clear()
        forget_plugins()
        importlib.invalidate_caches()


def _file_of(module: object) -> Path | None:
    file = getattr(module, "__dict__", {}).get("__file__")
    return Path(file) if isinstance(file, str) else None


def _loaded_files(part: Part, modules: list[str]) -> list[Path]:
    """A plug-in's files: that of the module that is named, wherever it is installed, and those of its classes."""
    script = plugin_file(part["name"])
    named = script.stem if script else part["name"].rpartition(":")[0]
    files = {name: _file_of(sys.modules.get(name)) for name in (named, *modules) if not _is_ours(name)}
    return [file for name, file in files.items() if file and (name in (named, modules[0]) or not _is_library(file))]


def _imported_files(path: Path) -> Iterator[Path]:
    try:
        statements = list(_statements(ast.parse(path.read_bytes())))
    except (SyntaxError, ValueError):  # an extension module, or a file that nothing can import
        return
    for node in statements:
        if isinstance(node, ast.Import):
            yield from _files_of([alias.name for alias in node.names], path)
        elif isinstance(node, ast.ImportFrom):
            module = node.module or ""
            for alias in node.names:
                names = [f"{module}.{alias.name}", module]
                if node.level:
                    yield from (file for name in names for file in _files_at(path.parents[node.level - 1], name))
                else:
                    yield from _files_of(names[:1], path) or _files_of(names[1:], path)


def _statements(node: ast.AST) -> Iterator[ast.AST]:
    """All statements, also within functions. Skipping expressions makes this many times quicker than `ast.walk`."""
    for block in ("body", "orelse", "finalbody", "handlers", "cases"):
        for child in getattr(node, block, ()):
            yield child
            yield from _statements(child)


def _files_of(modules: list[str], importer: Path | None = None) -> list[Path]:
    """The source files of those modules that belong to the package or, if a plug-in imports them, to its user."""
    files = []
    for module in modules:
        if _is_ours(module):
            files += _files_at(PACKAGE.parent, module)
        elif importer and not importer.is_relative_to(PACKAGE):
            files += [file for root in _roots(module.partition(".")[0], importer) for file in _files_at(root, module)]
    return files


def _roots(name: str, importer: Path) -> Iterator[Path]:
    """Where a top-level module may lie: around or beside its importer, or on the path and not among the libraries."""
    yield from (folder.parent for folder in importer.parents if folder.name == name)
    folders = [importer.parent]
    with suppress(ValueError):
        if spec := find_spec(name):
            places = spec.submodule_search_locations or [str(spec.origin)] * spec.has_location
            folders += [Path(place).parent for place in places]
    yield from (folder for folder in folders if not _is_library(folder))


def _files_at(root: Path, module: str) -> list[Path]:
    place = root.joinpath(*module.split("."))
    return [file for file in (Path(f"{place}.py"), place / "__init__.py") if file.is_file()]


def _is_ours(module: str) -> bool:
    return module.partition(".")[0] == PACKAGE.name


def _is_library(path: Path) -> bool:
    return any(path.is_relative_to(folder) for folder in _LIBRARIES)
