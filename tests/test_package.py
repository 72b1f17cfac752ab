import ast
import json
import os
import re
import shutil
import subprocess
import sys
import sysconfig
import tomllib
import venv
from collections import Counter
from importlib.metadata import packages_distributions
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
GERMAN = "Die Rechnung wurde doppelt abgebucht"
# A package may import only from those before it.
LAYERS = [
    "text",
    "messages",
    "sparse",
    "encoder",
    "model",
    "io",
    "data",
    "prediction",
    "evaluation",
    "optim",
    "stages",
    "methods",
    "training",
    "report",
    "server",
    "cli",
]
OUTER = {"lightning", "hydra", "omegaconf", "wandb"}


def run(*command, **options):
    result = subprocess.run(list(map(str, command)), capture_output=True, text=True, check=False, **options)
    assert result.returncode == 0, result.stderr
    return result.stdout


def test_imports_point_one_way():
    for rank, layer in enumerate(LAYERS):
        for path in (ROOT / "clx" / layer).rglob("*.py"):
            nodes = list(ast.walk(ast.parse(path.read_bytes())))
            names = [f"{n.module}.{a.name}" for n in nodes if isinstance(n, ast.ImportFrom) for a in n.names]
            names += [alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names]
            for package, part, *_ in (f"{name}.".split(".") for name in names):
                assert not (package == "clx" and part in LAYERS[rank + 1 :]), f"{path} imports clx.{part}"
                assert package not in OUTER or layer in ("training", "cli"), f"{path} imports {package}"


def test_every_library_that_is_imported_is_declared():
    nodes = [node for path in (ROOT / "clx").rglob("*.py") for node in ast.walk(ast.parse(path.read_bytes()))]
    names = [node.module for node in nodes if isinstance(node, ast.ImportFrom)]
    names += [alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names]
    # Triton comes with the builds of torch that can use it.
    packages = {name.partition(".")[0] for name in names} - {*sys.stdlib_module_names, "clx", "triton"}
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    extras = project["optional-dependencies"]
    requirements = [*project["dependencies"], *extras["encoder"], *extras["serve"]]
    declared, owners = {re.match(r"[\w-]+", line)[0].lower() for line in requirements}, packages_distributions()
    assert "torch" in packages
    assert [name for name in packages if declared.isdisjoint(o.lower().replace("_", "-") for o in owners[name])] == []


def test_prediction_imports_no_training_library(sample_folder, write):
    script = f"""
import sys, clx
from clx.cli.main import main
assert clx.load(sys.argv[1]).predict([{GERMAN!r}]) == ["billing"]
main(["predict", *sys.argv[1:]])
main(["explain", sys.argv[1], {GERMAN!r}])
main(["info", sys.argv[1]])
print(sorted(sys.modules.keys() & {OUTER | {"torch", "torchmetrics", "sklearn"}}))
"""
    assert run(sys.executable, "-c", script, sample_folder, write("in.txt", GERMAN)).splitlines()[-1] == "[]"


def test_the_scripts_of_a_checkout_work_from_any_folder(tmp_path, sample_folder):
    assert "lrcj_frob" in run(sys.executable, ROOT / "train.py", "--help", cwd=tmp_path)
    assert "macro-F1" in run(
        sys.executable, ROOT / "evaluate.py", f"model={sample_folder}", "data=sample", cwd=tmp_path
    )


@pytest.mark.usefixtures("sample_folder")
def test_the_installed_wheel_trains_predicts_and_explains_outside_the_checkout(tmp_path):
    run(sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path, cwd=ROOT)
    [wheel] = tmp_path.glob("*.whl")
    venv.create(tmp_path / "env")
    python, program = tmp_path / "env/bin/python", tmp_path / "env/bin/clx"
    run(sys.executable, "-m", "pip", "--python", python, "install", "--no-deps", "--no-index", wheel)
    # It borrows this environment's libraries, so that the test needs no network.
    [packages] = tmp_path.glob("env/lib/*/site-packages")
    (packages / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    for compiled in (ROOT / "clx").rglob("*.nb[ic]"):  # Compiling the kernels again would take half a minute.
        target = packages / compiled.relative_to(ROOT)
        target.parent.mkdir(exist_ok=True)
        shutil.copy(compiled, target)
    options = {"cwd": tmp_path, "env": {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}}

    assert run(python, "-c", "from clx.training.config import CONF; print(CONF)", **options).startswith(str(packages))
    trained = subprocess.run([program, "train", "output=model"], capture_output=True, text=True, check=True, **options)
    assert "Learned 4 classes" in trained.stdout
    assert "leaked" not in trained.stderr
    assert json.loads(run(program, "predict", "model", input=GERMAN, **options))["predicted"] == "billing"
    assert "invoice" in run(program, "explain", "model", input=GERMAN, **options)


def test_a_read_only_install_starts_from_its_compiled_kernels(tmp_path, sample_folder, model):
    model.predict([GERMAN, GERMAN])
    model.predict([GERMAN])
    shutil.copytree(ROOT / "clx", tmp_path / "clx")
    script = f"""
import sys, tempfile
def refuse(*_, **__): raise PermissionError
tempfile.TemporaryFile = refuse  # numba's test of a folder, which root would always pass
import clx
assert clx.__file__.startswith({str(tmp_path)!r}) and clx.load(sys.argv[1]).predict([{GERMAN!r}]) == ["billing"]
from clx.model.detection.kernels import detect
from clx.model.kernels import score
print([(sum(kernel.stats.cache_hits.values()), len(kernel.stats.cache_misses)) for kernel in (detect, score)])
"""
    assert run(sys.executable, "-c", script, sample_folder, cwd=tmp_path).strip() == "[(1, 0), (1, 0)]"


def test_no_folder_is_crowded_and_no_two_classes_share_a_name():
    paths = list((ROOT / "clx").rglob("*.py"))
    assert max(Counter(path.parent for path in paths).values()) <= 20
    names = Counter(name for path in paths for name in re.findall(r"(?m)^class _?(\w+)", path.read_text("utf-8")))
    assert [name for name, count in names.items() if count > 1] == []
