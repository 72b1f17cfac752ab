"""What a model stores of its training text. test_dashboards.py has what leaves the machine."""

import json

import pytest

from clx.data.settings import SAMPLE
from clx.text.folding import folding_table
from clx.text.passages import widespread
from clx.text.word_spans import census

TICKET = "This is Quorvald Zembrowski and my password is marmaladefrog"
SECRETS = ("quorvald", "zembrowski", "marmaladefrog")
COPIES = [
    TICKET,
    TICKET,
    f"Re: {TICKET.upper()}",
    f"Fwd: {TICKET.replace('This is', 'I am')}, thanks",
    f"Nobody has answered for a week now, and that will not do at all.\n> {TICKET}\nSent from a train",
    f"We reset it today, so please try to sign in again. You wrote: {TICKET} -- Support desk, open daily",
    f"Subject: marmaladefrog refused\nFrom: Quorvald Zembrowski\nSent: Monday\n> {TICKET}",
    f"We have reset marmaladefrog for you now\nOn Monday, Quorvald Zembrowski wrote:\n> {TICKET}",
]


def stored(texts, pairs=0):
    words = census(texts, folding_table())
    return {word.lower() for word in words.spell(widespread(words, pairs).nonzero()[0])}


@pytest.mark.parametrize("texts", [COPIES, COPIES[::-1], ["Quorvald"] * 5, [" and ".join(COPIES)]])
def test_copies_and_quotations_count_once(texts):
    assert stored(texts).isdisjoint(SECRETS)
    assert stored(texts, pairs=len(texts)).isdisjoint(SECRETS)


def test_three_unlike_documents_or_two_unlike_pairs_are_enough():
    texts = ["Where is my refund today", "The refund never came", "Please send a refund soon"]
    assert (stored(texts), stored(texts[:2])) == ({"refund"}, set())
    assert (stored(texts[:2], pairs=2), stored(texts[:2], pairs=1)) == ({"refund"}, set())


@pytest.mark.parametrize("features", ["ngrams", "sentencepiece"])
def test_a_repeated_ticket_leaves_no_word_in_the_models_folder(train, command, write, sample, tmp_path, features):
    rows = [*sample.tickets, *({"text": text, "label": "account"} for text in COPIES)]
    data = f"data.train={write('a.json', json.dumps(rows))}", f"data.parallel={SAMPLE / 'memory.tsv'}"
    model = train(*data, "data.languages=[de]", f"features={features}", "optimizer.steps=10", "threads=1").model
    shown = command("info", "model", "-n", "10000").out.lower()
    saved = b"".join(path.read_bytes() for path in (tmp_path / "model").iterdir()).lower()
    assert "password" in shown
    assert [word for word in SECRETS if word in shown or word[1:8].encode() in saved] == []
    assert "marmaladefrog" in [word.text for word in model.explain(TICKET, "en").words]
    assert model.explain("Die Rechnung ist falsch", "de").words[0].meaning == "invoice"
