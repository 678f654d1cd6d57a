"""Ctrl-C, which a terminal sends to a command and all its processes at once, ends them without a traceback."""

import os
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

INTERRUPTED = 130


def run_interruptibly(work: Callable[[], int]) -> int:
    """The exit status of `work`, which is all that this process does.

    Libraries print an interrupt, turn it into another error or swallow it, in any thread and even at exit. So nothing
    more is shown once there has been one.
    """
    interrupted = threading.Event()

    def interrupt(*_: Any) -> None:
        interrupted.set()
        os.dup2(os.open(os.devnull, os.O_WRONLY), 2)
        sys.unraisablehook = repeat
        raise KeyboardInterrupt

    def repeat(unraisable: Any) -> None:
        if unraisable.exc_type is KeyboardInterrupt:  # as in the compiler's callbacks
            threading.Timer(0.05, signal.raise_signal, [signal.SIGINT]).start()

    if signal.getsignal(signal.SIGINT) != signal.SIG_IGN:
        signal.signal(signal.SIGINT, interrupt)
    try:
        status = work()
    except BaseException:
        if not interrupted.is_set():
            raise
    return INTERRUPTED if interrupted.is_set() else status


@contextmanager
def starting_workers() -> Iterator[None]:
    """Processes that start within the block ignore Ctrl-C from their first instruction on. Their parent ends them."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    handler = signal.signal(signal.SIGINT, signal.SIG_IGN)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, handler)
