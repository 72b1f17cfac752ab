"""Timing rivals side by side."""

import os
import subprocess
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from statistics import median
from typing import Any, NamedTuple

# A child's peak memory starts at its parent's, so a small process stands between.
_MEASURE = """
import resource, subprocess, sys, time
started = time.perf_counter()
status = subprocess.call(sys.argv[2:], stdout=open(sys.argv[1], "w"))
print(time.perf_counter() - started, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
sys.exit(status)
"""


class Used(NamedTuple):
    seconds: float
    memory: int
    """Peak resident bytes."""


def race(rivals: Mapping[str, Callable[[], object]], rounds: int) -> dict[str, float]:
    """Each rival's median seconds, after a round to warm up. They take turns, so they share the machine's moods."""
    times: dict[str, list[float]] = {name: [] for name in rivals}
    for _ in range(rounds + 1):
        for name, work in rivals.items():
            started = time.perf_counter()
            work()
            times[name].append(time.perf_counter() - started)
    return {name: median(durations[1:]) for name, durations in times.items()}


def measure(command: Sequence[object], output: Path = Path(os.devnull)) -> Used:
    words = list(map(str, [output, *command]))
    result = subprocess.run([sys.executable, "-Sc", _MEASURE, *words], capture_output=True, text=True, check=False)
    if result.returncode:
        sys.exit(result.stderr)
    seconds, peak = result.stdout.split()
    return Used(float(seconds), int(peak) * (1 if sys.platform == "darwin" else 1024))


def bandwidth(device: Any = "cpu") -> float:
    """Bytes a second that one thread, or a GPU, reads from memory."""
    import torch

    torch.set_num_threads(1)
    numbers = torch.rand(1 << 28, device=device)
    return numbers.nbytes / race({"sum": lambda: numbers.sum().item()}, rounds=5)["sum"]
