"""A process that imports the libraries once, and forks for each job of a local run.

Imports take one to two seconds, which is longer than most jobs work. The process that a rule starts only hands over its
spec and its log, and then stands in for the fork: each ends when the other does. Forking is safe on Linux alone.
"""

import atexit
import gc
import json
import os
import signal
import socket
import struct
import sys
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from gpmpc.stages.interrupts import starting_workers

_ADDRESS = "GPMPC_WARM"
_OWN_WORK = b"own work"
_WARDEN = "gpmpc.plants.outside.child"  # ends with its job, once it has removed its simulator and that one's folder


def start() -> None:
    """Serve the jobs that this process starts from now on, for as long as it lives."""
    import subprocess

    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind("")  # a name without a file, so that nothing is left behind
        listener.listen()
        command = [sys.executable, "-P", "-m", "gpmpc.stages", "--serve", str(listener.fileno())]
        with starting_workers():  # Ctrl-C reaches the forks through their stand-ins
            server = subprocess.Popen(command, stdin=subprocess.PIPE, pass_fds=[listener.fileno()])
        os.environ[_ADDRESS] = listener.getsockname()[1:].decode()
    atexit.register(server.communicate)


def takes(spec: str) -> bool:
    """A user's code gets an ordinary process: a fork skips exit handlers, and lacks the job's own environment."""
    with open(spec, "rb") as file:
        return _ADDRESS in os.environ and not json.load(file)["plugins"]


def end_with_the_run() -> None:
    """Have this ordinary process killed, with all that it has started, if the run ends before it does."""
    if _ADDRESS in os.environ:
        connection = socket.socket(socket.AF_UNIX)
        connection.connect(f"\0{os.environ.pop(_ADDRESS)}")
        connection.send(_OWN_WORK)
        connection.detach()  # open for as long as this process lives


def hand_over(spec: str) -> int:
    """Have a fork carry out `spec`, and give its exit status."""
    with socket.socket(socket.AF_UNIX) as connection:
        connection.connect(f"\0{os.environ[_ADDRESS]}")
        request = json.dumps([os.getcwd(), spec, os.environ.get("GPMPC_THREADS", "1")])
        socket.send_fds(connection, [request.encode()], [sys.stdout.fileno(), sys.stderr.fileno()])
        status = int(connection.recv(8) or -signal.SIGKILL)
    if status < 0:
        hint = " That usually means too little memory." if status == -signal.SIGKILL else ""
        sys.exit(f"The job was ended by {signal.Signals(-status).name}.{hint}")
    return status


def serve(descriptor: int, preparations: list[Callable[[], Any]], carry_out: Callable[[str], None]) -> None:
    """Make the `preparations` while no job waits. The end of the run closes the standard input, which ends all jobs."""
    from multiprocessing import get_context
    from multiprocessing.connection import wait

    listener, jobs = socket.socket(fileno=descriptor), dict[socket.socket, Any]()
    ordinary: set[socket.socket] = set()
    while True:
        watched: list[Any] = [sys.stdin, listener, *ordinary, *jobs, *(job.sentinel for job in jobs.values())]
        ready: list[Any] = wait(watched, 0 if preparations else None)
        for connection, job in list(jobs.items()):
            if connection in ready or sys.stdin in ready:
                job.kill()
            elif job.sentinel not in ready:
                continue
            job.join()
            with connection, suppress(ConnectionError):
                connection.send(str(jobs.pop(connection).exitcode).encode())
        ordinary -= set(ready)  # which have ended
        if sys.stdin in ready and listener not in ready:
            for connection in ordinary:
                _kill_family(_peer_of(connection)[0])
            os._exit(0)  # there is nothing to save, and taking the libraries down would delay the run's end
        if listener in ready:
            connection = listener.accept()[0]
            if _peer_of(connection)[1] != os.geteuid():
                connection.close()
                continue
            request, logs, _, _ = socket.recv_fds(connection, 2**16, 2)
            if request == _OWN_WORK:
                ordinary.add(connection)
            if not logs:
                continue
            gc.freeze()  # or the fork's first collection would copy all that it shares
            jobs[connection] = get_context("fork").Process(target=_as_job, args=[carry_out, request, logs])
            jobs[connection].start()
            for log in logs:
                os.close(log)
        elif not ready:
            preparations.pop(0)()


def _peer_of(connection: socket.socket) -> tuple[int, ...]:
    """The process, the user and the group at the other end."""
    return struct.unpack("iII", connection.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12))


def _kill_family(pid: int) -> None:
    import psutil

    with suppress(psutil.Error):
        parent = psutil.Process(pid)
        for process in (parent, *parent.children(recursive=True)):
            with suppress(psutil.Error):
                if _WARDEN not in process.cmdline():
                    process.kill()


def _as_job(carry_out: Callable[[str], None], request: bytes, logs: list[int]) -> None:
    folder, spec, os.environ["GPMPC_THREADS"] = json.loads(request)
    os.chdir(folder)
    for log, stream in zip(logs, (sys.stdout, sys.stderr), strict=True):
        os.dup2(log, stream.fileno())
    carry_out(spec)
