"""A repeated option either accumulates its values or is an error."""

import re

import pytest

POSITIONAL_ARGUMENTS = {
    "inspect": ["a.csv"],
    "predict": ["model"],
    "suggest": ["model"],
    "explain": ["model", "text"],
    "to-translate": ["a.csv"],
    "info": ["model"],
    "nearest": ["model", "word"],
    "serve": ["model"],
}
ACCUMULATING_OPTIONS = {
    "inspect": {"--text"},
    "predict": {"--text"},
    "suggest": {"--text"},
    "to-translate": {"--text", "--parallel"},
    "info": {"--language", "--label"},
    "serve": {"--allow-host"},
}


@pytest.mark.parametrize("name", POSITIONAL_ARGUMENTS)
def test_every_single_valued_option_rejects_a_second_value(command, name):
    help_entries = re.findall(r"^  (?:-\w, )?(--[\w-]+) (?:\{(\w+)|[A-Z])", command(name, "--help").out, re.MULTILINE)
    values = {option: first_choice or "1" for option, first_choice in help_entries}
    assert len(values) > len(ACCUMULATING_OPTIONS.get(name, ()))
    for option in values.keys() - ACCUMULATING_OPTIONS.get(name, set()):
        status = command(name, option, values[option], *POSITIONAL_ARGUMENTS[name], option, values[option]).status
        assert re.fullmatch(rf"Error: (-\w/)?{option} may be given only once\.", status)


def test_short_and_long_forms_are_one_option_even_at_the_default_value(command):
    status = command("explain", "model", "text", "-n", "12", "--words=3").status
    assert status == "Error: -n/--words may be given only once."


def test_repeated_text_option_joins_columns(command, write):
    write("a.csv", "subject,body,topic\nLate,Where is it?,shipping\n")
    output = command("inspect", "--text", "subject", "a.csv", "--label", "topic", "--text", "body").out
    assert "| shipping: Late Where is it?" in output
