"""Interface syntax is not text, and prose that resembles it is."""

import time

import pytest

from clx.io.translations.syntax import without_markup, without_references


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("{n, plural, =0 {No parcel} one {# parcel} other {# parcels}}", "No parcel parcel parcels"),
        ("Send {n,plural,offset:1 one{it to {name}} other{{n} of them}} now", "Send it to of them now"),
        (
            "{who, select, female {{n, plural, one {her cat} other {her cats}}} other {theirs}}",
            "her cat her cats theirs",
        ),
        ("The {n, selectordinal, one {#st} other {#th}} day", "The st th day"),
        ("Open file{n, plural, one {} other {s}}.", "Open file files."),
        ("{a, select, x {one} other {one}} and {b, plural, other {'{'two}}", "one and '{'two"),
        ("{VAR_PLURAL, plural, =1 {just now} other {{{minutes}} minutes ago}}", "just now minutes ago"),
        ("{0,choice,0#no files|1#one file|1<{0,number,integer} files}", "no files one file files"),
        ("On {day, date, ::yyyyMMdd} pay %<sum>.2f, %count% or <0>%#@n@</0> %r", "On pay , or"),
        ("&File", "File"),
        ("E&xit", "Exit"),
        ("Save &As...", "Save As..."),
        ("&amp;Öffnen", "Öffnen"),
        ("Ein&stellungen…", "Einstellungen…"),
        ("Drag && &drop", "Drag && drop"),
        (
            "&Show the hidden files whenever this dialog is opened.",
            "Show the hidden files whenever this dialog is opened.",
        ),
        ("_File", "File"),
        ("Speichern _unter", "Speichern unter"),
        ("Pr_eferences", "Preferences"),
        ("Datei ö_ffnen", "Datei öffnen"),
        ("ข้อ&ความ", "ข้อความ"),
        ("ファイル(&F)", "ファイル"),
        ("打开 (_O)...", "打开..."),
        ("R&D (&R)", "R&D"),
    ],
)
def test_syntax_is_removed(text, words):
    assert without_markup(text) == words


@pytest.mark.parametrize(
    "text",
    [
        "R&D",
        "Our r&d team",
        "AT&T and Q&A",
        "Tom & Jerry",
        "Barnes&Noble",
        "Cheap B&Bs",
        "We danced to rock&roll all night.",
        "example.org/?a=1&b=2",
        "Invalid user_id",
        "Set MAX_SIZE",
        "Open My_file.txt",
        "Write to Ann_lee@example.org",
        "This is _very_ good",
        "Sign here: ______",
        "It costs $5, or 20% less",
        "{n, plural, one {never closed}, he said {",
    ],
)
def test_prose_is_kept(text):
    assert without_markup(text) == text


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("{0} None|]1,Inf[ Many|[2,*] More", "None| Many| More"),
        ("Add ^[%lld item](inflect: true) to %1", "Add item to"),
        ("Only $10.50 at 10:30, 100%% sure. Note:this", "Only $10.50 at 10:30, 100% sure. Note:this"),
    ],
)
def test_the_placeholders_of_apps(text, words):
    assert without_references(text) == words


@pytest.mark.parametrize("piece", ["{a, plural, b {", "{a, select, b {c}}", "{ ", "a-", "&a ", "%a", "$t(", "^[", "| "])
def test_a_hostile_text_takes_little_time(piece):
    started = time.process_time()
    for size in (19_000, 300_000):
        without_references(piece * (size // len(piece)) + "_a")
    assert time.process_time() - started < 3
