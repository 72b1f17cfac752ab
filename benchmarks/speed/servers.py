"""Running a server and loading it with wrk. They share the cores that this process may use."""

import json
import os
import socket
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

HOST = "127.0.0.1"
_SCRIPT = """
local requests, at = {}, 0
function init(arguments)
  for body in io.lines(arguments[1]) do
    requests[#requests + 1] = wrk.format("POST", "/predict", {["Content-Type"] = "application/json"}, body)
  end
end
function request()
  at = at % #requests + 1
  return requests[at]
end
function done(summary, latency)
  local e = summary.errors
  print(summary.requests, summary.duration, latency:percentile(99), e.connect + e.read + e.write + e.status + e.timeout)
end
"""


class Running(NamedTuple):
    port: int
    pid: int


class Load(NamedTuple):
    requests: int
    rate: float
    slowest: float
    """The 99th percentile, in milliseconds."""
    failed: int


@contextmanager
def server(command: Sequence[object], **environment: str) -> Iterator[Running]:
    """Its log is thrown away, which is the least that logging can cost."""
    with socket.create_server((HOST, 0)) as free:
        port = free.getsockname()[1]
    words, quiet = [*command, "--port", port], subprocess.DEVNULL
    with subprocess.Popen(list(map(str, words)), env=os.environ | environment, stdout=quiet, stderr=quiet) as process:
        try:
            while not _is_listening(port):
                if process.poll() is not None:
                    sys.exit(f"This server did not start: {words}")
                time.sleep(0.1)
            yield Running(port, process.pid)
        finally:
            process.terminate()


def _is_listening(port: int) -> bool:
    with suppress(ConnectionError), socket.create_connection((HOST, port)):
        return True
    return False


def write_bodies(path: Path, texts: Sequence[str], each: int, language: str | None = None) -> Path:
    batches = (texts[first : first + each] for first in range(0, len(texts) - each + 1, each))
    bodies = (json.dumps({"texts": batch, "language": language}, ensure_ascii=False) for batch in batches)
    path.write_text("".join(body + "\n" for body in bodies), "utf-8")
    return path


def load(port: int, bodies: Path, connections: int, seconds: float) -> Load:
    """Send the lines of `bodies` in turn."""
    (script := bodies.with_suffix(".lua")).write_text(_SCRIPT)
    options = ["-t1", f"-c{connections}", f"-d{max(round(seconds), 1)}s", "--timeout=10s", "-s", script]
    words = ["wrk", *options, f"http://{HOST}:{port}", "--", bodies]
    printed = subprocess.run(list(map(str, words)), capture_output=True, text=True, check=True).stdout
    requests, duration, slowest, failed = map(float, printed.splitlines()[-1].split())
    return Load(int(requests), requests / duration * 1e6, slowest / 1e3, int(failed))
