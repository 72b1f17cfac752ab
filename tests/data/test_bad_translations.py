"""A bad unit or file among good ones is skipped and counted. By itself it is refused, with its place."""

import json
import plistlib
import struct

import pytest
from common import pairs, settings, tmx

from clx import ClxError
from clx.data import memory as memories
from clx.data.corpus import read_corpus
from clx.data.parallel import read_memory
from clx.data.settings import SAMPLE
from clx.io.translations import elements

GOOD = [(f"Day {number}", f"Tägchen {number}") for number in range(6)]
UNITS = [[("en", english), ("de", german)] for english, german in GOOD]


def notes(place):
    return "\n".join(read_memory(place, "utf-8").notes)


@pytest.fixture(params=[7, 1 << 16])
def _read_in_pieces(request, monkeypatch):
    monkeypatch.setattr(elements, "_READ", request.param)
    monkeypatch.setattr(elements, "_MENDED", request.param + 50)


@pytest.mark.usefixtures("_read_in_pieces")
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "iso-8859-1"])
@pytest.mark.parametrize("character", ["&#xB;", "&#11;", "&#x1f;", "&#0;", "\x0c"])
def test_a_control_character_is_a_space(write, character, encoding):
    content = tmx(*UNITS[:3], [("en", f"a{character}b"), ("de", "c")], *UNITS[3:])
    path = write("m.tmx", f'<?xml version="1.0" encoding="{encoding}"?>{content}', encoding)
    assert pairs(path) == [*GOOD[:3], ("a b", "c"), *GOOD[3:]]
    assert not notes(path)


@pytest.mark.usefixtures("_read_in_pieces")
@pytest.mark.parametrize(
    "unit",
    [
        b'<tu><tuv xml:lang="en"><seg>a & b</seg></tuv></tu>',
        b'<tu><tuv xml:lang="en"><seg>a <b>b</seg></tuv></tu>',
        b'<tu><tuv xml:lang="en"><seg>a&nbsp;b</seg></tuv></tu>',
        b'<tu><tuv xml:lang="en"><seg>\xc3</seg></tuv></tu>',
        b'<tu><tuv xml:lang="en"><seg>cut',
    ],
)
def test_a_bad_unit_of_xml(write, unit):
    prolog = '<!DOCTYPE tmx [<!ENTITY day "Day">]>'
    lines = (
        tmx(*UNITS, prolog=prolog)
        .replace("Day 5", "&day; 5<x:y/>")
        .replace("<body>", '<body xmlns:x="x"><!-- <tu> -->')
    )
    lines = lines.encode().splitlines()
    path = write("m.tmx", b"\n".join([*lines[:4], unit, *lines[4:]]))
    assert pairs(path) == GOOD
    assert "m.tmx skipped: 1 malformed." in notes(path)


FORMATS = {
    "{}.po": ("", 'msgid "k.{0}"\nmsgstr "{1}"\n', 'msgid "k.x"\nmsgstr "a "b" c"\n', ""),
    "{}.lproj/a.strings": ("", '"k{0}" = "{1}";\n', '"x" = "no end;\n', ""),
    "m_{}.properties": ("", "k{0}={1}\n", "x=C:\\users\n", ""),
    "values-{}/a.xml": (
        "<resources>",
        '<string name="k{0}">{1}</string>\n',
        '<string name="x">a & b</string>',
        "</resources>",
    ),
    "m.{}.xlf": (
        '<xliff><file source-language="en"><group>',
        "<trans-unit><source>k.{0}</source><target>{1}</target></trans-unit>\n",
        "<trans-unit><source>a < b</source></trans-unit>",
        "</group></file></xliff>",
    ),
}


@pytest.mark.parametrize("name", FORMATS)
def test_a_bad_entry(write, tmp_path, name):
    start, entry, bad, end = FORMATS[name]
    for code, texts in zip(("en", "de"), zip(*GOOD, strict=True), strict=True):
        entries = [entry.format(*item) for item in enumerate(texts)]
        write(name.format(code), "".join([start, *entries[:3], bad * (code == "de"), *entries[3:], end]))
    assert pairs(tmp_path) == GOOD
    assert "skipped: 1 malformed." in notes(tmp_path)
    path = write(name.format("de"), "".join([start, entries[0], bad, bad, end]))
    with pytest.raises(ClxError, match=rf"{path.name}, line \d"):
        pairs(path)


def test_a_bad_file_leaves_nothing_behind(write, tmp_path, monkeypatch):
    monkeypatch.setattr(memories, "BLOCK", 2)
    write("in/a.tmx", tmx(*UNITS[:3]))
    cut = write("in/b.tmx", tmx(*[[("en", "lost"), ("de", "weg"), ("fr", "perdu")]] * 5)[:-9])
    write("in/c.tmx", tmx(*UNITS[3:]))
    write("in/de.json", "{")
    memory = read_memory(tmp_path / "in", "utf-8")
    assert pairs(tmp_path / "in") == GOOD
    assert (sorted(memory.texts), [path.name for path in memory.files]) == (["de", "en"], ["a.tmx", "c.tmx"])
    assert "de.json, line 1: not valid JSON" in memory.notes[0]
    assert "b.tmx, line 7: not valid XML" in memory.notes[1]
    for places in ([tmp_path / "in/a.tmx", cut], [tmp_path / "in/a.tmx", tmp_path / "in/b.*"]):
        with pytest.raises(ClxError, match=r"b\.tmx, line 7"):
            pairs(places)


def test_a_run_that_stops_for_lack_of_a_broken_file_names_it(write, tmp_path, sample):
    for code in ("de", "es"):
        write(f"app/{code}.json", json.dumps({f"k{at}": row[code] for at, row in enumerate(sample.memory)}))
    write("app/en.json", "{")
    with pytest.raises(ClxError, match=r"not clear.*en\.json, line 1: not valid JSON"):
        read_corpus(settings(train=str(SAMPLE / "tickets.csv"), parallel=str(tmp_path / "app")), threads=1)


def shared_lists():
    tree = ["word"]
    for _ in range(40):
        tree = [tree, tree]
    return plistlib.dumps({"a": tree}, fmt=plistlib.FMT_BINARY)


def aliases(template):
    return "a0: &a0 {k: word}\n" + "".join(f"a{n + 1}: &a{n + 1} {template.format(f'*a{n}')}\n" for n in range(40))


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("de.json", '{"a": "b",\n"c" "d"}', r"de\.json, line 2: not valid JSON"),
        ("de.json", '{"a":' * 100_000, "too deep"),
        ("de.json", '{"a":' * 60 + "1" + "}" * 60, "too deep"),
        ("de.json", json.dumps({"k" * 100_000: ["a"] * 1000}), "expands to over 20 times"),
        ("de.json", '{"a": "ä"}'.encode("latin-1"), r"de\.json, line 1: these bytes are not valid"),
        ("de.yml", "a: b\nc: d: e\n", r"de\.yml, line 2: not valid YAML"),
        ("de.yml", "[" * 100_000, "too deep|nesting depth"),
        ("de.yml", "[" * 60 + "]" * 60, "too deep"),
        ("de.yml", aliases("[{0}, {0}]"), "expands to over 20 times"),
        ("de.yml", aliases("{{<<: [{0}, {0}], x: {0}, y: {0}}}"), "expands to over 20 times"),
        ("de.lproj/a.stringsdict", shared_lists(), "expands to over 20 times"),
        ("de.lproj/a.stringsdict", "<plist>\n<dict></plist>", r"a\.stringsdict, line 2: not valid XML"),
        ("de.lproj/a.stringsdict", '<!DOCTYPE p [<!ENTITY a "b">]><plist>&a;</plist>', "not a valid property list"),
        ("a.xcstrings", "[]", "not a string catalogue"),
        ("de.mo", "msgid", "not an MO file"),
        ("de.mo", struct.pack("<5I", 0x950412DE, 0, 2**31, 20, 20), "cut short or damaged"),
        ("de.mo", struct.pack("<25I", 0x950412DE, 0, 10, 20, 20, *[100, 0] * 10), "cut short or damaged"),
        ("a.tbx", tmx(), "is not TBX"),
        ("strings.xml", "<resources/>", "paths name their languages"),
    ],
    ids=lambda value: value[:20] if isinstance(value, str) else "",
)
def test_refusals(write, name, content, message):
    with pytest.raises(ClxError, match=message):
        pairs(write(name, content))


def test_a_tag_in_yaml_runs_nothing(write, tmp_path):
    write("en.yml", f"a: Good day\nb: !!python/object/apply:os.mkdir ['{tmp_path / 'made'}']\n")
    write("de.yml", "a: Guten Tag\n")
    assert pairs(tmp_path) == [("Good day", "Guten Tag")]
    assert not (tmp_path / "made").exists()
