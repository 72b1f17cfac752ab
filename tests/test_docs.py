"""The manual's examples, run on the bundled sample under the names that the manual uses.

Each page has a folder of its own, with those `files` and a trained `model`, in which its blocks run in order. In a
`sh` block that is each `clx` command, but for those that match _ELSEWHERE. A page's `python` blocks share their
variables, and an expression that ends in a comment with a Python literal must equal it.
"""

import ast
import csv
import io
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path
from xml.sax.saxutils import escape

import pytest
from common import NO_FOLDS, QUICK

from clx.cli.main import COMMANDS
from clx.data.settings import SAMPLE

ROOT = Path(__file__).parents[1]
_BLOCK = re.compile(r"^```(sh|python)\n(.*?)^```", re.MULTILINE | re.DOTALL)
_COMMAND = re.compile(r'(?:echo "(.*)" \| )?clx (.*)')
# A synopsis, or what needs corpora, a GPU, an account, several processes or an interrupted run.
_ELSEWHERE = re.compile(
    r"…|\b(MODEL|FILE)\b|data\.root=|cuda|trainer\.|hydra/launcher|resume=|logger=wandb(?!.*offline)"
)


def examples(page):
    found = []
    for kind, block in _BLOCK.findall(page.read_text("utf-8")):
        lines = block.replace("\\\n", "").splitlines()
        commands = [match for line in lines if (match := _COMMAND.fullmatch(line)) and not _ELSEWHERE.search(line)]
        found += [block] if kind == "python" else commands
    return found


PAGES = [page for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))] if examples(page)]


@pytest.fixture
def files(tmp_path, write, sample, sample_folder):
    def table(name, rows, *columns):
        with (tmp_path / name).open("w", encoding="utf-8", newline="") as file:
            writer = csv.DictWriter(file, columns, extrasaction="ignore")
            writer.writeheader()
            writer.writerows(rows)

    shutil.copytree(sample_folder, tmp_path / "model")
    shutil.copy(SAMPLE / "tickets.csv", tmp_path)
    shutil.copy(SAMPLE / "test.csv", tmp_path / "checked.csv")
    table("inbox.csv", sample.test, "text")
    table("labelled.csv", [row | {"language": "en"} for row in sample.tickets] + sample.test, *sample.test[0])
    units = (
        "".join(f'<tuv xml:lang="{code}"><seg>{escape(text)}</seg></tuv>' for code, text in row.items())
        for row in sample.memory
    )
    body = "".join(f"<tu>{unit}</tu>" for unit in units)
    (tmp_path / "memory.tmx").write_text(f'<tmx version="1.4"><header/><body>{body}</body></tmx>', "utf-8")
    [experiment] = re.findall(r"```yaml\n(.*?)```", (ROOT / "docs/configuration.md").read_text("utf-8"), re.DOTALL)
    write("settings/experiment/tickets.yaml", experiment)


def run_python(block, variables):
    lines = block.splitlines()
    for statement in ast.parse(block).body:
        if not isinstance(statement, ast.Expr):
            exec(compile(ast.Module([statement], []), "<manual>", "exec"), variables)
            continue
        value = eval(compile(ast.Expression(statement.value), "<manual>", "eval"), variables)
        try:
            expected = ast.literal_eval(lines[statement.end_lineno - 1].partition("  # ")[2])
        except (SyntaxError, ValueError):
            continue
        assert value == expected, ast.unparse(statement)


@pytest.mark.usefixtures("files")
@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_a_pages_examples_work(page, command, monkeypatch, encoder):
    monkeypatch.setattr(
        "clx.encoder.files._fetch_snapshot", lambda *_: encoder
    )  # It stands for any that is downloaded.
    monkeypatch.setattr("clx.server.process.serve_until_signal", lambda _: None)  # `clx serve` listens, and ends.
    variables = {"__name__": "manual"}
    for example in examples(page):
        if isinstance(example, str):
            run_python(example, variables)
            continue
        piped = io.BufferedReader(io.BytesIO(f"{example[1]}\n".encode() if example[1] else b""))
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(piped))
        many_fits = re.search(r" -m |tuning\.grid", example[0])
        hurry = ["optimizer.steps=2", *QUICK] if many_fits else [NO_FOLDS] * example[2].startswith("train ")
        arguments = shlex.split(re.sub(r" --port \d+", "", example[2]), comments=True)
        hurry += ["--port=0"] * example[2].startswith("serve ")
        assert command(*arguments, *hurry).status == 0, example[0]


def test_a_wrong_result_in_an_example_is_noticed():
    with pytest.raises(AssertionError):
        run_python("x = 1\nx + 1  # 3\n", {})


@pytest.mark.parametrize("name", COMMANDS)
def test_each_command_has_help_with_an_example(name, command):
    result = command(name, "--help")
    assert result.status == 0
    assert f"usage: clx {name}" in result.out
    assert re.search(rf"^(example:| +) clx {name} \S", result.out, re.MULTILINE)
    assert f"clx {name} " in command("--help").out


def test_help_waits_for_no_large_library():
    script = """
import sys
from clx.cli.main import COMMANDS, main
main(["--help"])
assert not sys.modules.keys() & {"numpy", "hydra", "rich"}
for name in COMMANDS:
    try:
        main([name, "--help"])
    except SystemExit:
        assert not sys.modules.keys() & {"torch", "sklearn", "lightning"}, name
"""
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=False)
    assert result.returncode == 0, result.stderr


def test_the_manuals_new_method_trains(train, write, tmp_path, monkeypatch):
    code, config = re.findall(r"```(?:python|yaml)\n(.*?)```", (ROOT / "docs/architecture.md").read_text("utf-8"), re.S)
    write("centroid.py", code)
    write("mine/method/centroid.yaml", config.replace("clx.methods.", ""))
    monkeypatch.syspath_prepend(tmp_path)
    assert train("--config-dir", "mine", "method=centroid").metrics["languages"]["en"]["held_out"] > 0.7
