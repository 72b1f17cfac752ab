"""Sweeps of `clx train` over seeds."""

import argparse
import json
import subprocess
import sys
import tempfile
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from benchmarks.corpora import CLX
from clx.evaluation.outcome import Outcome
from clx.model.storage import METRICS_FILE


def options(description: str | None, commands: Iterable[str]) -> argparse.Namespace:
    """A paper's script takes a command, the corpora's folder and further settings for `clx train`."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("command", choices=list(commands))
    parser.add_argument("root", type=lambda path: Path(path).absolute(), help="the corpora's folder")
    parser.add_argument("settings", nargs="*", help="for clx train, such as device=cuda")
    parser.add_argument("--seeds", type=int, default=3)
    return parser.parse_intermixed_args()


def sweep(settings: Sequence[str], key: str, values: Iterable[Any], seeds: int) -> dict[Any, list[Outcome]]:
    """For each value of `key`, an outcome for each seed. The jobs share one process, and their models are not kept."""
    values = list(values)
    axes = [f"{key}={','.join(map(str, values))}", f"seed=range({seeds})"]
    with tempfile.TemporaryDirectory() as folder:
        command = [*CLX, "train", "-m", *settings, *axes, f"hydra.sweep.dir={folder}"]
        result = subprocess.run(command, capture_output=True, text=True, check=False)
        if result.returncode:
            sys.exit(result.stderr)
        jobs = [json.loads(Path(folder, str(job), METRICS_FILE).read_bytes()) for job in range(len(values) * seeds)]
    return {value: jobs[at * seeds : (at + 1) * seeds] for at, value in enumerate(values)}
