"""All that the package needs of Numba beyond its documented interface. It is why its version has an upper bound."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any, cast

import numba
from numba.core import cgutils, types
from numba.core.caching import FunctionCache
from numba.core.registry import cpu_target
from numba.extending import intrinsic

COUNTING = {"_nrt": True, "no_cfunc_wrapper": True}
"""Options for code that counts references to arrays, even if its caller does not."""
UNCOUNTED = {"_nrt": False}
BLOCK = 512
"""Numbers in a `stack_block`."""


def load_numba() -> None:
    """Do now what Numba leaves until the first call of compiled code."""
    cpu_target.target_context.refresh()


def keep_on_disk(
    dispatcher: Any, folder: Path, keys: Callable[[Any], list[str]], building: Callable[[], AbstractContextManager[Any]]
) -> None:
    """Cache a function in `folder`, under more `keys` for each signature. It builds and loads within `building`."""
    users_folder, numba.config.CACHE_DIR = numba.config.CACHE_DIR, str(folder)  # type: ignore[attr-defined]
    try:
        dispatcher._cache = _Cache(dispatcher.py_func)
    finally:
        numba.config.CACHE_DIR = users_folder  # type: ignore[attr-defined]
    dispatcher._cache.further_keys, build = keys, dispatcher.compile

    def build_once(signature: Any) -> Any:
        if signature in dispatcher.overloads:
            return dispatcher.overloads[signature].entry_point
        with building():
            return build(signature)

    dispatcher.compile = build_once


class _Cache(FunctionCache):
    further_keys: Callable[[Any], list[str]]

    def load_overload(self, signature: Any, context: Any) -> Any:
        try:
            return super().load_overload(signature, context)
        except Exception:  # a damaged file fails in many ways, and is only built again
            for path in Path(self.cache_path).glob(f"{self._impl.filename_base}.*"):
                path.unlink()
            return None

    def _index_key(self, signature: Any, codegen: Any) -> Any:
        return (*super()._index_key(signature, codegen), *self.further_keys(signature))


@intrinsic
def borrowed(context: Any, owned: Any) -> Any:
    """The same tuple with arrays that own nothing, so that no view of them has to count references."""

    def disown(context: Any, builder: Any, kind: Any, value: Any) -> Any:
        if isinstance(kind, types.BaseTuple):
            parts = zip(cast(Any, kind), cgutils.unpack_tuple(builder, value), strict=True)
            return context.make_tuple(builder, kind, [disown(context, builder, *part) for part in parts])
        if isinstance(kind, types.Array):
            array = context.make_array(kind)(context, builder, value)
            array.meminfo = cgutils.get_null_value(array.meminfo.type)
            return array._getvalue()
        return value

    return owned(owned), lambda context, builder, _, given: disown(context, builder, owned, given[0])


@intrinsic
def stack_block(context: Any) -> Any:
    """An array on the stack: a kernel may not allocate, and threads must not share their work space."""
    kind = numba.float64[::1]

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        array = context.make_array(kind)(context, builder)
        data = cgutils.alloca_once(builder, context.get_data_type(kind.dtype), size=BLOCK)
        data.align = 64  # no vector then straddles two cache lines
        size, stride = (context.get_constant(numba.intp, value) for value in (BLOCK, 8))
        context.populate_array(array, data=data, shape=[size], strides=[stride], itemsize=stride, meminfo=None)
        return array._getvalue()

    return kind(), generate
