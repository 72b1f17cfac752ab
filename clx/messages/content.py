"""The probability that a text has content, whatever the task and the language: naive Bayes on the background."""

from dataclasses import dataclass, replace
from functools import cache

import numpy as np
from numpy.typing import NDArray

from clx.messages.background import list_background_languages, load_background
from clx.text.featuriser import Features, Featuriser
from clx.text.folding import folding_table
from clx.text.texts import Texts

CONTENT_NGRAM = 4
_FEATURES = Features(ngram=CONTENT_NGRAM, min_texts=2)
_SMOOTHING = 0.5  # added to each feature's count in both classes
_MAX_LENGTH = 300  # A logit grows with the root of the characters, but beyond this its error grows as fast.
_BIAS = 2.0  # Most segments have content.


@dataclass(frozen=True, eq=False)
class ContentModel:
    """The probability is `sigmoid(φ(text)·weights · √min(1, 300 / characters) + 2)`.

    A model stores its own, so that a new background changes no saved model.
    """

    featuriser: Featuriser
    weights: NDArray[np.float32]

    def __post_init__(self) -> None:
        if self.weights.shape != (self.featuriser.size,):
            raise ValueError(f"{len(self.weights)} content weights do not fit {self.featuriser.size} features")

    def estimate(self, texts: Texts) -> NDArray[np.float64]:
        """Return each text's probability of having content."""
        logits = np.zeros(len(texts))
        for chunk in texts.chunks(1):
            indptr, indices, values = self.featuriser.rows(texts[chunk])
            rows = np.repeat(np.arange(len(indptr) - 1), np.diff(indptr))
            logits[chunk] = np.bincount(rows, values * self.weights[indices], len(indptr) - 1)
        logits *= np.sqrt(_MAX_LENGTH / texts.measure().lengths.clip(_MAX_LENGTH))
        return np.exp(-np.logaddexp(0, -logits - _BIAS))


def estimate_content(texts: Texts) -> NDArray[np.float64]:
    """Return each text's probability of having content, by the shipped background."""
    return fit_content_model().estimate(texts)


@cache
def fit_content_model() -> ContentModel:
    """Return the model whose weights are each feature's log ratio of its counts in texts with and without content."""
    backgrounds = list(map(load_background, list_background_languages()))
    groups = [group for item in backgrounds for group in (item.other_topics + item.requests, item.contentless)]
    texts = Texts.joined(groups)
    featuriser = _FEATURES.fit(texts, folding=folding_table(marks=True))
    indptr, indices, _ = featuriser.rows(texts)
    # Both classes of a language get the same total count, or its commonest features would favour the larger one.
    sizes = np.diff(indptr[np.cumsum([0, *map(len, groups)])])
    weights = np.repeat(np.repeat(sizes.reshape(-1, 2).mean(1), 2) / sizes, sizes)
    is_negative = np.repeat(np.arange(len(groups)) % 2, sizes)
    counts = np.bincount(2 * indices + is_negative, weights, 2 * featuriser.size) + _SMOOTHING
    idf, log_ratios = (_round_to_float16(values) for values in (featuriser.idf, np.log(counts[::2] / counts[1::2])))
    return ContentModel(replace(featuriser, idf=idf), log_ratios)


def _round_to_float16(values: NDArray[np.floating]) -> NDArray[np.float32]:
    return values.astype(np.float16).astype(np.float32)
