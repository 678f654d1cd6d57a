"""The simulator's side of a run. It imports nothing heavy, so that a run starts in a few milliseconds.

`python -m gpmpc.plants.outside.child SOCKET` is the warden: it makes a temporary folder, forks the simulator, and
removes both once its standard input speaks or closes. So it cleans up even after a job that was killed outright.
"""

import os
import pickle
import select
import shutil
import signal
import socket
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from importlib import import_module
from pathlib import Path
from typing import Any, NoReturn

from gpmpc.errors import InputError, SimulatorError

AT_ONCE, GENTLY = b"!", b"."
_GRACE_SECONDS = 2.0
_OUTPUT = "simulator-output.txt"
_LAST_BYTES, _LAST_LINES = 4000, 12


class Link:
    """What a driver talks through. No method raises, so all may be called inside a simulator's callback."""

    def __init__(self, connection: socket.socket) -> None:
        self._connection, self._reader = connection, connection.makefile("rb")
        self.at_end = ExitStack()
        """What to undo when the run ends."""

    def exchange(self, answer: Any) -> Any:
        """Answer the last request, and wait for the next. If the run ends instead, so does this process."""
        self._send(answer)
        return self.receive()

    def receive(self) -> Any:
        try:
            return pickle.load(self._reader)
        except (EOFError, OSError):
            self.end()

    @contextmanager
    def guarded(self) -> Iterator[None]:
        """End the run with any error of the block. An `InputError` is the user's; all else is the simulator's."""
        try:
            yield
        except (InputError, SimulatorError) as error:
            self._fail(error)
        except SystemExit as error:
            self._fail(SimulatorError(f"exited with status {error.code or 0}"))
        except BaseException as error:
            import traceback  # a run that goes well is spared its milliseconds

            traceback.print_exc(limit=-1)
            self._fail(SimulatorError(f"raised {type(error).__name__}: {error}"))

    def end(self) -> NoReturn:
        try:
            self.at_end.close()
        finally:
            os._exit(0)

    def _fail(self, error: Exception) -> NoReturn:
        self._send(error)
        self.end()

    def _send(self, message: Any) -> None:
        try:
            self._connection.sendall(pickle.dumps(message))
        except OSError:
            self.end()


def _simulate(connection: socket.socket, folder: str) -> NoReturn:
    os.setpgid(0, 0)
    os.chdir(folder)
    os.environ["TMPDIR"] = tempfile.tempdir = folder
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    output = os.open(_OUTPUT, os.O_WRONLY | os.O_CREAT | os.O_APPEND)
    os.dup2(output, 1)
    os.dup2(output, 2)
    link = Link(connection)
    with link.guarded():
        sys.path[:], driver, arguments = link.receive()
        module, _, function = driver.partition(":")
        getattr(import_module(module), function)(link, **arguments)
        raise SimulatorError("ended before the run did")


def _watch(connection: socket.socket) -> None:
    """Ends by printing the simulator's exit status, and then the last lines that it wrote."""
    endings = {signal.SIGTERM, signal.SIGHUP, signal.SIGINT}
    signal.pthread_sigmask(signal.SIG_BLOCK, endings)  # they end the job too, and so our input
    folder = tempfile.mkdtemp(prefix="gpmpc-simulator-")
    try:
        gone, alive = os.pipe()
        if not (simulator := os.fork()):
            signal.pthread_sigmask(signal.SIG_UNBLOCK, endings)
            _simulate(connection, folder)
        connection.close()
        os.close(alive)
        if os.read(0, 1) == GENTLY:
            select.select([gone], [], [], _GRACE_SECONDS)
        for kill in (os.kill, os.killpg):  # it may not have its group yet
            with suppress(ProcessLookupError, PermissionError):
                kill(simulator, signal.SIGKILL)
        status = os.waitstatus_to_exitcode(os.waitpid(simulator, 0)[1])
        words = _last_lines(Path(folder, _OUTPUT))
    finally:
        shutil.rmtree(folder, ignore_errors=True)
    with suppress(BrokenPipeError):
        os.write(1, b"%d\n%b" % (status, words))


def _last_lines(path: Path) -> bytes:
    with suppress(OSError), path.open("rb") as file:
        file.seek(max(path.stat().st_size - _LAST_BYTES, 0))
        return b"\n".join(file.read().strip().splitlines()[-_LAST_LINES:])
    return b""


if __name__ == "__main__":
    os.set_inheritable(int(sys.argv[1]), False)
    _watch(socket.socket(fileno=int(sys.argv[1])))
