"""Run by test_damaged.py, with numba's bounds checks on: the worst folding tables, keys and texts."""

from dataclasses import replace

import numpy as np

from clx import compiled
from clx.messages.boilerplate import Boilerplate
from clx.messages.reading import extract_own_words
from clx.model import head
from clx.model.detection import detector
from clx.model.detection.rule import DetectionRule
from clx.text import vocabulary, word_spans
from clx.text.featuriser import Featuriser
from clx.text.folding import folding_table
from clx.text.kernels import words as w
from clx.text.kernels.hashing import index
from clx.text.rewriting import Rewriter
from clx.text.sentences import Sentences
from clx.text.texts import Texts

# numba cannot cache a kernel that has bounds checks, and the cached ones have none.
compiled._KernelCache.load_overload = compiled._KernelCache.save_overload = lambda *_: None
try:
    index(np.arange(2, dtype=np.uint64), np.zeros(0, np.uint32))
except IndexError:
    pass
else:
    raise SystemExit("the bounds are not checked")

vocabulary.workspace = detector.workspace = head.workspace = vocabulary.Workspace  # with no slack from earlier calls

rng = np.random.default_rng(0)


def sequences(*kinds):  # Every character becomes four.
    table = np.full(w.CODE_POINTS + 4, w.SEQUENCE << w.KIND_SHIFT | 7 << w.LENGTH_SHIFT | w.CODE_POINTS, np.uint32)
    table[-4:] = [kind << w.KIND_SHIFT | 1 << w.MARK_SHIFT | 65 + at for at, kind in enumerate(kinds)]
    return table


foldings = [folding_table(), rng.integers(2**32, size=w.CODE_POINTS, dtype=np.uint32)]
foldings += [sequences(*kinds) for kinds in ((1, 2, 2, 1), (1, 2, 1, 2), (1, 1, 1, 1), (3, 3, 3, 3), (7, 0, 5, 1))]

noise = "".join(map(chr, rng.integers(0x110000, size=3000)))
strings = [["a"] * 300, ["", "\0", "a\0b \ud800", "\udfff\ud800", "\U0010ffff"], ["x" * 4095, "y" * 5000], [noise]]
strings += [["a猫" * 2000, "ﷺ㍿ﬃ" * 700], ["".join(map(chr, rng.integers(0x4E00, 0x9FFF, 140_000)))], []]
batches = list(map(Texts.of, strings))
data = rng.integers(256, size=5000, dtype=np.uint8)
batches += [
    Texts.encoded(data, np.r_[0:300, 5000]),
    Texts.encoded(np.frombuffer(b"\xf7\xbf\xbf\xbf\xf0", np.uint8), np.array([0, 4, 5])),
]

for folding in foldings:
    for ngram in (2, 16):
        for texts in batches:
            found = vocabulary.Vocabulary(folding, ngram, np.zeros(0, np.uint64), room=5000)
            found.featurise(texts, np.zeros(0, np.float32))
            keys = np.r_[found.keys, found.keys[:2], np.zeros(1, np.uint64)]  # with repeats, and the empty slot's
            phi = Featuriser(folding, ngram, keys, np.ones(len(keys), np.float32))
            scorer = head.Head(phi, np.ones((len(keys), 1), np.float32), np.zeros(1, np.float32))
            replace(scorer, scope=head.Scope(np.ones(len(keys), np.float32), 0.0)).scores(texts)
            finder = detector.Detector(["xx"], scorer, np.ones(1, np.float32), DetectionRule())
            finder.detect(texts)
            finder.segment(texts, 1)
            extract_own_words(texts, Boilerplate(folding, keys))
            sentences = Sentences.of(texts)
            sentences.joined(sentences.owners)
    for text in (noise, "a", ""):
        word_spans.cut(text, folding)
for texts in strings:
    Rewriter(str)(texts)
print("in bounds")
