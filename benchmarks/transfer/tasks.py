"""The tasks. docs/benchmarks.md gives each one's protocol."""

import csv
from collections.abc import Callable, Iterable, Iterator
from functools import cache, partial
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from benchmarks.corpora import TARGETS, article, news, short_texts, sib200
from clx.data.corpora import Item, Mabsa, Webis
from clx.data.coverage import most_covering
from clx.data.memory import Memory, Pairs
from clx.data.parallel import read_memory
from clx.io.files import listed
from clx.languages import language_code
from clx.text.texts import Texts

SEEDS = 3
_RUN = 20  # neighbouring pairs
_SIB = {"de": "deu_Latn", "hi": "hin_Deva", "th": "tha_Thai", "zh": "zho_Hans"}


class Rows(NamedTuple):
    texts: list[str]
    labels: list[str | list[str]]

    @classmethod
    def of(cls, items: Iterable[Item]) -> "Rows":
        texts, labels, *_ = zip(*items, strict=True)
        return cls(list(texts), list(labels))

    def at(self, rows: Iterable[int]) -> "Rows":
        chosen = list(rows)
        return Rows([self.texts[row] for row in chosen], [self.labels[row] for row in chosen])

    def half(self, first: int) -> "Rows":
        return self.at(range(first, len(self.texts), 2))

    def sample(self, count: int, seed: int = 0) -> "Rows":
        return self.at(np.random.default_rng(seed).permutation(len(self.texts))[:count])


class Case(NamedTuple):
    """English labels, pairs, and the documents of one other language to score."""

    name: str
    language: str
    train: Rows
    pairs: Pairs
    scored: Rows
    spare: Rows | None = None
    """More documents of that language, to adapt to or to take a few labels from."""

    @property
    def multilabel(self) -> bool:
        return isinstance(self.train.labels[0], list)

    @property
    def classes(self) -> list[str]:
        return sorted({label for cell in self.train.labels for label in listed(cell)})

    def indicator(self, labels: Iterable[str | list[str] | None]) -> NDArray[np.bool_]:
        classes = self.classes
        return np.array([[name in given for name in classes] for given in map(listed, labels)])

    @property
    def inbox(self) -> Rows:
        """For a task that has none, the scored documents stand in."""
        return self.spare or self.scored

    def skewed(self) -> Iterator["Case"]:
        """With the same `skew` in the inbox and among the scored rows."""
        for seed in range(SEEDS):
            kept = skew(self.classes, np.random.default_rng([seed, *self.name.encode()]))
            yield self._replace(spare=self.inbox.at(kept(self.inbox)), scored=self.scored.at(kept(self.scored)))

    def with_pairs(self, count: int) -> "Case":
        """About so many, in random runs."""
        sides = Texts.of(self.pairs.source), Texts.of(self.pairs.target)
        runs = np.arange(len(sides[0])) // _RUN
        kept = np.random.default_rng(0).permutation(runs[-1] + 1)[runs] < count // _RUN
        return self._replace(pairs=Pairs(sides[0][kept], sides[1][kept]))


def skew(classes: list[str], generator: np.random.Generator) -> Callable[[Rows], NDArray[np.int64]]:
    """Chooses rows. In a random order of the k classes, the i-th keeps exp(−3i/k) of its own."""
    kept = dict(zip(classes, np.exp(-3 * generator.permutation(len(classes)) / len(classes)), strict=True))
    return lambda rows: np.flatnonzero(generator.random(len(rows.labels)) < [kept[str(name)] for name in rows.labels])


def _news(root: Path, test: bool) -> Iterator[Case]:
    def rows(language: str, split: str) -> Rows:
        found = news(root, language, split)
        return Rows(list(map(article, found)), [row["category"] for row in found])

    train, memory = rows("eng", "test"), _memory(root, "mafand", "ntrex")
    for name in TARGETS:
        code, dev = language_code(name, "News"), rows(name, "dev")
        yield Case(name, code, train, memory.pairs("en", code), *((rows(name, "test"), dev) if test else (dev, None)))


def _reviews(root: Path, test: bool) -> Iterator[Case]:
    pairs = _memory(root, "en-de").pairs("en", "de")
    for domain in ("books", "dvd", "music"):
        read = Webis(str(root / "webis-cls-10"), domain).read
        yield Case(domain, "de", Rows.of(read("en/train")), pairs, Rows.of(read("de/test" if test else "de/train")))


def _sentences(root: Path, test: bool) -> Iterator[Case]:
    """For development, a third of `train` is held out, and its translations are scored."""
    rows = partial(sentence_rows, root)
    english = rows("eng_Latn", "train")
    every = range(len(english.texts))
    train = english if test else english.at(row for row in every if row % 3)
    for code, folder in _SIB.items():
        scored = rows(folder, "dev", "test") if test else rows(folder, "train").at(every[::3])
        memory = _memory(root, "en-de") if code == "de" else _memory(root, "mafand", "ntrex")
        yield Case(folder[:3], code, train, memory.pairs("en", code), scored)


def sentence_rows(root: Path, folder: str, *splits: str) -> Rows:
    found = sib200(root, folder, *splits)
    return Rows([row["text"] for row in found], [row["category"] for row in found])


def _short_reviews(root: Path, test: bool) -> Iterator[Case]:
    read = Mabsa(str(root / "m-absa"), ["en", "de"], fewest_documents=10).read
    train, scored = Rows.of(read("en/train")), Rows.of(read("de/test" if test else "de/dev"))
    yield Case("deu", "de", train, _memory(root, "en-de").pairs("en", "de"), scored)


def _short_texts(task: str, root: Path, test: bool) -> Iterator[Case]:
    """Commands has no inbox, and nothing to develop on."""
    for folder in sorted((root / "short-texts" / task).glob("*/")) if test or task != "commands" else []:
        code, news_pairs = language_code(folder.name, task), f"short-texts/pairs/news/{folder.name}.csv"
        if (root / news_pairs).exists():
            memory = _memory(root, news_pairs)
        else:
            memory = _memory(root, "en-de") if code == "de" else _memory(root, "mafand", "ntrex")
        train, scored = (Rows(*short_texts(folder, split)) for split in ("train", "test" if test else "dev"))
        inbox = None if task == "commands" else Rows(*short_texts(folder, "inbox"))
        yield Case(folder.name, code, train, memory.pairs("en", code), scored, inbox)


def other_pairs(root: Path, language: str, *kinds: str) -> Pairs:
    """Of the kinds "news", "interface" and "dictionary"."""
    return _memory(root, *(f"short-texts/pairs/{kind}/{language}.csv" for kind in kinds)).pairs("en", language)


def translated(root: Path, case: Case, count: int, seed: int | None = None) -> Case:
    """Banking or Sentences, with translations of labelled documents as its pairs.

    They are drawn at random with a `seed`, and are otherwise those that `clx to-translate` would choose.
    """
    if case.language == "ar":
        with (root / "short-texts/banking/ar/translated.csv").open(encoding="utf-8", newline="") as file:
            rows = list(csv.DictReader(file))
        pool = Rows([row["en"] for row in rows], [row["label"] for row in rows])
        train = Rows(case.train.texts + pool.texts, case.train.labels + pool.labels)
        case, translations = (
            case._replace(train=train, scored=case.inbox, spare=None),
            {row["en"]: row["ar"] for row in rows},
        )
    else:
        sides = ([row["text"] for row in sib200(root, folder, "train")] for folder in ("eng_Latn", _SIB[case.language]))
        pool, translations = case.train, dict(zip(*sides, strict=True))
    chosen = most_covering(pool.texts, csr_array(case.indicator(pool.labels), dtype=float))
    texts = (pool.at(islice(chosen, count)) if seed is None else pool.sample(count, seed)).texts
    return case._replace(pairs=Pairs(texts, [translations[text] for text in texts]))


def ntrex_pairs(root: Path, tag: str) -> Pairs:
    """NTREX in a language or one of its scripts, such as vi or sr-Latn."""
    file = f"short-texts/pairs/news/{tag}.csv"
    return _memory(root, file if (root / file).exists() else "ntrex").pairs("en", language_code(tag, "NTREX"))


@cache
def _memory(root: Path, *folders: str) -> Memory:
    return read_memory([str(root / folder) for folder in folders], "utf-8")


TASKS: dict[str, Callable[[Path, bool], Iterator[Case]]] = {
    "News": _news,
    "Reviews": _reviews,
    "Sentences": _sentences,
    "Short reviews": _short_reviews,
}
SHORT_TASKS: dict[str, Callable[[Path, bool], Iterator[Case]]] = {
    task.title(): partial(_short_texts, task) for task in ("intents", "banking", "commands", "tweets")
}
