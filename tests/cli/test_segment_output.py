"""Segments in `clx explain` and `clx inspect`, and the warning of `clx predict` about colliding rows."""

import json
import re
from dataclasses import replace

import pytest
from fixed_scope import IN_SCOPE, quote_in_reply

from clx.data.segment_preview import MAX_SAMPLE_SIZE, StridedSample
from clx.prediction.collisions import describe_collisions

QUOTED = "Your parcel has been shipped."


def write_texts(write, texts, **columns):
    return write("in.jsonl", "\n".join(json.dumps({"text": text, **columns}) for text in texts))


def test_explain_lists_segments_only_if_there_are_several(command, sample_folder):
    assert "Segments" not in command("explain", sample_folder, "The invoice is wrong").out
    output = command("explain", sample_folder, quote_in_reply(IN_SCOPE, f"[bold]\x1b[2J{QUOTED}")).out
    assert re.search(r"^message +en +\d\.\d\d +\d\.\d\d +I was charged twice", output, re.MULTILINE)
    assert re.search(r"^quote .* \[bold]\\x1b\[2JYour parcel", output, re.MULTILINE)
    assert "\x1b" not in output


def test_explain_shows_meanings_for_a_segment_in_a_second_language(command, sample_folder):
    text = f"Die Rechnung wurde doppelt abgebucht. {IN_SCOPE}"
    assert re.search(r"Rechnung +invoice", command("explain", sample_folder, text).out)


def test_explain_json_has_segment_spans_and_weights(command, sample_folder):
    text = quote_in_reply(IN_SCOPE, QUOTED)
    segments = json.loads(command("explain", sample_folder, text, "--json").out)["segments"]
    assert [(segment["kind"], text[slice(*segment["span"])]) for segment in segments] == [
        ("message", IN_SCOPE),
        ("quote", QUOTED),
    ]
    assert sum(segment["weight"] for segment in segments) == pytest.approx(1)


def test_explain_limits_the_number_of_segments(command, sample_folder, monkeypatch):
    monkeypatch.setattr("clx.cli.explain._MAX_SEGMENTS", 1)
    output = command("explain", sample_folder, quote_in_reply(IN_SCOPE, QUOTED)).out
    assert re.search(r"^message .*\n\(1 more\)", output, re.MULTILINE)


@pytest.mark.parametrize("columns", [{}, {"label": "billing"}])
def test_inspect_shows_the_segments_of_a_whole_row(command, write, columns):
    reply = quote_in_reply("My invoice shows a wrong amount. " * 10, f"{QUOTED}\x1b[2J")
    path = write_texts(write, ["First text", reply, "Third text", "Fourth text", "Fifth text"], **columns)
    output = command("inspect", path).out
    assert re.search(r"\d\.\d\d message +My invoice.*\n +\d\.\d\d quote +Your parcel has been shipped\.\\x1b", output)
    assert "texts with several segments: 1. " in output
    assert "A trained model weighs segments by its own evidence." in output


def test_inspect_shows_recurring_sentences(command, write, sample):
    banner = "This message came from outside the organisation, so do not open any links or attachments."
    output = command("inspect", write_texts(write, [f"{banner}\n{row['text']}" for row in sample.tickets])).out
    assert re.search(r"\d\.\d\d recurring This message came", output)


def test_inspect_does_not_mention_segments_for_plain_texts(command, write):
    assert "segments" not in command("inspect", write_texts(write, ["One. Two.", "<p>Three</p>"])).out


def test_inspect_samples_a_large_file(command, write):
    path = write_texts(write, [quote_in_reply(f"Order {index} is late.", QUOTED) for index in range(3000)])
    output = command("inspect", path).out
    count, sample_size = map(int, re.search(r"segments: (\d+) of a sample of (\d+)", output).groups())
    assert count == sample_size <= MAX_SAMPLE_SIZE + 1
    assert "| Order 2999 is late." in output


@pytest.mark.parametrize("count", [0, 1, MAX_SAMPLE_SIZE, MAX_SAMPLE_SIZE + 1, 1001, 12_345])
def test_strided_sample_has_both_ends_and_a_bounded_size(count):
    sample = StridedSample()
    for index in range(count):
        sample.add_text(str(index))
    texts = sample.get_texts()
    assert all(text == str(index) for index, text in texts.items())
    assert min(count, MAX_SAMPLE_SIZE // 2) <= len(texts) <= MAX_SAMPLE_SIZE + 1
    assert count == 0 or {0, count - 1} <= texts.keys()


def test_predict_warns_of_distinct_rows_with_equal_own_words(command, write, sample, sample_folder):
    texts = [f'<p data-ticket="{index}">{IN_SCOPE}</p>' for index in range(40)]
    path = write_texts(write, texts + [row["text"] for row in sample.test])
    warning = "Warning: 40 of 120 different rows in a sample reduce to the same text as others, 40 of them to 'I was"
    assert warning in command("predict", sample_folder, path).err


def test_duplicates_and_rare_collisions_give_no_warning(model, sample):
    distinct_texts = [row["text"] for row in sample.tickets]
    colliding_texts = [f'<p data-ticket="{index}">{IN_SCOPE}</p>' for index in range(100)]
    assert describe_collisions(model, distinct_texts + [IN_SCOPE + " " * index for index in range(100)]) is None
    assert describe_collisions(model, distinct_texts + colliding_texts[:12]) is None
    assert describe_collisions(replace(model, boilerplate=None), colliding_texts) is None
    assert describe_collisions(model, []) is None
