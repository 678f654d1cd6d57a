"""The one way into Numba.

Numba's disk cache misses an edit to a callee in another file. So the cache lives in a per-user folder named by a hash
of every source that imports this module, which also suits a package that is installed read-only.
"""

import hashlib
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryFile
from time import perf_counter
from typing import Any, TypeVar, cast

import numba
from filelock import FileLock
from numba.core.registry import cpu_target
from numba.extending import overload, register_jitable
from platformdirs import user_cache_path

from gpmpc.errors import InputError

Function = TypeVar("Function", bound=Callable[..., Any])

# Sums may be reordered so that they vectorise, but nothing may assume that a value is finite.
_OPTIONS: Any = {
    "fastmath": {"contract", "reassoc", "nsz"},
    "error_model": "numpy",
    "nogil": True,
    "_nrt": True,
    "no_cfunc_wrapper": True,
}
# A call copies every field of every array in a NamedTuple, which costs more than many kernels do.
_KERNEL_OPTIONS: Any = {**_OPTIONS, "_nrt": False, "forceinline": True}


def _cache_folder() -> Path:
    sources = (path.read_bytes() for path in sorted(Path(__file__).parent.rglob("*.py")))
    digest = hashlib.sha256(b"".join(source for source in sources if b"gpmpc.compiled" in source))
    folder = Path(os.environ.get("GPMPC_CACHE") or user_cache_path("gpmpc")) / digest.hexdigest()[:16]
    try:
        folder.mkdir(parents=True, exist_ok=True)
        TemporaryFile(dir=folder).close()
    except OSError as error:
        raise InputError(
            f"Cannot keep compiled code in {folder.parent} ({error.strerror}). Set GPMPC_CACHE to a writable folder."
        ) from None
    return folder


class _Stopwatch:
    seconds = 0.0

    @contextmanager
    def running(self) -> Iterator[None]:
        start = perf_counter() - self.seconds
        yield
        self.seconds = perf_counter() - start  # a build within a build counts once


_FOLDER = _cache_folder()
BUILDING = _Stopwatch()
"""The time that this process has spent on building, awaiting and loading machine code."""


def load_numba() -> None:
    """Do now what Numba leaves until the first call of compiled code."""
    cpu_target.target_context.refresh()


def compiled(function: Function) -> Function:
    """Compile a function that Python calls, and keep it on disk."""
    users_folder, numba.config.CACHE_DIR = numba.config.CACHE_DIR, str(_FOLDER)  # type: ignore[attr-defined]
    try:
        dispatcher: Any = numba.jit(cache=True, **_OPTIONS)(function)
    finally:
        numba.config.CACHE_DIR = users_folder  # type: ignore[attr-defined]
    build = dispatcher.compile

    def build_once(signature: Any) -> Any:
        if signature in dispatcher.overloads:
            return dispatcher.overloads[signature].entry_point
        # Parallel jobs wait for one build, and never race on Numba's index file.
        with BUILDING.running(), FileLock(_FOLDER / f"{function.__module__}.{function.__name__}.lock"):
            return build(signature)

    dispatcher.compile = build_once
    return cast(Function, dispatcher)


def subroutine(function: Function) -> Function:
    """Let compiled code call a function that creates or returns arrays. Called from Python, it runs uncompiled."""
    return cast(Function, register_jitable(**_OPTIONS)(function))


def kernel(function: Function) -> Function:
    """A subroutine that only reads and fills the arrays it is given, which spares all reference counting."""
    return cast(Function, register_jitable(**_KERNEL_OPTIONS)(function))


def implements(generic: Callable[..., Any], kind: type) -> Callable[[Function], Function]:
    """Make a kernel the body of `generic` wherever compiled code calls that with a NamedTuple of class `kind` first.

    Passing a compiled function as an argument would do the same, but defeats the disk cache.
    """

    def register(function: Function) -> Function:
        @overload(generic, strict=False, jit_options=_KERNEL_OPTIONS)
        def resolve(arrays: Any, *others: Any) -> Function | None:
            return function if getattr(arrays, "instance_class", None) is kind else None

        return function

    return register
