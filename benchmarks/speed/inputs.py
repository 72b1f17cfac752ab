"""The texts, files and models that are timed."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from pathlib import Path
from xml.etree import ElementTree

import numpy as np

from benchmarks.corpora import CLX, article, news, sib200, write_table
from benchmarks.timing import measure
from clx.data.parallel import read_memory

SCRIPTS = {"Latin": "sw", "Ethiopic": "am", "Thai": "th", "Chinese": "zh"}
PAPER_PAIRS = 500_000
_NEWS = {"sw": "swa", "am": "amh"}
_SIB = {"th": "tha_Thai", "zh": "zho_Hans"}
_WORDS = 25  # of a pair's English side


@dataclass(frozen=True)
class Inputs:
    root: Path
    folder: Path
    device: str
    threads: int
    scale: float

    def made(self, name: str, make: Callable[[Path], object]) -> Path:
        path = self.folder / name
        if not path.exists():
            make(path)
        return path

    def train_command(self, *settings: str) -> list[str]:
        place = [f"data.root={self.root}", f"hydra.run.dir={self.folder / 'run'}"]
        return [*CLX, "train", "overwrite=true", f"device={self.device}", f"threads={self.threads}", *place, *settings]

    def model(self, name: str, *settings: str) -> Path:
        return self.made(name, lambda path: measure(self.train_command(*settings, "data.test=null", f"output={path}")))

    @property
    def news_model(self) -> Path:
        return self.model("news", "data=masakhanews", f"data.languages=[{','.join(SCRIPTS.values())}]")

    def texts(self, language: str) -> dict[str, list[str]]:
        """Articles and sentences that no model here was trained on, each on one line."""
        if language in _NEWS:
            rows = [row for split in ("dev", "test") for row in news(self.root, _NEWS[language], split)]
            articles = [" ".join(article(row).split()) for row in rows]
            return {"articles": articles, "sentences": _sentences(articles)}
        sentences = [" ".join(row["text"].split()) for row in sib200(self.root, _SIB[language], "train", "dev", "test")]
        return {"articles": [" ".join(sentences[at : at + 15]) for at in range(0, 990, 15)], "sentences": sentences}

    def reviews(self, language: str, domain: str, split: str) -> list[dict[str, str]]:
        items = ElementTree.parse(self.root / "webis-cls-10" / language / domain / f"{split}.review").getroot()
        return [
            {
                "text": " ".join(f"{item.findtext('summary')} {item.findtext('text')}".split()),
                "label": item.findtext("rating", ""),
            }
            for item in items
        ]

    @cached_property
    def german(self) -> dict[str, list[str]]:
        """About 10 MB of distinct reviews, whole and as sentences: several times what clx reads at once."""
        parts = (
            self.reviews("de", domain, split) for domain in ("books", "dvd", "music") for split in ("train", "test")
        )
        reviews = [row["text"] for part in parts for row in part]
        return {"reviews": reviews, "sentences": _sentences(reviews)}

    def paper_scale(self, times: int = 1) -> tuple[Path, Path]:
        """1,000 reviews in four classes, and a folder of pairs of about 25 words joined at random from real ones."""
        documents = self.made(
            "documents.csv", lambda path: write_table(path, self.reviews("en", "books", "train")[::2])
        )
        return documents, self.made(
            f"pairs-{times}", lambda path: self._pairs(path, int(times * self.scale * PAPER_PAIRS))
        )

    def _pairs(self, folder: Path, count: int) -> None:
        english, german = map(list, read_memory(self.root / "en-de", "utf-8").pairs("en", "de")[:2])
        lengths = np.array([len(text.split()) for text in english])

        def runs() -> Iterator[list[int]]:
            generator, seen = np.random.default_rng(0), set()
            while True:
                drawn = generator.integers(len(english), size=100_000)
                cuts = np.flatnonzero(np.diff(lengths[drawn].cumsum() // _WORDS)) + 1
                for run in map(np.ndarray.tolist, np.split(drawn, cuts)):
                    if hash(tuple(run)) not in seen:  # clx would count a repeated pair once.
                        seen.add(hash(tuple(run)))
                        yield run

        folder.mkdir()
        with (
            (folder / "pairs.en").open("w", encoding="utf-8") as left,
            (folder / "pairs.de").open("w", encoding="utf-8") as right,
        ):
            for run in islice(runs(), count):
                left.write(" ".join([english[at] for at in run]) + "\n")
                right.write(" ".join([german[at] for at in run]) + "\n")


def _sentences(texts: list[str]) -> list[str]:
    return [sentence for text in texts for sentence in re.split(r"(?<=[.!?።])\s", text) if len(sentence) > 20]
