from dataclasses import replace

import pytest

from clx.model.storage import save


def test_only_the_groups_with_a_class_and_the_seed_are_listed(command, model, tmp_path):
    settings = {"method": {"class": "Lrcj", "mu": 1.0}, "split": {"folds": 5}, "seed": 7}
    save(replace(model, about=model.about | {"settings": settings}), tmp_path / "model")
    shown = command("info", "model").out
    assert "method: Lrcj mu=1.0\nseed: 7\n" in shown
    assert "folds" not in shown


@pytest.mark.parametrize("name", ["info", "explain"])
def test_at_least_one_word_must_be_shown(command, name):
    assert command(name, "model", "-n", 0).status == "Error: --words must be at least 1, not 0."


def test_the_summary_is_shown(command, model, sample_folder):
    profile, lines = model.summary.profiles["en"], command("info", sample_folder).out.splitlines()
    expected = ["en", "160", f"{profile.confidence.value:.0%}", f"{profile.unknown_words.value:.0%}"]
    assert expected in [line.split()[:4] for line in lines]
