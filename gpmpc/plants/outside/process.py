"""A simulator in a process and a folder of its own, so that it can crash or hang without harm."""

import os
import pickle
import signal
import socket
import subprocess
import sys
from contextlib import suppress
from pathlib import Path
from typing import Any, NoReturn

from gpmpc.errors import InputError, SimulatorError
from gpmpc.plants.outside.child import AT_ONCE, GENTLY, Link

_ROOT = str(Path(__file__).resolve().parents[3])
_START_SECONDS = 30.0  # imports on a busy machine, which a short time limit is not meant for


class Process:
    """Runs a driver, `module:function`, which is called as `function(link, **arguments)` in an empty folder.

    The driver answers through `Link.exchange`: first `start`, then each `ask`. Keep messages to plain Python values.
    """

    def __init__(self, name: str, time_limit: float) -> None:
        self._name, self._time_limit = name, time_limit
        self._warden: subprocess.Popen[bytes] | None = None

    @property
    def running(self) -> bool:
        return self._warden is not None

    def start(self, driver: str, **arguments: Any) -> Any:
        if not hasattr(os, "fork"):
            raise InputError("Outside simulators run on Linux and macOS. On Windows, use WSL.")
        self._connection, theirs = socket.socketpair()
        self._reader = self._connection.makefile("rb")
        # Installed libraries come first on the child's path anyway, and must not come before the standard ones.
        paths = [os.environ.get("PYTHONPATH"), None if "site-packages" in _ROOT else _ROOT]
        with theirs:
            self._warden = subprocess.Popen(
                [sys.executable, "-P", "-u", "-m", Link.__module__, str(theirs.fileno())],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                pass_fds=[theirs.fileno()],
                env=os.environ | {"PYTHONPATH": os.pathsep.join(filter(None, paths))},
                start_new_session=True,  # Ctrl-C is for the job, whose end the warden sees to
            )
        self._connection.settimeout(self._time_limit + _START_SECONDS)
        answer = self.ask(([os.path.abspath(path) for path in sys.path], driver, arguments))
        self._connection.settimeout(self._time_limit)
        return answer

    def ask(self, request: Any) -> Any:
        """The driver's answer, or else a `SimulatorError` with the simulator's own last words."""
        try:
            self._connection.sendall(pickle.dumps(request))
            answer = pickle.load(self._reader)
        except TimeoutError:
            self.fail(f"gave no answer within its time_limit of {self._time_limit:g} s")
        except (EOFError, OSError, pickle.UnpicklingError):
            self.fail()
        except BaseException:
            self._end(AT_ONCE)
            raise
        if isinstance(answer, InputError):
            self.close()
            raise answer
        if isinstance(answer, SimulatorError):
            self.fail(str(answer), GENTLY)
        return answer

    def fail(self, cause: str = "", how: bytes = AT_ONCE) -> NoReturn:
        status, words = self._end(how)
        if not cause:
            cause = f"crashed ({signal.strsignal(-status)})" if status < 0 else f"exited with status {status}"
        last_words = f" Its last words:\n{words}" if words else ""
        raise SimulatorError(f"{self._name} {cause.rstrip('.')}.{last_words}") from None

    def close(self) -> None:
        """Once this returns, its processes and its folder are gone."""
        self._end(GENTLY)

    def _end(self, how: bytes) -> tuple[int, str]:
        warden, self._warden = self._warden, None
        if warden is None:
            return 0, ""
        with suppress(OSError):
            self._connection.shutdown(socket.SHUT_RDWR)
        self._reader.close()
        self._connection.close()
        status, _, words = warden.communicate(how)[0].decode(errors="replace").partition("\n")
        return int(status or warden.returncode), words
