"""How often a text in one of a model's languages is given it, and a text in another is given none."""

import argparse
import gettext
import json
import re
import zlib
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np

from benchmarks.corpora import TARGETS, article, news, short_texts, sib200
from benchmarks.tables import markdown
from clx.data.parallel import read_memory
from clx.data.settings import SAMPLE
from clx.languages import language_code
from clx.model.detection.detector import Detector

Texts = Mapping[str, Sequence[str]]
"""By language."""
_TRAINED_DOMAINS = ("hotel", "laptop", "food")  # M-ABSA's other four are scored.
_MIN_RELATED_WORDS = 12
_CODE_PATTERN = re.compile(r"--|[=<\[|{\\/@$\t]|\w_\w|  -|%.*%", re.DOTALL)  # options, paths, markup and formats
_ROMANCE, _GERMANIC = ("it", "pt", "ca", "fr", "gl"), ("nl", "sv", "da")


def _reviews(root: Path, split: str, trained: bool) -> Texts:
    rows = {path.stem: map(json.loads, path.read_bytes().splitlines()) for path in sorted(root.glob("m-absa/*.jsonl"))}
    return {
        code: [
            row["text"] for row in reviews if row["split"] == split and (row["domain"] in _TRAINED_DOMAINS) == trained
        ]
        for code, reviews in rows.items()
    }


def _scored(root: Path, split: str) -> dict[str, Texts]:
    """English news is left out, as the task trains on it."""
    rows = {language_code(code, "News"): news(root, code, split) for code in TARGETS}
    folders = {language_code(path.name, "SIB-200"): path.name for path in sorted(root.glob("sib-200/*"))}
    return {
        "articles": {code: list(map(article, stories)) for code, stories in rows.items()},
        "headlines": {code: [row["headline"] for row in stories] for code, stories in rows.items()},
        "SIB-200": {code: [row["text"] for row in sib200(root, name, split)] for code, name in folders.items()},
        "M-ABSA": _reviews(root, split, trained=False),
    }


def _models(root: Path) -> Iterator[tuple[str, Texts, bool]]:
    """Each with whether its languages are also left out in turn."""
    african = read_memory([root / "mafand", root / "ntrex"], "utf-8").texts
    yield "News", {code: african[code] for code in ("en", *(language_code(tag, "News") for tag in TARGETS))}, True
    ntrex = read_memory([root / "ntrex"], "utf-8").texts
    yield "NTREX", {code: ntrex[code] for code in ("en", "de", "hi", "th", "zh")}, True
    yield "en-de", read_memory([root / "en-de"], "utf-8").texts, False
    yield "M-ABSA", _reviews(root, "train", trained=True), True
    yield "sample", read_memory([SAMPLE / "memory.tsv"], "utf-8").texts, False


def _fitted(texts: Texts) -> Detector:
    """As in a model with English labels, no inbox and no encoder."""
    return Detector.fit(texts, targets=texts.keys() - {"en"})


def _share(detector: Detector, texts: Sequence[str], right: str | None) -> float:
    return 100 * detector.detect(texts).count(right) / len(texts)


def _summary(shares: dict[str, float]) -> str:
    if not shares:
        return ""
    worst = min(shares, key=shares.__getitem__)
    return f"{np.mean(list(shares.values())):.1f}" + f" ({worst} {shares[worst]:.0f})" * (shares[worst] < 95)


def _read_catalogue_messages(locale_directory: Path, language: str, split: str) -> list[tuple[str, str]]:
    """Return the (English, translation) pairs of prose in a language's gettext catalogues. Each split has half."""
    pairs = {}
    for path in sorted(locale_directory.glob(f"{language}/LC_MESSAGES/*.mo")):
        if path.name.startswith(("iso_", "xkeyboard")):  # lists of names
            continue
        try:
            with path.open("rb") as file:
                catalogue = vars(gettext.GNUTranslations(file))["_catalog"]
        except (IndexError, ValueError):  # gettext cannot parse some catalogues' headers.
            continue
        for key, translation in catalogue.items():
            source = key if isinstance(key, str) else key[0]
            if source and translation != source and not _CODE_PATTERN.search(translation):
                pairs[" ".join(re.sub(r"%\S+|_", "", translation).split())] = source
    return [
        (source, text)
        for text, source in pairs.items()
        if 0 < len(text) < 250 and zlib.crc32(text.encode()) % 2 == (split == "test")
    ]


def _read_pairs(*paths: Path) -> Texts:
    return read_memory(list(paths), "utf-8").texts


def _print_related_languages(root: Path, locale_directory: Path, split: str) -> None:
    """Print the percentage of long messages in a related language that are given one of the model's languages."""
    english, russian = zip(*_read_catalogue_messages(locale_directory, "ru", "dev"), strict=True)
    ntrex = _read_pairs(root / "ntrex")
    models = [
        ("sample", _read_pairs(SAMPLE / "memory.tsv"), (*_ROMANCE, *_GERMANIC)),
        ("en-es news", _read_pairs(root / "short-texts/pairs/news/es.csv"), _ROMANCE),
        ("en-de", _read_pairs(root / "en-de"), _GERMANIC),
        ("en-ar news", _read_pairs(root / "short-texts/pairs/news/ar.csv"), ("fa",)),
        ("en-ru catalogues", {"en": english, "ru": russian}, ("uk", "bg")),
        ("en-hi news", {code: ntrex[code] for code in ("en", "hi")}, ("mr", "ne")),
    ]
    reviews, rows = _reviews(root, split, trained=False), []
    for name, training, related_languages in models:
        detector = _fitted(training)
        for code in related_languages:
            messages = [text for _, text in _read_catalogue_messages(locale_directory, code, split)]
            for source, texts in (("catalogues", messages), ("M-ABSA", reviews.get(code, []))):
                if long_texts := [text for text in texts if len(text.split()) >= _MIN_RELATED_WORDS]:
                    accepted = 100 - _share(detector, long_texts, None)
                    rows.append([name, code, source, str(len(long_texts)), f"{accepted:.1f}"])
    markdown(["model's text", "related language", "scored on", "texts", "accepted, %"], rows)


def _print_task_abstentions(root: Path, split: str) -> None:
    """Print the percentage of each short-text task's messages that get no language, without an inbox."""
    rows = []
    for task in ("intents", "banking", "tweets", "commands"):
        for directory in sorted(path.parent for path in root.glob(f"short-texts/{task}/*/{split}.csv")):
            code = language_code(directory.name, task)
            candidates = [root / f"short-texts/pairs/news/{code}.csv", root / f"en-{code}"]
            paths = [path for path in candidates if path.exists()]
            pairs = _read_pairs(*paths or [*root.glob(f"mafand/en-{directory.name}"), root / "ntrex"])
            detector = _fitted({"en": [*pairs["en"], *short_texts(directory, "train")[0]], code: pairs[code]})
            texts = short_texts(directory, split)[0]
            rows.append([task, code, str(len(texts)), f"{_share(detector, texts, None):.1f}"])
    markdown(["task", "language", "texts", "no language, %"], rows)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.detection", description=__doc__)
    parser.add_argument("root", type=Path, help="the corpora's folder")
    parser.add_argument("--split", choices=("dev", "test"), default="test")
    parser.add_argument("--locales", type=Path, default=Path("/usr/share/locale"), help="the gettext catalogues")
    options = parser.parse_args()
    scored, rows = _scored(options.root, options.split), []
    for name, training, in_turn in _models(options.root):
        whole = _fitted(training)
        others = {
            code: {other: training[other] for other in training if other != code} for code in training if code != "en"
        }
        lacking = {code: _fitted(texts) for code, texts in others.items() if in_turn}
        for kind, texts in scored.items():
            known = {code: _share(whole, samples, code) for code, samples in texts.items() if code in training}
            unknown = {
                code: _share(lacking.get(code, whole), samples, None)
                for code, samples in texts.items()
                if code in lacking or code not in training
            }
            rows.append([name, kind, _summary(known), _summary(unknown)])
    markdown(["model's text", "scored on", "known: right language, %", "lacking: none, %"], rows)
    _print_related_languages(options.root, options.locales, options.split)
    _print_task_abstentions(options.root, options.split)


if __name__ == "__main__":
    main()
