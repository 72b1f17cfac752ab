"""Every format gives what the plain CSV file gives, whether it is compressed or not."""

import datetime
import decimal
import gzip
import json
import lzma

import hypothesis
import openpyxl
import pandas as pd
import pyarrow as pa
import pytest
from common import labelled, pairs, settings, tmx, workbook, zipped
from hypothesis import given
from hypothesis import strategies as st
from pyarrow import parquet

from clx import ClxError
from clx.data.columns import ColumnNames
from clx.data.documents import read_documents
from clx.data.labelled import read_unlabelled
from clx.data.parallel import read_memory
from clx.io import lines
from clx.io.tables.json_rows import json_rows
from clx.io.translations.syntax import without_markup

ROWS = [{"text": 'café, "ouvert"', "label": "NA"}, {"text": "null", "label": "7"}, {"text": "a\u2028b", "label": "NA"}]
TABLE = pd.DataFrame(ROWS)
PAIRS = [("a red car", "ein rotes Auto"), ("Thank you", "Schönen Dank")]
PAIRED = pd.DataFrame(PAIRS, columns=["en", "de"])
GERMAN = "Die Rechnung wurde doppelt abgebucht"


@pytest.fixture(params=["", ".gz", ".xz", ".zip"])
def saved(request, write, tmp_path):
    """Writes files in one kind of packing, and gives the place that names them all."""

    def save(members):
        members = {name: data.encode() if isinstance(data, str) else data for name, data in members.items()}
        if request.param == ".zip":
            return write("in.zip", zipped(members | {"README": "", "__MACOSX/._a.csv": "\0"}))
        for name, content in members.items():
            write(
                f"in/{name}{request.param}",
                {"": bytes, ".gz": gzip.compress, ".xz": lzma.compress}[request.param](content),
            )
        return tmp_path / "in"

    return save


DOCUMENTS = {
    "a.csv": TABLE.to_csv(index=False),
    "a.jsonl": TABLE.to_json(orient="records", lines=True),
    "lines.json": TABLE.to_json(orient="records", lines=True),
    **{f"{way}.json": TABLE.to_json(orient=way, indent=1) for way in ("records", "columns", "index", "split", "table")},
    "list.txt": TABLE.to_json(orient="records", indent=1),
    "lists.json": json.dumps(TABLE.to_dict("list")).encode("utf-16"),
    "a.parquet": TABLE.to_parquet(),
    "a.xlsx": workbook(
        [["Read me"]],
        [
            ["Tickets, May"],
            [],
            [None, "Text", " LABEL "],
            [None, ROWS[0]["text"], "NA"],
            [],
            [None, "null", 7],
            [None, "a\u2028b", "NA"],
        ],
    ),
    "a.train": '__label__NA café, "ouvert"\r\nnull __label__7\n\n__label__NA\ta\u2028b',
}


@pytest.mark.parametrize("name", DOCUMENTS)
def test_documents(saved, name):
    place = saved({name: DOCUMENTS[name]})
    found = labelled(place)
    assert (found.texts, found.labels) == (list(TABLE.text), [[label] for label in TABLE.label])
    assert not found.multilabel
    assert read_unlabelled(place, "data.unlabelled", settings()).texts == found.texts


def test_a_folder_for_each_class(saved):
    found = labelled(saved({"sport/1.txt": "a\nb", "health/2.txt": "c"}))
    assert (found.texts, found.labels) == (["c", "a\nb"], [["health"], ["sport"]])


def test_a_zip_of_the_folder_and_one_file_of_a_zip(write):
    assert labelled(write("a.zip", zipped({"news/x/1.txt": "a", "news/y/2.txt": "b"}))).labels == [["x"], ["y"]]
    path = write("b.zip", zipped({"train.csv": "text,label\na,x", "test.csv": "text,label\nb,y"}))
    assert labelled(path / "test.csv").texts == labelled(path / "te*").texts == ["b"]


def test_fasttext_lines_with_several_labels(write):
    found = labelled(write("a.txt", "__label__a __label__b one x__label__c\ntwo\n"))
    assert (found.multilabel, found.texts, found.labels) == (True, ["one x__label__c", "two"], [["a", "b"], []])


def test_sheets_that_are_not_read_are_named(write):
    found = labelled(write("a.xlsx", workbook([["text", "label"], ["a", "x"]], [["text", "label"], ["b", "y"]])))
    assert found.texts == ["a"]
    assert "not 'page 1'" in found.notes[0]


def test_what_is_skipped_or_merged_is_counted(write):
    found = labelled(write("a.csv", "text,label\na,Sport\nb,sport\nc,sport \nd,\n,nan\ne,nan\n,\n"))
    assert found.labels == [["sport"]] * 3 + [["nan"]]
    assert found.notes == [
        "data.train: rows skipped with no label: 1.",
        "data.train: rows skipped with no text: 1.",
        "data.train: read the label 'Sport' as 'sport'.",
    ]


JSON = st.recursive(
    st.none() | st.integers() | st.text(),
    lambda inner: st.lists(inner) | st.dictionaries(st.text(), inner),
    max_leaves=5,
)


@hypothesis.settings(max_examples=50)
@given(st.lists(JSON, max_size=5), st.integers(1, 9), st.sampled_from([None, 1]))
def test_a_json_list_is_the_same_wherever_it_is_cut(tmp_path_factory, values, size, indent):
    path = tmp_path_factory.getbasetemp() / "cut.json"
    path.write_text(
        json.dumps([value if isinstance(value, int) else {"text": value} for value in values], indent=indent)
    )
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(lines, "_READ", size)
        patch.setattr("clx.io.tables.json_values.BLOCK_BYTES", size)
        blocks = json_rows(path, lines.read_pieces(path, "utf-8"), bool)
        assert [text for block in blocks for text in block.cells("text")] == values


XLIFF_1 = """<xliff version="1.2" xmlns="urn:oasis:names:tc:xliff:document:1.2">
<file source-language="en-US" target-language="de"><body>
<group><trans-unit><source>a <g id="1">red</g> car</source><target>ein <bpt>&lt;b&gt;</bpt>rotes Auto</target>
<alt-trans><source>a car</source><target>ein Auto</target></alt-trans></trans-unit></group>
<group translate="no"><trans-unit><source>ACME</source><target>ACME</target></trans-unit></group>
<trans-unit><source>New</source><target state="needs-translation">New</target></trans-unit>
<trans-unit><source>Newer</source></trans-unit></body></file>
<file source-language="de" target-language="en"><body>
<trans-unit><source><mrk>Schönen</mrk> Dank</source><target>Thank you</target></trans-unit></body></file></xliff>"""
XLIFF_2 = """<xliff version="2.0" xmlns="urn:oasis:names:tc:xliff:document:2.0" srcLang="en" trgLang="de"><file>
<unit><originalData><data id="1">&lt;br&gt;</data></originalData>
<segment><source>a <pc id="1">red</pc> car</source><target>ein rotes<ph id="1"/>Auto</target></segment>
<ignorable><source>-</source><target>-</target></ignorable>
<segment><source>Thank you</source><target>Schönen Dank</target></segment></unit>
<unit translate="no"><segment><source>ACME</source><target>ACME</target></segment></unit></file></xliff>"""
PO = r"""msgid ""
msgstr "Language: de_DE\nContent-Type: text/plain; charset=ISO-8859-1\n"

msgctxt "garage"
msgid "a %s red car"
msgid_plural "Thank "
"you"
msgstr[0] "ein %s rotes Auto"
msgstr[1] "Schönen Dank"

#, fuzzy
msgid "Open"
msgstr "Zu"

msgid "Empty"
msgstr ""

#~ msgid "Old"
#~ msgstr "Alt"
"""


@pytest.mark.parametrize(
    "members",
    [
        {"m.tmx": tmx(*([("en", a), ("de", b)] for a, b in PAIRS))},
        {"m.xlf": XLIFF_1},
        {"m.xliff": XLIFF_2.encode("utf-16")},
        {"m.po": PO.encode("latin-1")},
        {"pt/de.po": "".join(f'msgid "{a}"\r\nmsgstr "{b}"\r\n' for a, b in PAIRS).encode("utf-8-sig")},
        {"B.de-en.en": "\n".join(PAIRED.en), "B.de-en.de": "\n".join(PAIRED.de), "B.de-en.xml": "", "LICENSE": ""},
        {"en-de.tsv": PAIRED.to_csv(sep="\t", index=False, header=False)},
        {"en-de.tsv": "Our memory\n" + PAIRED[["de", "en"]].to_csv(sep="\t", index=False)},
        {"m.xlsx": workbook([["Key", "EN-GB", "deu"], *([number, *pair] for number, pair in enumerate(PAIRS))])},
        {"m.json": PAIRED.to_json(orient="records")},
        {"m.parquet": pd.DataFrame({"id": ["1", "2"], "translation": PAIRED.to_dict("records")}).to_parquet()},
    ],
    ids=min,
)
def test_pairs(saved, members):
    assert pairs(saved(members)) == PAIRS


def test_skipped_entries_are_counted(write):
    notes = read_memory([write("m.po", PO, "latin-1"), write("m.xlf", XLIFF_1)], "utf-8").notes
    assert notes[0].endswith("m.po skipped: 1 fuzzy, 1 untranslated, 1 obsolete.")
    assert notes[1].endswith('m.xlf skipped: 1 marked translate="no", 2 untranslated.')
    with pytest.raises(ClxError, match=r"All 1 entries of .* are untranslated"):
        read_memory(write("de.po", 'msgid "a"\nmsgstr ""\n'), "utf-8")


def test_a_po_text_may_hold_a_line_separator(write):
    assert pairs(write("de.po", 'msgid "a\u2028b"\nmsgstr "c\u0085\\"d\\""\n')) == [("a\u2028b", 'c\u0085"d"')]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("Hi {0}, {name} {{ user.id }} ${sum} {n:>3} {} end", "Hi , end"),
        ("%s of %1$d, %(count)s %{name} %.2f %@ end", "of , end"),
        ('&lt;b&gt;r&lt;/b&gt;ed<br/>car <a href="https://example.org/x">now</a>', "red car now"),
        ("Tom &amp;amp; Jerry&apos;s&nbsp;caf&#233;", "Tom & Jerry's café"),
        *(
            (text, text)
            for text in ("50% of a < b and c > d", "%50'si R&D", "20%des", "{a whole remark}", "<me@example.org>")
        ),
    ],
)
def test_placeholders_and_html_are_not_words(text, words):
    assert without_markup(text) == words


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.json", '[{"text": "a", "label": "x"},\n{"text": "b" "label": "y"}]', "a.json, line 2: not valid JSON"),
        ("a.json", '[{"text": "a", "label": "x"}\n', "a.json, line 2: not valid JSON"),
        ("a.json", '[{"text": "a", "label": "x"}] {}', "more after the list"),
        ("a.xlsx", "text,label", "a.xlsx is cut short, damaged, or not"),
        ("a.xlsx", zipped({"a.txt": ""}), "not a workbook"),
        ("a.xlsx", workbook([["body", "label"]]), "no 'text' column. It has 'body', 'label'"),
        ("a.xlsx", workbook([]), "a.xlsx is empty"),
        ("a.parquet", DOCUMENTS["a.parquet"][:-9], "a.parquet is cut short"),
        ("a.csv.gz", gzip.compress(b"text,label\na,b\n")[:-9], "a.csv.gz is cut short"),
        ("a.csv.xz", "text,label", "a.csv.xz is cut short"),
        ("a.zip", "text,label", "a.zip is cut short"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_documents_are_named(write, name, content, message):
    with pytest.raises(ClxError, match=message):
        labelled(write(name, content))


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("de.po", 'msgid "a"\nmsgstr "b\n', "de.po, line 2: not valid PO"),
        ("de.po", 'msgid "a"\nwhat "b"\n', "de.po, line 2: not valid PO"),
        ("app.po", 'msgid "a"\nmsgstr "b"\n', "does not name its language"),
        ("m.xlf", tmx(), "is not XLIFF"),
        ("m.xlf", XLIFF_2[:-5], "m.xlf, line 6: not valid XML"),
        ("m.tmx", "", "m.tmx, line 1: not valid XML"),
    ],
    ids=lambda value: value[:20],
)
def test_bad_pairs_are_named(write, name, content, message):
    with pytest.raises(ClxError, match=message):
        pairs(write(name, content))


def _cells(path):
    header, *rows = openpyxl.load_workbook(path).active.iter_rows()
    assert all(cell.data_type != "f" for row in (header, *rows) for cell in row)
    return [{name.value: cell.value for name, cell in zip(header, row, strict=True)} for row in rows]


WRITTEN = {
    "out.json": lambda path: json.loads(path.read_text("utf-8")),
    "out.parquet": lambda path: parquet.read_table(path).to_pylist(),
    "out.xlsx": _cells,
}


@pytest.mark.parametrize("name", WRITTEN)
def test_predictions_are_written_as_they_were_read(command, sample_folder, write, tmp_path, monkeypatch, name):
    monkeypatch.setattr(lines, "_READ", 50)
    monkeypatch.setattr(lines, "BLOCK_BYTES", 50)
    rows = [{"id": "007", "text": GERMAN, "n": 1}, {"id": "1e5", "text": "=1+1", "n": 2.5}]
    rows += [{"id": "<r>a</r>", "text": "{=A1}", "n": None, "=late": "https://example.org"}]
    assert (
        command("predict", sample_folder, write("in.jsonl", "\n".join(map(json.dumps, rows))), "-o", name).status == 0
    )
    written = WRITTEN[name](tmp_path / name)
    assert [{key: row[key] for key in given} for row, given in zip(written, rows, strict=True)] == rows
    assert list(written[-1]) == ["id", "text", "n", "=late", "predicted", "confidence", "language", "abstain_reason"]
    assert [row["predicted"] for row in written] == ["billing", None, None]
    assert command("predict", sample_folder, write("none.csv", "text\n"), "-o", name).status == 0
    assert WRITTEN[name](tmp_path / name) == []


@pytest.mark.parametrize("name", ["out.parquet", "out.csv", "out.json", "out.xlsx"])
def test_typed_columns_reach_every_format(command, sample_folder, tmp_path, name):
    row = {"id": 2**60, "day": datetime.date(2024, 2, 1), "sum": decimal.Decimal("1.50"), "meta": {"a": [1.5]}}
    row |= {"at": datetime.datetime(2024, 2, 1, 9, tzinfo=datetime.UTC), "raw": b"\xff", "text": GERMAN}
    parquet.write_table(pa.Table.from_pylist([row]), tmp_path / "in.parquet")
    assert command("predict", sample_folder, "in.parquet", "-o", name).status == 0
    [block] = read_documents(tmp_path / name, ColumnNames([["id", "day", "sum"]], [["predicted"]], []), "utf-8")
    assert (block.texts, block.labels) == ([f"{2**60}\n2024-02-01\n1.50"], ["billing"])
    if name == "out.parquet":
        assert WRITTEN[name](tmp_path / name)[0].items() >= row.items()


def test_a_column_of_several_types_is_text_in_parquet(command, sample_folder, write, tmp_path):
    path = write("in.jsonl", '{"text": "a", "x": 1, "y": {}}\n{"text": "\\ud83d", "x": ["b"]}')
    assert command("predict", sample_folder, path, "-o", "out.parquet").status == 0
    written = parquet.read_table(tmp_path / "out.parquet").to_pydict()
    assert (written["x"], written["y"]) == (["1", '["b"]'], ["{}", None])


def test_a_text_too_long_for_a_cell_is_not_cut(command, sample_folder, write, tmp_path):
    assert (
        "Row 1 has a text too long"
        in command("predict", sample_folder, write("a.txt", "a" * 40_000), "-o", "o.xlsx").status
    )
    assert not (tmp_path / "o.xlsx").exists()


def catalogue(charset, translation):
    return f'msgid ""\nmsgstr "Content-Type: text/plain; charset={charset}\\n"\n\nmsgid "a"\nmsgstr "{translation}"\n'


@pytest.mark.parametrize(
    ("charset", "text"), [("CP932", "表示①"), ("CP949", "똠방각하"), ("CP950", "許功蓋"), ("KOI8-T", "ҳисоб")]
)
def test_po_in_the_charsets_of_gettext(write, charset, text):
    assert pairs(write("de.po", catalogue(charset, text), charset)) == [("a", text)]
    assert labelled(write("a.csv", f"text,label\n{text},x", charset), encoding=charset).texts == [text]


@pytest.mark.parametrize("charset", ["zip", "VISCII"])
def test_a_charset_that_cannot_be_read_is_named(write, charset):
    with pytest.raises(ClxError, match=f"de.po: '{charset}' is not a known encoding"):
        pairs(write("de.po", catalogue(charset, "b")))


@pytest.mark.parametrize(
    ("charset", "written", "text"),
    [
        ("UTF-8", r"Gr\303\274\xc3\x9F\145 für", "Grüße für"),
        ("UTF-8", 'M\\303"\n"\\244rz', "März"),
        ("UTF-8", r"a\42b\134n\ac\\101\\x41\1011", 'a"b\\n\ac\\101\\x41A1'),
        ("ISO-8859-2", r"\xb3\363d\274", "łódź"),
        ("CP932", r"\203e", "テ"),
    ],
)
def test_po_escapes_are_bytes_of_its_charset(write, charset, written, text):
    assert pairs(write("de.po", catalogue(charset, written), charset)) == [("a", text)]


def test_po_escapes_that_make_no_character_are_named(write):
    with pytest.raises(ClxError, match=r"de\.po, line 4: .* not valid UTF-8"):
        pairs(write("de.po", catalogue("UTF-8", r"\344")))


@pytest.mark.parametrize(
    ("deleted", "added"),
    [
        ('mtype="x-sdl-deleted"', 'mtype="x-sdl-added"'),
        ('mtype="x-sdl-feedback-deleted"', 'mtype="x-sdl-feedback-added"'),
        ('mtype="x-mq-tc" mq:tctype="del"', 'mtype="x-mq-tc" mq:tctype="ins"'),
    ],
)
def test_tracked_changes_are_accepted_and_untranslated_sentences_left_out(write, deleted, added):
    content = f"""<xliff xmlns:mq="MQXliff"><file source-language="en" target-language="de"><trans-unit>
<source>A red car. Not yet. Copied. ACME</source>
<seg-source><mrk mtype="seg" mid="1">A red car.</mrk> <mrk mtype="seg" mid="2">Not yet.</mrk>
<mrk mtype="seg" mid="3">Copied.</mrk> <mrk mtype="seg" mid="4">ACME</mrk></seg-source>
<target><mrk mtype="seg" mid="1">Ein <mrk {deleted}><g>blau</g></mrk><mrk {added}>rot</mrk>es Auto.</mrk>
<mrk mtype="seg" mid="2"/><mrk mtype="seg" mid="3">Copied.</mrk> <mrk mtype="seg" mid="4">ACME</mrk></target>
<sdl:seg-defs xmlns:sdl="sdl"><sdl:seg id="3" origin="source"/><sdl:seg id="4" conf="Translated"/></sdl:seg-defs>
</trans-unit></file></xliff>"""
    assert pairs(write("m.sdlxliff", content)) == [("A red car. ACME", "Ein rotes Auto. ACME")]


def test_in_xliff_2_a_copy_is_a_pair_only_past_the_initial_state(write):
    segments = [
        (' state="initial"', "a", "a"),
        ("", "b", "b"),
        (' state="final"', "c", "c"),
        (' state="initial"', "d", "e"),
    ]
    unit = "".join("<segment{}><source>{}</source><target>{}</target></segment>".format(*parts) for parts in segments)
    path = write("m.xlf", f'<xliff srcLang="en" trgLang="de"><file><unit>{unit}</unit></file></xliff>')
    assert pairs(path) == [("c", "c"), ("d", "e")]


@pytest.mark.parametrize("name", ["a.csv", "a.jsonl", "a.parquet"])
def test_blank_labels_are_asked_about_and_an_empty_list_is_no_class(write, command, name):
    def table(cells, name=name):
        frame = pd.DataFrame({"text": [f"text {number}" for number in range(len(cells))], "labels": cells})
        writers = {"csv": frame.to_csv, "jsonl": lambda: frame.to_json(orient="records", lines=True)}
        return write(name, writers.get(name.partition(".")[2], frame.to_parquet)())

    assert labelled(table([["a", "b"], []] * 10)).labels == [["a", "b"], []] * 10
    large = table([["a"]] * 190 + [None] * 10, "large.jsonl")
    assert labelled(large).labels.count([]) == 10
    half = table([["a", "b"], [], None, None] * 3)
    with pytest.raises(ClxError, match=rf"6 of the 12 rows of .*{name} .*blank_labels=skip.*blank_labels=no_class"):
        labelled([large, half])
    assert labelled(half, blank_labels="skip").labels == [["a", "b"], []] * 3
    assert labelled(half, blank_labels="no_class").labels == [["a", "b"], [], [], []] * 3
    assert "would stop" in command("inspect", half).status
    assert "6 multi-label documents" in command("inspect", half, "--blank-labels", "skip").out
