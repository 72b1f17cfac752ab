"""The text that training learns from: the segments of a document that carry its content."""

import numpy as np
from numpy.typing import NDArray

from clx.messages.boilerplate import Boilerplate
from clx.messages.content import estimate_content
from clx.messages.segments import Segments
from clx.text.texts import Texts


def extract_own_words(texts: Texts, boilerplate: Boilerplate | None) -> Texts:
    """Return each text's segments of positive weight. No classifier exists yet, so the evidence is their content."""
    segments = Segments.from_structure(texts, boilerplate)
    if boilerplate is None or not segments.is_split:
        return segments.texts
    return segments.join(weigh_by_content(segments, median_length=boilerplate.median_length) > 0)


def weigh_by_content(
    segments: Segments, factors: NDArray[np.floating] | float = 1.0, median_length: float = 0.0
) -> NDArray[np.float64]:
    """Return the segments' weights for an evidence of `factors` times the probability of having content."""
    evidence, is_partial = np.ones(len(segments.texts)), segments.is_partial
    evidence[is_partial] = estimate_content(segments.texts[is_partial])
    return segments.compute_weights(factors * evidence, median_length)
