"""Paths as people have them, in every command."""

import json
import shutil

import pytest
from hydra.core.override_parser.overrides_parser import OverridesParser
from omegaconf import OmegaConf

from clx.cli.jobs.overrides import quote
from clx.data.settings import SAMPLE
from clx.io.files import find_files

NAMES = ["a b", "été", "a, b", "[2024]", "x (1)", "~old", "it's", "'s-Bosch", "a=b #1", "{x}", "${x}", "50%", 'a"b']


def setting(argument, sweep=False):
    [override] = OverridesParser.create().parse_overrides([quote(argument, sweep)])
    if override.is_sweep_override():
        return [item.text for item in override.value().list]
    return OmegaConf.to_container(OmegaConf.create({"value": override.value()}), resolve=True)["value"]


@pytest.mark.parametrize("name", NAMES)
def test_a_setting_gets_the_path_that_was_typed(write, tmp_path, monkeypatch, name):
    monkeypatch.chdir(tmp_path)
    path, side = f"{name}/{name}.csv", write(f"{name}/{name}.en", "")
    write(path, "")
    write("b.csv", "")
    assert setting(f"data.train={name}") == name
    assert setting(f"data.train={path}") == setting(f"data.train={path}", sweep=True) == path
    assert setting(f"data.train=[b.csv, {path}]") == ["b.csv", path]
    assert setting(f"data.test={{de: {path}, fr: [b.csv,{path}]}}") == {"de": path, "fr": ["b.csv", path]}
    assert [path.resolve() for path in find_files(setting(f"data.parallel={name}/{name}.e*"), "here")] == [side]
    if name != "${x}":
        assert setting(f"data.train=b.csv,{path}", sweep=True) == ["b.csv", path]
        assert setting(f"output={name}{name}") == setting(f"output={name}{name}", sweep=True) == name * 2


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        ("a.csv,[a.csv,b.csv]", ["a.csv", ["a.csv", "b.csv"]]),
        ("[a.csv, é.csv],b.csv,null", [["a.csv", "é.csv"], "b.csv", None]),
        ("[a (1).csv],[a.csv,b.csv],[]", [["a (1).csv"], ["a.csv", "b.csv"], []]),
        ("a.csv,{de:[a.csv,b.csv],fr:c.csv}", ["a.csv", {"de": ["a.csv", "b.csv"], "fr": "c.csv"}]),
        ("'a,b.csv',[a [1].csv,b.csv],'c.csv'", ["a,b.csv", ["a [1].csv", "b.csv"], "c.csv"]),
    ],
)
def test_a_sweep_keeps_each_list_whole(values, expected):
    [override] = OverridesParser.create().parse_overrides([quote(f"data.parallel={values}", sweep=True)])
    assert [setting(f"value={value}") for value in override.sweep_string_iterator()] == expected


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["method=[lri,sentcca]"], "method= takes one choice"),
        (["-m", "features=words,[ngrams,stems]"], "features= takes one choice"),
        (["data.parallel=a.csv", "data.parallel=b.csv"], "'data.parallel=[a.csv,b.csv]'"),
        (["logger=csv", "logger=tensorboard"], "'logger=[csv,tensorboard]'"),
    ],
)
def test_an_override_that_hydra_would_partly_discard_is_refused(command, arguments, message):
    assert message in command("train", *arguments).status


def test_every_command_takes_such_paths(command, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    shutil.copytree(SAMPLE, tmp_path / "home/Mes données, 2024 [v2] (é)")
    folder, model = "~/Mes données, 2024 [v2] (é)", "~modèle, [1]"
    test, output = f"{folder}/test.csv", f"{folder}/trié, [1].csv"
    data = f"data.train={folder}/tickets.csv", f"data.parallel={folder}/m*.tsv", f"data.test=[{test}]"
    assert command("train", *data, "optimizer.steps=2", f"output={model}").status == 0
    assert "80 labelled documents" in command("inspect", test).out
    assert command("predict", model, test, "-o", output).status == 0
    assert command("evaluate", f"model={model}", f"data.test={output}", "output=~scores, é.json").status == 0
    assert json.loads((tmp_path / "~scores, é.json").read_text())["all"]["documents"] == 80
    assert command("info", model).status == command("explain", model, "Die Rechnung").status == 0
