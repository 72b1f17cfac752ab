"""Real processes that start quickly: each is forked from a server that has imported torch and Lightning once."""

import atexit
import multiprocessing
import os
import runpy
import signal
import socket
import sys
from types import SimpleNamespace

_SERVER = multiprocessing.get_context("forkserver")
_SERVER.set_forkserver_preload(["clx.cli.jobs.recorded_run", "clx.training.lightning", "torch._dynamo"])
_TIME_LIMIT = 280  # seconds


class Python:
    """`python ARGUMENTS` in the working folder. They start with a script, or with `-m MODULE`."""

    def __init__(self, *arguments, **environment):
        reader, writer = _SERVER.Pipe(duplex=False)
        self.process = _SERVER.Process(target=_run, args=(list(map(str, arguments)), os.environ | environment, writer))
        with reader, writer:
            self.process.start()
            self.output = os.fdopen(os.dup(reader.fileno()), encoding="utf-8")

    def finish(self):
        """Wait for it and for its children. `output` has both standard streams."""
        with self.output:
            output = self.output.read()
        self.process.join()
        return SimpleNamespace(status=self.process.exitcode, output=output)


def two_ranks(rank_variable, *arguments):
    """Start both processes of a job, as a cluster's launcher does, and wait for them."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        place = {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": str(free.getsockname()[1]), "GLOO_SOCKET_IFNAME": "lo"}
    return list(map(Python.finish, [Python(*arguments, **place, **{rank_variable: rank}) for rank in "01"]))


def _run(arguments, environment, writer):
    signal.alarm(_TIME_LIMIT)
    os.environ.clear()
    os.environ.update(environment)
    os.dup2(writer.fileno(), 1)
    os.dup2(writer.fileno(), 2)
    sys.stdout, sys.stderr = (os.fdopen(number, "w", 1, "utf-8") for number in (1, 2))
    try:
        if arguments[0] == "-m":
            sys.argv = arguments[1:]
            runpy.run_module(arguments[1], run_name="__main__", alter_sys=True)
        else:
            sys.argv = arguments
            runpy.run_path(arguments[0], run_name="__main__")
    finally:
        atexit._run_exitfuncs()  # Python would, and multiprocessing does not.
