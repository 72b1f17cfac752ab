"""Time clx beside its peers. docs/benchmarks.md describes each part."""

import argparse
import tempfile
from importlib import import_module
from pathlib import Path

from benchmarks.speed.inputs import Inputs

PARTS = (
    "predict",
    "messages",
    "features",
    "encoder",
    "commands",
    "reading",
    "report",
    "surfaces",
    "serving",
    "soak",
    "adaptation",
    "classes",
    "solver",
    "train",
)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.speed", description=__doc__)
    parser.add_argument("root", type=Path, help="the corpora's folder")
    parser.add_argument("--parts", nargs="+", choices=PARTS, help="(default: all, or on a GPU solver and train)")
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--threads", type=int, default=2, help="where a table does not say one (default: 2)")
    parser.add_argument("--scale", type=float, default=1, help="of the large inputs, for a quick look (default: 1)")
    parser.add_argument("--keep", type=Path, help="a folder in which inputs and models are kept between runs")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(options.keep or temporary).absolute() / str(options.scale)
        folder.mkdir(parents=True, exist_ok=True)
        inputs = Inputs(options.root.absolute(), folder, options.device, options.threads, options.scale)
        for part in options.parts or (PARTS if options.device == "cpu" else PARTS[-2:]):
            import_module(f"benchmarks.speed.{part}").run(inputs)


if __name__ == "__main__":
    main()
