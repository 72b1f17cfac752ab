"""Adding a language to a model."""

import csv

import pytest
from safetensors.numpy import load_file

from clx.data.settings import SAMPLE

TICKETS = f"data.train={SAMPLE / 'tickets.csv'}"


@pytest.fixture
def pairs(tmp_path, sample):
    def of(language):
        with (tmp_path / f"{language}.csv").open("w", encoding="utf-8", newline="") as file:
            csv.writer(file).writerows([["en", language], *([row["en"], row[language]] for row in sample.memory)])
        return f"data.parallel={language}.csv"

    return of


def test_a_language_is_added_from_its_pairs_alone(train, command, pairs, model, sample, tmp_path, write):
    first = train(TICKETS, pairs("de"), "device=cpu", "threads=1")
    before = load_file(tmp_path / "model/model.safetensors")
    (tmp_path / "de.csv").unlink()
    copy = write("renamed.csv", (SAMPLE / "tickets.csv").read_bytes())
    result = train(
        f"data.train={copy}", pairs("es"), "extend=model", "device=cpu", "threads=1", f"data.test={SAMPLE / 'test.csv'}"
    )

    after = load_file(tmp_path / "model/model.safetensors")
    kept = [name for name in before if not name.startswith("detector/")]
    assert {"de/table", "de/meanings", "en/summary/words"} <= set(kept)
    usual = [{code: p.confidence for code, p in one.summary.profiles.items()} for one in (result.model, model)]
    assert usual[0] == usual[1]
    assert all(before[name].tobytes() == after[name].tobytes() for name in kept)
    assert [line for line in result.err.splitlines() if "(" in line] == ["Learning es (1 of 1)"]
    texts, languages = ([row[name] for row in sample.test] for name in ("text", "language"))
    assert result.model.detect(texts) == languages
    assert (result.model.predict_proba(texts, "es") == model.predict_proba(texts, "es")).all()
    assert result.metrics["languages"]["de"] == first.metrics["languages"]["de"]
    assert set(result.metrics["test"]["languages"]) == {"de", "es"}
    assert [run["languages"] for run in result.model.about["added"]] == [["es"]]
    assert "no language to add" in command("train", TICKETS, pairs("es"), "extend=model").status


@pytest.mark.parametrize("change", [("billing", "invoices", -1), ("billing", "account", 1), ("the", "a", 1)])
def test_other_training_data_is_refused(command, pairs, sample_folder, write, change):
    other = write("other.csv", (SAMPLE / "tickets.csv").read_text("utf-8").replace(*change))
    result = command("train", f"data.train={other}", pairs("es"), f"extend={sample_folder}")
    assert "does not have the documents and labels" in result.status
