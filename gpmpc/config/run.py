"""The config of a run: which experiments, and how much of them."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any

from pydantic import BeforeValidator, Field

from gpmpc.config.checking import check
from gpmpc.config.document import Document, Key, read_document
from gpmpc.errors import suggest
from gpmpc.settings import Settings

_PACKAGE = Path(__file__).resolve().parents[1]
HOME = _PACKAGE / "bundled" if (_PACKAGE / "bundled").is_dir() else _PACKAGE.parent
"""The folder of the Snakefile and the configs: inside a wheel, or else the checkout."""
EXPERIMENTS = HOME / "configs" / "experiments"


def _split(names: Any) -> Any:
    return [name.strip() for name in names.split(",") if name.strip()] if isinstance(names, str) else names


Listed = Annotated[tuple[str, ...], BeforeValidator(_split), Field(min_length=1)]


class RunConfig(Settings):
    experiments: Listed
    """Built-in names, or paths of YAML files."""
    methods: Listed | None = None
    """Run only the methods with these labels, and each experiment's `reference`."""
    seeds: int | None = Field(None, ge=1, le=10_000)
    """Number of seeds, in place of each experiment's own."""
    output: str = Field(".", pattern=r"^(\.|\w[\w .-]*(/\w[\w .-]*)*)$")
    """The folder that gets `data/` and `reports/`, within the working folder."""


def read_run(files: Sequence[Path] = (), overrides: dict[str, Any] | None = None) -> RunConfig:
    """The default config, then `files`, then the command line. Its experiments come back as absolute paths."""
    document = read_document(HOME / "configs" / "config.yaml")
    for later in (*map(read_document, files), Document.of(overrides or {}, None)):
        document = document.merged(later)
    run, key = check(RunConfig, document.values, document), ("experiments",)
    paths = list(dict.fromkeys(find_experiment(name, document, key) for name in run.experiments))
    names = [path.stem.casefold() for path in paths]
    if twice := [name for name in names if names.count(name) > 1]:
        raise document.error(key, f"two experiments are called '{twice[0]}'. Rename one of the files.")
    return run.model_copy(update={"experiments": tuple(map(str, paths))})


def built_in_experiments() -> list[str]:
    return sorted(path.stem for path in EXPERIMENTS.glob("*.yaml"))


def find_experiment(name: str, document: Document, key: Key) -> Path:
    if name in built_in_experiments():
        return EXPERIMENTS / f"{name}.yaml"
    if (path := document.locate(key, name)).is_file():
        return path
    if path.suffix:
        raise document.error(key, f"there is no file {path}.")
    raise document.error(key, f"there is no experiment '{name}'. {suggest(name, built_in_experiments())}")
