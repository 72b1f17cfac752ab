"""The segments that `clx inspect` shows. No model exists yet, so their weights come from structure and content."""

import re
from collections import Counter
from typing import NamedTuple

import numpy as np

from clx.data.labelled import Labelled
from clx.data.own_words import learn_boilerplate
from clx.messages.boilerplate import Boilerplate, BoilerplateSettings
from clx.messages.kinds import Kind
from clx.messages.reading import weigh_by_content
from clx.messages.segments import Segments
from clx.text.kernels.words import CODE_POINTS
from clx.text.sentences import Sentences
from clx.text.texts import Texts

MAX_SAMPLE_SIZE = 500
_MAX_CHARACTERS = 20_000  # of each sampled text
_NON_LETTERS = re.compile(r"[\W\d_]+")


class SegmentPreview(NamedTuple):
    kind: str
    weight: float
    text: str


class StridedSample:
    """Evenly spaced texts of a stream, by index. It has the first, the last and at most MAX_SAMPLE_SIZE others."""

    def __init__(self) -> None:
        self._texts: list[str] = []
        self._last_text = ""
        self._count = 0
        self._stride = 1

    def add_text(self, text: str) -> None:
        if self._count % self._stride == 0:
            self._texts.append(text[:_MAX_CHARACTERS])
            if len(self._texts) > MAX_SAMPLE_SIZE:
                del self._texts[1::2]
                self._stride *= 2
        self._last_text = text
        self._count += 1

    def get_texts(self) -> dict[int, str]:
        texts = dict(zip(range(0, self._count, self._stride), self._texts, strict=True))
        return texts | {self._count - 1: self._last_text[:_MAX_CHARACTERS]} if texts else {}


def split_sample(texts: list[str], labels: list[list[str]] | None) -> Segments:
    """Split `texts` as training would, with the recurring sentences that these texts alone reveal."""
    texts = [text[:_MAX_CHARACTERS] for text in texts]
    settings = BoilerplateSettings()
    if _has_recurring_sentence(texts, settings.min_documents):
        documents = Labelled(texts=texts, labels=labels or [])
        labelled, unlabelled = (documents, Labelled()) if labels else (Labelled(), documents)
        boilerplate = learn_boilerplate(labelled, unlabelled, settings)
    else:  # An empty boilerplate never reads its folding table, which takes 0.3 seconds to build.
        boilerplate = Boilerplate.create_empty(np.zeros(CODE_POINTS, np.uint32))
    return Segments.from_structure(Texts.of(texts), boilerplate)


def _has_recurring_sentence(texts: list[str], min_documents: int) -> bool:
    """Return whether a sentence occurs `min_documents` times in the distinct `texts`, beside other sentences."""
    sentences = Sentences.of(Texts.of(dict.fromkeys(texts)))
    is_partial = np.diff(sentences.bounds)[sentences.owners] > 1
    counts = Counter(_NON_LETTERS.sub("", sentence).casefold() for sentence in sentences.texts[is_partial])
    return any(count >= min_documents for letters, count in counts.items() if letters)


def count_segments(segments: Segments) -> list[int]:
    """Return the number of segments of each text that are not blank."""
    is_visible = [bool(text.strip()) for text in segments.texts]
    return [int(count) for count in np.bincount(segments.owners, is_visible)]


def preview_segments(segments: Segments, text_index: int) -> list[SegmentPreview]:
    """Return the segments of one text that are not blank."""
    selected = segments.select(segments.owners == text_index)
    rows = zip(selected.fields["kind"].tolist(), weigh_by_content(selected).tolist(), selected.texts, strict=True)
    return [SegmentPreview(Kind(kind).name.lower(), weight, text) for kind, weight, text in rows if text.strip()]
