"""A process that imports the libraries once, and forks for each job of a local run.

Imports take one to two seconds, which is longer than most jobs work. The process that a rule starts only hands over its
order and its log, and then stands in for the fork: each ends when the other does. Forking is safe on Linux alone.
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

_ADDRESS = "GPMPC_WARM"


def start() -> None:
    """Serve the jobs that this process starts from now on, for as long as it lives."""
    import subprocess

    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind("")  # a name without a file, so that nothing is left behind
        listener.listen()
        command = [sys.executable, "-P", "-m", "gpmpc.stages", "--serve", str(listener.fileno())]
        server = subprocess.Popen(command, stdin=subprocess.PIPE, pass_fds=[listener.fileno()])
        os.environ[_ADDRESS] = listener.getsockname()[1:].decode()
    atexit.register(server.communicate)


def takes(order: str) -> bool:
    """A user's code gets an ordinary process: a fork skips exit handlers, and lacks the job's own environment."""
    with open(order, "rb") as file:
        return _ADDRESS in os.environ and not json.load(file)["plugins"]


def hand_over(order: str) -> int:
    """Have a fork carry out `order`, and give its exit status."""
    with socket.socket(socket.AF_UNIX) as connection:
        connection.connect(f"\0{os.environ[_ADDRESS]}")
        request = json.dumps([os.getcwd(), order, os.environ.get("GPMPC_THREADS", "1")])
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

    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C reaches the forks through their stand-ins
    listener, jobs = socket.socket(fileno=descriptor), dict[socket.socket, Any]()
    while True:
        watched: list[Any] = [sys.stdin, listener, *jobs, *(job.sentinel for job in jobs.values())]
        ready: list[Any] = wait(watched, 0 if preparations else None)
        for connection, job in list(jobs.items()):
            if connection in ready or sys.stdin in ready:
                job.kill()
            elif job.sentinel not in ready:
                continue
            job.join()
            with connection, suppress(ConnectionError):
                connection.send(str(jobs.pop(connection).exitcode).encode())
        if sys.stdin in ready:
            os._exit(0)  # there is nothing to save, and taking the libraries down would delay the run's end
        if listener in ready:
            connection = listener.accept()[0]
            if _user_of(connection) != os.geteuid():
                connection.close()
                continue
            request, logs, _, _ = socket.recv_fds(connection, 2**16, 2)
            gc.freeze()  # or the fork's first collection would copy all that it shares
            jobs[connection] = get_context("fork").Process(target=_as_job, args=[carry_out, request, logs])
            jobs[connection].start()
            for log in logs:
                os.close(log)
        elif not ready:
            preparations.pop(0)()


def _user_of(connection: socket.socket) -> int:
    return struct.unpack("iII", connection.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12))[1]


def _as_job(carry_out: Callable[[str], None], request: bytes, logs: list[int]) -> None:
    folder, order, os.environ["GPMPC_THREADS"] = json.loads(request)
    os.chdir(folder)
    for log, stream in zip(logs, (sys.stdout, sys.stderr), strict=True):
        os.dup2(log, stream.fileno())
    carry_out(order)
