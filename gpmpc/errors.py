"""The error that users can mend themselves."""

import errno
import sys
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches

NO_SPACE = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
SIMULATOR_FAILED = "simulator_failed"
"""The `status` in the tables of a case that a `SimulatorError` ended."""


class InputError(ValueError):
    """A mistake in a command, config or file. The message names the place and the cause, and needs no traceback."""


class SimulatorError(RuntimeError):
    """An outside simulator crashed, hung or gave up. No method is charged with that."""


def suggest(name: str, known: Iterable[str], most: int = 1) -> str:
    """The end of a message about an unknown name: the `most` nearest known ones, or else all of them."""
    by_folded = {candidate.casefold(): candidate for candidate in known}
    nearest = get_close_matches(name.casefold(), by_folded, n=most)
    if nearest:
        return "Did you mean " + " or ".join(f"'{by_folded[each]}'" for each in nearest) + "?"
    return f"Known: {', '.join(by_folded.values()) or 'none'}."


def counted(number: int, noun: str = "row") -> str:
    return f"{number:,} {noun}{'s' * (int(number) != 1)}"


def require_known(names: Iterable[str], known: Collection[str], complaint: str) -> None:
    """Refuse the first name that is not known, as in "<complaint> 'x'. Did you mean 'y'?"."""
    for name in names:
        if name not in known:
            raise InputError(f"{complaint} '{name}'. {suggest(name, known)}")


@contextmanager
def naming(place: object) -> Iterator[None]:
    """Begin the message of any `InputError` with this file or setting, unless it does already."""
    try:
        yield
    except InputError as error:
        raise InputError(str(error) if str(error).startswith(str(place)) else f"{place}: {error}") from None


@contextmanager
def exit_on_mistake() -> Iterator[None]:
    """End the program with a short message on a user's mistake (status 2) or a full disk (status 1)."""
    try:
        yield
    except InputError as error:
        print(f"Error: {error}", file=sys.stderr)
        raise SystemExit(2) from None
    except OSError as error:
        if error.errno not in NO_SPACE:
            raise
        raise SystemExit(f"Cannot write: {error.strerror}. Free some space and run the same command again.") from None
