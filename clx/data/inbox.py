"""The languages that an encoder adds to a model: those of the unlabelled documents.

Documents that name no language, and are like no known one, are pooled as one more language. A detector that has seen
little text accepts some foreign documents and rejects some of its own, so it is trained again on half of its answers
to correct the other half, several times over. That can also split a known language by subject, so a pool is dissolved
if the first detector accepted most of it.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from clx.data.corpus import Corpus
from clx.model.cascade import MIXED
from clx.model.detection.detector import Detector

_FEWEST = 20  # documents, for a language to get a table
_LEAST_POOLED = 0.05  # A smaller share of the unnamed documents may be only the detector's mistakes.
_SAMPLED, _ROUNDS = 10_000, 5


def with_inbox_languages(
    corpus: Corpus, wanted: Sequence[str] | None, earlier: Detector | None, threads: int
) -> Corpus:
    """`wanted` is `data.languages`. `earlier` is the detector of a model that is extended, whose languages stay."""
    texts, languages = corpus.unlabelled.texts, list(corpus.unlabelled.languages)
    kept, counts = list(earlier.languages if earlier else []), Counter(filter(None, languages))
    named = [code for code in sorted(counts) if counts[code] >= _FEWEST and (wanted is None or code in wanted)]
    codes = [code for code in dict.fromkeys([*corpus.pairs, *named]) if code not in kept]
    unmet = [code for code in wanted or [] if code not in (*kept, *codes, *counts)]
    pool = unmet[0] if len(unmet) == 1 else MIXED
    unnamed = [row for row, code in enumerate(languages) if code is None]
    sample = np.random.default_rng(0).permutation(unnamed)[:_SAMPLED].tolist()

    def sorted_into(codes: Sequence[str]) -> Corpus:
        return replace(corpus, inbox=replace(corpus.unlabelled, languages=languages).grouped(codes))

    first: dict[int, str | None] = {}  # the answers of a detector that has seen none of these
    for number in range(_ROUNDS if sample else 0):
        judged = sample[number % 2 :: 2] if number else sample
        for row in judged:
            languages[row] = None
        known = sorted_into(present := codes + [pool] * (pool in languages and pool not in (*codes, *kept)))
        detector = Detector.fit({code: known.texts(code) for code in present}, threads, earlier)
        for row, code in zip(judged, detector.detect([texts[row] for row in judged], threads), strict=True):
            languages[row] = code or pool
            first.setdefault(row, code)
    if pool not in (*codes, *kept):
        pooled = [row for row in sample if languages[row] == pool]
        foreign = 2 * sum(first[row] is None for row in pooled) > len(pooled)
        if foreign and len(pooled) >= max(_FEWEST, _LEAST_POOLED * len(sample)):
            codes.append(pool)
        else:
            for row in pooled:
                languages[row] = first[row]
    pairs = {code: corpus.pairs.get(code, {}) for code in (*corpus.pairs, *codes)}
    return replace(sorted_into(codes), pairs=pairs, unlabelled=replace(corpus.unlabelled, languages=languages))
