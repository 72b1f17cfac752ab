"""Accuracy without target labels. docs/benchmarks.md describes each part."""

import argparse
import json
from importlib import import_module
from pathlib import Path

from benchmarks.transfer.options import Options
from benchmarks.transfer.tasks import SHORT_TASKS, TASKS

PARTS = ("peers", "news", "curves", "quality", "raising", "labels", "messages", "scope", "drift", "encoder", "setfit")


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.transfer", description=__doc__)
    add = parser.add_argument
    add("root", type=Path, help="the corpora's folder")
    add("--split", choices=("dev", "test"), default="dev", help="choose settings on dev only (default: dev)")
    add("--parts", nargs="+", choices=PARTS, default=PARTS)
    add("--tasks", nargs="+", choices=[*TASKS, *SHORT_TASKS], help="of the parts that have several (default: all)")
    add("--systems", nargs="+", help="rows of the part `peers`, such as clx 'clx, adapted' (default: all)")
    add("--tokens", nargs="+", type=int, default=[128, 512], help="LaBSE's text lengths on News (default: 128 512)")
    add("--settings", type=json.loads, default={}, help='for clx, as in {"method.mu": 3}')
    given = parser.parse_args()
    options = Options(given.root, given.split == "test", given.tasks, given.systems, given.tokens, given.settings)
    for part in given.parts:
        import_module(f"benchmarks.transfer.{part}").run(options)


if __name__ == "__main__":
    main()
