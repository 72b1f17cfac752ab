"""The files that apps keep their strings in: each format's own syntax, and how files are joined."""

import json
import plistlib
import struct

import pytest
from common import pairs, zipped

from clx import ClxError
from clx.data.parallel import read_memory

ENGLISH = {"late": "Your parcel is late", "ready": "Your invoice is ready"}
GERMAN = {"late": "Ihr Paket ist verspätet", "ready": "Ihre Rechnung ist fertig"}
PAIRS = list(zip(ENGLISH.values(), GERMAN.values(), strict=True))
FILES = [("One file", "Eine Datei"), ("files", "Dateien")]


@pytest.fixture
def app(write, tmp_path):
    def save(files):
        for name, content in files.items():
            write(f"app/{name}", json.dumps(content) if isinstance(content, dict | list) else content)
        return tmp_path / "app"

    return save


def notes(place):
    return "\n".join(read_memory(place, "utf-8").notes)


def resources(body, attributes=""):
    return f'<resources xmlns:xliff="urn:oasis:names:tc:xliff:document:1.2" {attributes}>\n{body}</resources>'


def android(texts):
    return resources("".join(f'<string name="{key}">{text}</string>\n' for key, text in texts.items()))


def apple(texts):
    return "".join(f'"{key}" = "{text}";\n' for key, text in texts.items())


def java(texts):
    return "".join(f"{key}={text}\n" for key, text in texts.items())


def yaml(texts, root=None):
    return f"{root}:\n" * bool(root) + "".join(f"  {key}: {text}\n" for key, text in texts.items())


def gettext(texts):
    return "".join(f'msgid "{key}"\nmsgstr "{text}"\n\n' for key, text in texts.items())


def xliff(texts, attributes='source-language="en"'):
    units = (f"<trans-unit><source>{key}</source><target>{text}</target></trans-unit>" for key, text in texts.items())
    return f"<xliff><file {attributes}><body>{''.join(units)}</body></file></xliff>"


def dotted(texts):
    return {f"page.{key}": text for key, text in texts.items()}


def chrome(texts):
    return json.dumps({key: {"message": text, "description": "Shown on top"} for key, text in texts.items()})


def formatjs(texts):
    return json.dumps([{"id": key, "defaultMessage": text} for key, text in texts.items()])


LAYOUTS = [
    (android, "res/values/strings.xml", "res/values-de/strings.xml"),
    (android, "res/values/labels.xml", "res/values-de-rAT/strings.xml"),
    (android, "res/values-en/strings.xml", "res/values-b+de+CH/strings.xml"),
    (android, "res/values/strings.xml", "res/values-mcc262-de-v21/strings.xml"),
    (android, "main/res/values/strings.xml", "paid/res/values-de/strings.xml"),
    (android, "strings_en.xml", "strings_de.xml"),
    (apple, "Base.lproj/Localizable.strings", "de.lproj/Localizable.strings"),
    (apple, "English.lproj/Main.strings", "German.lproj/Main.strings"),
    (java, "messages.properties", "messages_de.properties"),
    (java, "sign_in.properties", "sign_in_de_DE.properties"),
    (java, "src/messages.properties", "translated/messages_de.properties"),
    (json.dumps, "en-US.json", "de_DE.json"),
    (json.dumps, "EN.JSON", "DE.JSON"),
    (json.dumps, "default.json", "de.json"),
    (json.dumps, "english.json", "german.json"),
    (json.dumps, "en-common.json", "de-common.json"),
    (json.dumps, "en/how_to.json", "de/how_to.json"),
    (json.dumps, "en/admin/app.json", "de/admin/app.json"),
    (json.dumps, "en/app.en.json", "de/app.de.json"),
    (json.dumps, "l10n/app_en.arb", "l10n/app_de.arb"),
    (chrome, "_locales/en/messages.json", "_locales/de/messages.json"),
    (formatjs, "lang/en.json", "lang/de.json"),
    (yaml, "messages+intl-icu.en.yaml", "messages+intl-icu.de.yml"),
    (gettext, "en/LC_MESSAGES/app.po", "de/LC_MESSAGES/app.po"),
    (xliff, "messages.en.xlf", "messages.de.xlf"),
    (lambda texts: gettext(dotted(texts)), "en.po", "de.po"),
]


@pytest.mark.parametrize(("form", "source", "target"), LAYOUTS, ids=[layout[2] for layout in LAYOUTS])
@pytest.mark.parametrize("saved", ["utf-8", "utf-8-sig", "utf-16", "zip"])
def test_files_are_joined_on_their_keys(app, write, form, source, target, saved):
    files = {source: form(ENGLISH), target: form(dict(reversed(GERMAN.items())))}
    if saved == "zip":
        assert pairs(write("app.zip", zipped(files))) == PAIRS
    else:
        assert pairs(app({name: text.replace("\n", "\r\n").encode(saved) for name, text in files.items()})) == PAIRS


@pytest.mark.parametrize(
    ("folder", "tag"),
    [("pt-rBR", "pt"), ("b+sr+Latn", "sr-Latn"), ("in", "id"), ("fil-land", "fil"), ("b+es+419", "es")],
)
def test_androids_locales(app, folder, tag):
    files = {"values/s.xml": android(ENGLISH), f"values-{folder}/s.xml": android(GERMAN)}
    for other in ("night", "v21", "car", "sw600dp-land", "en-rXA"):
        files[f"values-{other}/s.xml"] = android({"late": "Something else"})
    sides = {f"{side.language}-{side.script}".strip("-"): side for side in read_memory(app(files), "utf-8").sides()}
    assert sides.keys() == {"en", tag}
    assert list(sides[tag].texts) == list(GERMAN.values())
    assert list(sides["en"].texts) == list(ENGLISH.values())


def test_androids_syntax(app):
    english = r"""
<string name="quoted">"It's   here"</string>
<string name="escaped">Don\'t say \"caf\u00e9\"\nagain\? \@home</string>
<string name="styled">A <b>r</b>ed car for <xliff:g id="who" example="Bob">%1$s</xliff:g></string>
<string name="html"><![CDATA[Read the <a href="https://example.org">terms</a>]]></string>
<string name="brand" translatable="false">Acme</string>
<string name="alias">@string/quoted</string>
<string name="device" product="tablet">Tablet</string><string name="device">Phone</string>
<!-- <string name="old">Old</string> --><color name="red">#f00</color>
<plurals name="files"><item quantity="one">One file</item><item quantity="other">%d files</item></plurals>
<string-array name="sizes"><item>Small</item><item>@string/device</item><item>Large</item></string-array>
<string-array name="days"><item>Monday</item><item>Tuesday</item></string-array>"""
    texts = {"quoted": "a", "escaped": "b", "styled": "c", "html": "d", "brand": "e", "alias": "f", "old": "g"}
    german = android(texts | {"device": "Telefon"}).replace(
        "</resources>",
        """<plurals name="files"><item quantity="other">%d Dateien</item>
<item quantity="one">Eine Datei</item></plurals>
<string-array name="sizes"><item>Klein</item><item>@string/device</item><item>Groß</item></string-array>
<string-array name="days"><item>Dienstag</item></string-array></resources>""",
    )
    folder = app({"values/strings.xml": resources(english), "values-de/strings.xml": german})
    assert pairs(folder) == [
        ("It's here", "a"),
        ('Don\'t say "café" again? @home', "b"),
        ("A red car for", "c"),
        ("Read the terms", "d"),
        ("Phone", "Telefon"),
        *FILES,
        ("Small", "Klein"),
        ("Large", "Groß"),
    ]
    assert '1 marked translatable="false", 7 in only one language' in notes(folder)


def test_plural_forms_that_the_languages_do_not_share(app):
    forms = {
        "en": {"one": "file", "other": "files"},
        "ru": {"one": "файл", "few": "файла", "many": "файлов", "other": "файла"},
        "ja": {"other": "ファイル"},
    }
    folder = app({f"{code}.json": {f"n_{form}": text for form, text in own.items()} for code, own in forms.items()})
    assert pairs(folder, "ru") == [("file", "файл"), ("files", "файла"), ("files", "файлов")]
    assert pairs(folder, "ja") == [("file", "ファイル"), ("files", "ファイル")]


def test_the_numbered_plurals_of_older_i18next(app):
    folder = app({"en.json": {"n": "file", "n_plural": "files"}, "ru.json": {"n_0": "файл", "n_1": "файла"}})
    assert pairs(folder, "ru") == [("file", "файл"), ("files", "файла")]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "utf-16-le", "utf-16-be"])
def test_apples_strings(app, encoding):
    english = r"""/* "old" = "Old"; */
"url" = "See a//b /* not a comment */"; // a comment
bare.key = "Say \"caf\U00e9\"\n\UD83D\UDE00 to %1$@";
"long"
  = "Two
lines" ;
"""
    german = apple({"old": "a", "url": "b", "bare.key": "c", "long": "d"})
    folder = app({"en.lproj/L.strings": english.encode(encoding), "de.lproj/L.strings": german})
    assert pairs(folder) == [("See a//b /* not a comment */", "b"), ('Say "café" 😀 to', "c"), ("Two lines", "d")]


@pytest.mark.parametrize("kind", [plistlib.FMT_XML, plistlib.FMT_BINARY])
def test_apples_plural_rules_replace_their_plain_strings(app, kind):
    def rule(template, one, other):
        forms = {"NSStringFormatSpecTypeKey": "NSStringPluralRuleType", "NSStringFormatValueTypeKey": "d"}
        entry = {"NSStringLocalizedFormatKey": template, "n": forms | {"one": one, "other": other}}
        return plistlib.dumps({"files": entry}, fmt=kind)

    files = {"en.lproj/L.stringsdict": rule("Delete %#@n@", "one file", "%d files")}
    files["de.lproj/L.stringsdict"] = rule("%1$#@n@ löschen", "Eine Datei", "%d Dateien")
    files["en.lproj/L.strings"] = plistlib.dumps(ENGLISH | {"files": "unused"}, fmt=kind)
    files["de.lproj/L.strings"] = apple(GERMAN | {"files": "ungenutzt"})
    assert pairs(app(files)) == [("Delete one file", "Eine Datei löschen"), ("Delete files", "Dateien löschen"), *PAIRS]


def test_a_string_catalogue(write):
    def unit(text, state="translated"):
        return {"stringUnit": {"state": state, "value": text}}

    def varied(kind, **cases):
        return {"variations": {kind: {case: unit(text) for case, text in cases.items()}}}

    def inbox(template, one, other):
        return unit(template) | {"substitutions": {"n": {"argNum": 1} | varied("plural", one=one, other=other)}}

    localizations = {
        "Your parcel is late": {"de": unit(GERMAN["late"])},
        "invoice.ready": {"en": unit(ENGLISH["ready"], "new"), "de": unit(GERMAN["ready"])},
        "only.key": {"de": unit("Nur deutsch")},
        "Not yet": {"de": unit("Not yet", "new")},
        "%lld files": {
            "en": varied("plural", one="One file", other="%lld files"),
            "de": varied("plural", one="Eine Datei", other="%lld Dateien"),
        },
        "press": {"en": varied("device", mac="Click", other="Tap"), "de": varied("device", mac="Klick", other="Tipp")},
        "inbox": {"en": inbox("See %#@n@", "it", "all %arg"), "de": inbox("%#@n@ sehen", "Es", "Alle %arg")},
    }
    strings = {key: {"localizations": found} for key, found in localizations.items()}
    strings |= {"": {}, "Acme": {"shouldTranslate": False, "localizations": {"de": unit("Acme")}}}
    path = write("Localizable.xcstrings", json.dumps({"sourceLanguage": "en", "strings": strings, "version": "1.0"}))
    assert pairs(path) == [
        *PAIRS,
        *FILES,
        ("Click", "Klick"),
        ("Tap", "Tipp"),
        ("See it", "Es sehen"),
        ("See all", "Alle sehen"),
    ]


@pytest.mark.parametrize("encoding", ["utf-8", "latin-1"])
def test_javas_properties(app, encoding):
    english = "# late=No\n! ready=No\nlate : Your parcel \\\n    is late\nready Your invoice is ready\n"
    english += "a\\=b=It''s {0,choice,0#nothing|1#a file|1<{0,number} files}\n"
    german = "late=Ihr Paket ist verspätet\nready = Ihre \\u0052echnung ist\\tfertig\na\\=b=Es\n"
    folder = app({"m.properties": english, "m_de.properties": german.encode(encoding), "gradle.properties": "late=1"})
    assert pairs(folder) == [*PAIRS, ("It's nothing a file files", "Es")]


def test_json_as_frameworks_write_it(app):
    english = """{ // a comment
      "yes": "Yes", "no": "No", "size": 3, "home": "https://example.org/en",
      "a": {"b": "See $t(yes) {{- name}} at http://x", "list": ["First", "Second"], "short": ["One", "Two"],},
      "link": "Go @:a.b back, :name", "wiki": "$1 {{PLURAL:$1|page|pages}}", "vue": "car | {n} cars" }"""
    german = {"yes": "Ja", "no": "Nein", "size": 3, "home": "https://example.org/de", "a.b": "Siehe", "link": "Zurück"}
    german |= {"a": {"list": ["Erste", "Zweite"], "short": ["Zwei"]}, "wiki": "Seiten", "vue": "Auto", "@x": "Notiz"}
    assert pairs(app({"en.json": english, "de.json": german})) == [
        ("Yes", "Ja"),
        ("No", "Nein"),
        ("See at http://x", "Siehe"),
        ("First", "Erste"),
        ("Second", "Zweite"),
        ("Go back,", "Zurück"),
        ("page pages", "Seiten"),
        ("car | cars", "Auto"),
    ]


def test_notes_for_translators_are_no_text(app):
    arb = {"@@locale": "en", "late": ENGLISH["late"], "@late": {"description": "On top"}}
    files = {"app.arb": arb, "app_de.arb": {"@@locale": "de", "late": GERMAN["late"], "@late": {"description": "Oben"}}}
    message = {"message": "Your invoice $WHEN$ is ready", "placeholders": {"when": {"content": "$1", "example": "now"}}}
    files |= {"b/en/messages.json": {"x": message}, "b/de/messages.json": {"x": message | {"message": GERMAN["ready"]}}}
    assert pairs(app(files)) == PAIRS


def test_formatjs_compiled_to_a_tree(app):
    options = {"one": {"value": [{"type": 0, "value": "a file"}]}, "other": {"value": [{"type": 7}]}}
    compiled = [{"type": 0, "value": "Open "}, {"type": 6, "value": "count", "options": options}]
    folder = app({"en.json": {"x": compiled}, "de.json": {"x": {"defaultMessage": "Öffnen", "description": "Knopf"}}})
    assert pairs(folder) == [("Open a file", "Öffnen")]


def test_one_file_with_every_language(write):
    words = {"en": {"yes": "Yes", "no": "No"}, "de": {"yes": "Ja", "no": "Nein"}}
    assert pairs(write("all.json", json.dumps(words))) == [("Yes", "Ja"), ("No", "Nein")]
    assert pairs(write("all.yml", yaml(ENGLISH, "en") + yaml(GERMAN, "de"))) == PAIRS


@pytest.mark.parametrize("name", ["en-de.json", "de/pairs.json", "pairs.de.json"])
@pytest.mark.parametrize("layout", ["list", "data", "lines", "columns", "index"])
def test_a_table_in_json_is_still_a_table(app, name, layout):
    rows = [{"en": english, "de": german} for english, german in PAIRS]
    content = {
        "list": rows,
        "data": {"data": rows},
        "lines": "\n".join(map(json.dumps, rows)),
        "columns": {code: [row[code] for row in rows] for code in ("en", "de")},
        "index": dict(zip(ENGLISH, rows, strict=True)),
    }
    assert pairs(app({name: content[layout]})) == PAIRS


def test_rails(app):
    english = """en:
  base: &base
    yes: Yes
    no: No
  form:
    <<: *base
    no: !!str Never
    files: {one: One file, other: "%{count} files"}
    order: [:day, :month]
    format: "%B %-d, %Y"
    flag: true
    help: >
      Two
      lines
"""
    norwegian = "---\nno:\n  form:\n    yes: Ja\n    no: Aldri\n    files:\n      one: En fil\n      other: filer\n"
    norwegian += "    order: [:day, :month]\n    format: '%d. %B'\n    flag: false\n    help: To linjer\n"
    folder = app({"locales/views.yml": english, "locales/norsk/all.yml": norwegian, "database.yml": "test:\n  a: b"})
    expected = [
        ("Yes", "Ja"),
        ("Never", "Aldri"),
        ("One file", "En fil"),
        ("files", "filer"),
        ("Two lines", "To linjer"),
    ]
    assert pairs(folder, "no") == expected


@pytest.mark.parametrize(("form", "name"), [(json.dumps, "lang/de.json"), (apple, "de.lproj/Localizable.strings")])
def test_keys_that_are_the_source_text(app, form, name):
    assert pairs(app({name: form(dict(PAIRS) | {"auth.failed": "Fehler"})})) == PAIRS


def test_keys_as_sources_are_never_learned_as_english(app):
    french = {"page.late": "Votre colis est en retard", "page.ready": "page.ready"}
    folder = app({"m.de.xlf": xliff(dotted(GERMAN) | {"Thank you": "Danke"}), "m.fr.xlf": xliff(french)})
    memory = read_memory(folder, "utf-8")
    assert list(memory.texts["en"]) == ["Thank you"]
    assert list(zip(*memory.pairs("de", "fr")[:2], strict=True)) == [(GERMAN["late"], french["page.late"])]
    with pytest.raises(ClxError, match="keys have texts in no second language"):
        pairs(folder / "m.fr.xlf")


def test_a_word_list_and_british_spellings_are_not_keys(app):
    words = {"invoice": "Rechnung", "parcel": "Paket", "example.org": "example.de"}
    files = {"m.de.xlf": xliff(words), "m.en-GB.xlf": xliff({"invoice": "invoice", "parcel": "parcel", "a b": "c d"})}
    assert pairs(app(files)) == list(words.items())


def mo(entries, order="<", encoding="utf-8"):
    texts = [text.encode(encoding) for side in (entries, entries.values()) for text in side]
    at, table = 28 + 8 * len(texts), b""
    for text in texts:
        table += struct.pack(f"{order}2I", len(text), at)
        at += len(text) + 1
    header = struct.pack(f"{order}7I", 0x950412DE, 0, len(entries), 28, 28 + 8 * len(entries), 0, 0)
    return header + table + b"\0".join(texts) + b"\0"


@pytest.mark.parametrize(("order", "charset"), [("<", "UTF-8"), (">", "ISO-8859-1")])
def test_mo(app, order, charset):
    entries = {"": f"Content-Type: text/plain; charset={charset}\n", f"mail\4{ENGLISH['late']}": GERMAN["late"]}
    folder = app(
        {"de/LC_MESSAGES/app.mo": mo(entries | {"One file\0%d files": "Eine Datei\0%d Dateien"}, order, charset)}
    )
    assert pairs(folder) == [PAIRS[0], *FILES]
    assert pairs(app({"de/LC_MESSAGES/app.po": gettext(dict(PAIRS))})) == PAIRS
    assert "compiled from the PO file beside it" in notes(folder)


@pytest.mark.parametrize("name", ["ast.po", "ast/app.po", "app.ast.po", "ast_ES.po"])
def test_a_language_of_three_letters_in_a_path(app, name):
    assert pairs(app({name: gettext({"": "Language: \\n", "Invoice": "Factura"})}), "ast") == [("Invoice", "Factura")]


@pytest.mark.parametrize(
    ("root", "entry", "section", "group", "status"),
    [
        ("martif", "termEntry", "langSet", "tig", '<termNote type="administrativeStatus">{}</termNote>'),
        ("tbx", "conceptEntry", "langSec", "termSec", "<administrativeStatus>{}</administrativeStatus>"),
    ],
)
def test_tbx(write, root, entry, section, group, status):
    def terms(tag, *texts):
        inner = "".join(f"<{group}><term>{text}</term>{status.format(state)}</{group}>" for text, state in texts)
        return f'<{section} xml:lang="{tag}"><descrip type="definition">A paper</descrip>{inner}</{section}>'

    english = terms("en-US", ("in<hi>voice</hi>", "preferredTerm-admn-sts"), ("bill", "admittedTerm-admn-sts"))
    german = terms("DE", ("Faktura", "deprecatedTerm-admn-sts"), ("Rechnung", ""))
    body = f"<text><body><{entry}>{english}{german}</{entry}></body></text>"
    path = write("terms.tbx", f'<{root} xmlns="urn:iso:std:iso:30042:ed-2" xml:lang="en">{body}</{root}>')
    assert pairs(path) == [("invoice", "Rechnung"), ("bill", "Rechnung")]
    assert "1 deprecated" in notes(path)


@pytest.mark.parametrize(
    ("default", "other", "language"),
    [
        (["Save", "Cancel"], "fr", "en"),
        (list(GERMAN.values()), "en", "de"),
        (list(GERMAN.values()), "fr", "de"),
        (["Votre colis est en retard", "La facture est prête pour vous"], "de", "fr"),
        (["包裹延误了", "打开 PDF 文件"], "de", "zh"),
        (["荷物が遅れています", "請求書"], "de", "ja"),
        (["Speichern", "Abbrechen"], "en", None),
        (["Сохранить", "Отмена"], "de", None),
    ],
)
def test_the_language_of_default_strings(app, default, other, language):
    files = {"m.properties": java(dict(zip(ENGLISH, default, strict=True))), f"m_{other}.properties": java(ENGLISH)}
    if language:
        assert list(read_memory(app(files), "utf-8").pairs(language, other).source) == default
    else:
        with pytest.raises(ClxError, match=r"default strings of .* language is not clear"):
            pairs(app(files))


def test_android_may_state_the_language_of_its_default_strings(app):
    stated = 'xmlns:tools="http://schemas.android.com/tools" tools:locale="de"'
    files = {"values": "Speichern", "values-en": "Save"}
    folder = app(
        {f"{name}/s.xml": resources(f'<string name="a">{text}</string>', stated) for name, text in files.items()}
    )
    assert pairs(folder) == [("Save", "Speichern")]


def test_copies_of_the_source_are_untranslated(app):
    english = ENGLISH | {"ok": "OK", "thanks": "Thank you very much"} | {f"w{n}": "Word" + "s" * n for n in range(5)}
    german = GERMAN | {"ok": "OK", "thanks": english["thanks"]}
    folder = app({"en.json": english, "de.json": german, "fr.json": english | {"late": "En retard"}})
    assert pairs(folder) == [*PAIRS, ("OK", "OK")]
    assert pairs(folder, "fr") == [(ENGLISH["late"], "En retard")]


def test_modules_with_the_same_keys_are_kept_apart(app):
    files = {}
    for module, (english, german) in zip("ab", PAIRS, strict=True):
        files |= {
            f"{module}/res/values/s.xml": android({"t": english}),
            f"{module}/res/values-de/s.xml": android({"t": german}),
        }
    assert pairs(app(files)) == PAIRS


def test_the_rest_of_an_apps_source_is_left_alone(app):
    people = [{"id": "a b", "bio": "Likes long walks", "job": "Head of sales"}]
    files = {"src/i18n/en.json": ENGLISH, "src/i18n/de.json": GERMAN, "node_modules/x/en.json": {"a": "One"}}
    files |= {
        "node_modules/x/de.json": {"a": "Eins"},
        "package.json": {"bin": "a b", "man": "c d"},
        "people.json": people,
    }
    files |= {"tsconfig.app.json": "{ // a comment\n}", "prices.csv": "item,price\na,1\n", "ci.yml": "on: [push"}
    files |= {
        "app.ts": "let a\n",
        "app.css": "a {}\n",
        "icon.png": b"\x89\0",
        "icon.svg": "<svg/>",
        "it/data.json": people,
    }
    files |= {"res/layout/main.xml": "<LinearLayout/>", "res/values/colors.xml": resources(""), "README.md": "Hello"}
    folder = app(files)
    memory = read_memory(folder, "utf-8")
    assert {code: list(texts) for code, texts in memory.texts.items()} == {
        "en": [*ENGLISH.values()],
        "de": [*GERMAN.values()],
    }
    assert sorted(path.name for path in memory.files) == ["de.json", "en.json"]
    assert [note.partition(" (")[0] for note in memory.notes] == [
        "data.parallel: files skipped as holding no further pairs: 15"
    ]
