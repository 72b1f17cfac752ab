"""What holds for any text, and for any run."""

import csv
import json
import os
import subprocess
import sys
import unicodedata
from functools import cache
from itertools import groupby

import numpy as np
import pytest
import regex
from common import assert_same_up_to_column_order, run_main
from hypothesis import example, given, settings
from hypothesis import strategies as st
from sklearn.feature_extraction.text import TfidfVectorizer

import clx
from clx.model.storage import save
from clx.text.featuriser import Features
from clx.text.means import Means
from clx.text.pieces import Pieces
from clx.text.rewriting import Rewriter
from clx.text.spellings import ARABIC, chinese_variants
from clx.text.stems import Stems

# Most of Unicode is unassigned, so the scripts that are in use are drawn more often.
CHARACTERS = st.characters(exclude_categories=[]) | st.characters(max_codepoint=0x33FF) | st.sampled_from("ab \0\ud800")
VARIANTS = str.maketrans(ARABIC | chinese_variants())
WORDS = "Die Rechnung wurde doppelt abgebucht mi paquete no ha llegado the password is wrong"
TEXTS = st.lists(st.text(CHARACTERS, max_size=8) | st.sampled_from(WORDS.split()), max_size=12).map(" ".join)


def kind(character):
    def has(pattern):
        return regex.match(pattern, character, flags=regex.VERSION1)

    accent = r"[\p{M}&&[\p{Inherited}\p{Common}\p{Cyrillic}\p{Arabic}\p{Hebrew}]--[\u3099\u309a]]"
    if has(r"[\p{Default_Ignorable_Code_Point}\u0640\p{Emoji_Modifier}\U000323ff-\U0010ffff]") or has(accent):
        return "ignored"
    if has(r"[\p{Extended_Pictographic}\p{Regional_Indicator}--[©®\p{L}]]") and not unicodedata.decomposition(
        character
    ):
        return "han"
    if not has(r"[\p{L}\p{M}\p{Nd}\p{Nl}]"):
        return None
    if has(r"[\p{Han}\p{scx=Hiragana}\p{scx=Katakana}]"):
        return "han"
    return "thai" if has(r"[[\p{L}\p{M}]&&[\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}]]") else "word"


@cache
def folded(character):
    if kind(character) in (None, "ignored"):
        return "" if kind(character) else " "
    if character.isdecimal():
        return str(int(character))
    parts = unicodedata.normalize("NFKD", unicodedata.normalize("NFKD", character).replace("\u0345", "").casefold())
    bare = (
        regex.fullmatch(r"LATIN SMALL LETTER (?:DOTLESS )?([A-Z])( WITH .*)?", unicodedata.name(c, "")) for c in parts
    )
    letters = "".join(
        match[1].lower() if match else c for c, match in zip(parts, bare, strict=True) if kind(c) != "ignored"
    )
    return (letters if len(letters) <= len(character.encode()) else character).translate(VARIANTS)


def features(text):
    """The default featuriser in plain Python, for any text whose words have up to 256 characters."""
    for script, characters in groupby("".join(map(folded, text)), kind):
        word, sizes = "".join(characters), [] if script is None else [1, 2] if script == "han" else [2, 3]
        if script == "word":
            yield "=" + word
            word, sizes = f"<{word}>", [4] if len(word) > 2 else []
        yield from (
            word[at : at + n] for n in ([1] if sizes and len(word) == 1 else sizes) for at in range(len(word) - n + 1)
        )


def assert_is_featurised_as_stated(texts):
    texts = [*texts, "abc"]
    expected = TfidfVectorizer(analyzer=lambda text: list(features(text)), sublinear_tf=True).fit_transform(texts)
    assert_same_up_to_column_order(Features(4, 1).fit(texts).matrix(texts), expected)


@given(st.lists(st.text(CHARACTERS, max_size=30), max_size=6))
def test_the_compiled_featuriser_equals_plain_python_on_any_text(texts):
    assert_is_featurised_as_stated(texts)


def test_and_on_every_character_that_folding_changes():
    changed = [
        c for c in map(chr, range(0x30000)) if unicodedata.normalize("NFKD", c).casefold() != c and c.isprintable()
    ]
    others = [c for c in changed if not "가" <= c <= "힣"]
    assert_is_featurised_as_stated([" ".join(f"a{c}b" for c in others[first::40]) for first in range(40)])


@given(st.lists(TEXTS, max_size=8))
def test_tokens_are_rewritten_as_python_would(texts):
    def rewrite(lines):
        return "".join(f"{token[::-1]}{len(token)}" * (token != "a") + "\n" for token in lines.split("\n")[:-1])

    expected = ["".join(rewrite(f"{token}\n") for token in regex.findall(r"[^\0- ]+", text)) for text in texts]
    rewriter = Rewriter(rewrite)
    assert list(rewriter(texts)) == list(rewriter(texts)) == expected
    from_utf8 = Rewriter(str)(rewriter(texts))
    assert list(from_utf8) == [regex.sub(r"^\n+|(?<=\n)\n+", "", lines) for lines in expected]


def test_more_tokens_than_a_rewriter_remembers(monkeypatch):
    monkeypatch.setattr("clx.text.rewriting._MOST_TOKENS", 64)
    monkeypatch.setattr("clx.text.rewriting._BLOCK", 16)
    texts = [" ".join(map(str, row)) for row in np.random.default_rng(0).integers(500, size=(50, 20))]
    assert list(Rewriter(str)(texts)) == [text.replace(" ", "\n") + "\n" for text in texts]


@pytest.fixture(scope="module")
def reloaded(model, tmp_path_factory):
    folder = tmp_path_factory.mktemp("reloaded")
    save(model, folder)
    return clx.load(folder)


@settings(max_examples=60)
@given(st.lists(TEXTS, min_size=1, max_size=8), st.sampled_from([None, "de"]), st.integers(1, 4), st.integers(0, 99))
def test_scores_depend_on_no_batch_order_threads_or_saving(model, reloaded, texts, language, threads, seed):
    alone = np.concatenate([model.predict_proba([text], language, threads=1) for text in texts])
    order = np.random.default_rng(seed).integers(len(texts), size=4000 if seed % 4 == 0 else 9)
    assert (reloaded.predict_proba([texts[row] for row in order], language, threads) == alone[order]).all()
    assert [model.predict([text], language)[0] for text in texts] == model.predict(texts, language)


@settings(max_examples=15)
@given(st.lists(TEXTS, max_size=6))
@example(["", " ", '"', "a\r\nb", "\u2028", "\0", "null"])
def test_every_input_row_gives_one_output_row(model, sample_folder, tmp_path_factory, texts):
    folder, texts = tmp_path_factory.mktemp("rows"), [regex.sub(r"\p{Cs}", "?", text) for text in texts]
    rows = [{"id": str(number), "text": text} for number, text in enumerate(["first", *texts])]
    (folder / "in.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    with (folder / "in.csv").open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([["id", "text"], *(row.values() for row in rows)])
    labels = model.predict(["first", *texts])
    for name in ("in.jsonl", "in.csv"):
        assert run_main("predict", sample_folder, folder / name, "-o", folder / "out.jsonl") == 0
        written = map(json.loads, (folder / "out.jsonl").read_bytes().splitlines())
        assert [(record["id"], record["text"], record["predicted"]) for record in written] == [
            (*row.values(), label) for row, label in zip(rows, labels, strict=True)
        ]


@pytest.mark.parametrize("kind", [Features(4, 1), Stems(1, True), Pieces(60, 1), Means(1)], ids=str)
def test_spellings_of_one_word_get_the_same_scores(kind):
    phi = kind.learn([("en", ["café invoices", "the other word"])])
    rows = phi.matrix(["café invoices", "cafe\u0301 in\u00advo\u200bi\ufeffce\u200ds"]).toarray()
    assert rows[0].any()
    assert (rows[0] == rows[1]).all()


def test_sentences_in_related_languages_get_a_right_label_or_none_and_other_subjects_keep_theirs(model):
    lacking = [
        "Ik kan niet inloggen en de factuur is twee keer afgeschreven",
        "Je ne peux pas me connecter à mon compte depuis hier",
        "Non riesco ad accedere al mio account e la fattura è sbagliata",
        "Jag kan inte logga in och mitt paket har inte kommit",
    ]
    right = [{"account", "billing"}, {"account"}, {"account", "billing"}, {"account", "shipping"}]
    assert all(label in {None, *labels} for label, labels in zip(model.predict(lacking), right, strict=True))
    assert model.predict([" ".join([text] * 4) for text in lacking[:2]]) == [None, None]
    known = [
        "The glacier retreated by forty metres in the summer of 2019",
        "Der Gletscher ist im Sommer 2019 um vierzig Meter geschrumpft",
        "El glaciar retrocedió cuarenta metros en el verano de 2019",
    ]
    assert model.detect(known) == ["en", "de", "es"]


def test_runs_agree_whatever_the_hash_seed_and_open_no_connection(tmp_path, sample_folder, train):
    script = """
import sys
from clx.cli.main import main
events = []
watched = ("socket.connect", "socket.sendto", "socket.sendmsg", "socket.getaddrinfo", "socket.gethostbyname")
sys.addaudithook(lambda event, arguments: event in watched and events.append(event))
for name, settings in (("default", []), ("stems", ["features=stems", "data.languages=[de]", "data.test=null"])):
    main(["train", f"output={name}", "device=cpu", *settings])
sys.audit("socket.connect")  # to show that the hook hears
sys.exit(events != ["socket.connect"] and str(events))
"""
    environment = os.environ | {"PYTHONHASHSEED": "2" if os.environ.get("PYTHONHASHSEED") == "1" else "1"}
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, env=environment, check=True, timeout=280)
    train("device=cpu", "features=stems", "data.languages=[de]", "data.test=null")
    for there, here in ((tmp_path / "default", sample_folder), (tmp_path / "stems", tmp_path / "model")):
        assert (there / "model.safetensors").read_bytes() == (here / "model.safetensors").read_bytes()
