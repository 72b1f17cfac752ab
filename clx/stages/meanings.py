"""The lexicon that `clx explain` shows: a language's words, each with the source word that it is most often aligned to.

A method that learns word vectors also leaves them here, for `clx nearest`.
"""

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from clx.data.corpus import Corpus
from clx.model.head import Head
from clx.model.lexicon import LONGEST_WORD, Lexicon, Vectors
from clx.optim.word_alignment import expected_links
from clx.stages.featurise import SideFeatures
from clx.stages.select import Candidate
from clx.stages.settings import MeaningSettings
from clx.text.folding import folding_table
from clx.text.occurrences import Words
from clx.text.passages import widespread
from clx.text.texts import Texts
from clx.text.word_spans import census

# A twelfth of each side is read, within these bounds. That keeps the meanings under a tenth of training's time.
_ONE_IN, _CHARACTERS = 12, (3_000_000, 6_000_000)
_MAX_SIDE = 1000  # characters; aligning a pair takes the square of its length
_MAX_VECTORS = 20_000
_DIGIT = re.compile(r"\d")


def _shown_words(texts: Sequence[str], pairs: int, most: int, language: str) -> Words:
    """The words that are `widespread`, the commonest first. None has a digit, so that no number or id is kept.

    The first `pairs` of the texts are sides of pairs, and the rest are documents.
    """
    found = census(texts, folding_table(language))
    common = np.argsort(-np.bincount(found.indices), kind="stable")
    common = common[widespread(found, pairs)[common]][:most]
    return Words.of(
        found, common[[len(word) <= LONGEST_WORD and not _DIGIT.search(word) for word in found.spell(common)]]
    )


def meanings(corpus: Corpus, language: str, best: Candidate | None, settings: MeaningSettings) -> Lexicon:
    """The meanings are in the paired language with the most labelled documents, if that has more than `language`."""
    unlabelled = [] if best else corpus.inbox[language]  # A language that only an encoder taught has no other words.
    documents = Texts.of(corpus.documents[language].texts if language in corpus.documents else unlabelled)
    most = settings.max_words
    sizes = {code: len(corpus.documents[code].texts) for code in corpus.pairs[language]}
    into, sample = max(sizes, key=sizes.__getitem__, default=None), documents[_even_sample(documents.sizes)]
    if best is None or into is None or sizes[into] <= len(documents):
        words = _shown_words(sample, 0, most, language).spellings
        return Lexicon(folding_table(language), words, [""] * len(words), None)

    sources, targets = map(Texts.of, corpus.pairs[language][into][:2])
    lengths = np.maximum(sources.measure().lengths, targets.measure().lengths)
    rows = np.flatnonzero(lengths <= _MAX_SIDE)
    rows = rows[_even_sample(lengths[rows])]
    source = _shown_words(sources[rows], len(rows), most, into).stemmed(into)
    target = _shown_words(Texts.joined([targets[rows], sample]), len(rows), most, language)
    lexicon = Lexicon(folding_table(language), target.spellings, _align(source, target, settings), into)
    if (table := best.fits.final.vectors) is None:
        return lexicon

    def vectors(words: Sequence[str], side: SideFeatures, code: str) -> Vectors:
        embedding = Head(side.phi.for_language(code), table[side.rows], np.zeros(table.shape[1], np.float32))
        found, _ = embedding.scores(words[:_MAX_VECTORS])
        norms = np.linalg.norm(found, axis=1)
        kept = np.flatnonzero(norms)
        return Vectors([words[at] for at in kept.tolist()], (found[kept] / norms[kept, None]).astype(np.float16))

    source_words = _shown_words(sources[_even_sample(sources.sizes)], len(sources), most, into).spellings
    both = vectors(lexicon.words, best.space.target, language), vectors(source_words, best.space.source, into)
    return replace(lexicon, vectors=both)


def _even_sample(lengths: NDArray[np.int64]) -> NDArray[np.int64]:
    """The numbers of evenly spaced texts, as many as there is time for."""
    total = int(lengths.sum())
    budget = int(np.clip(total // _ONE_IN, *_CHARACTERS))
    count = len(lengths) * budget // max(total, budget)
    rows = np.arange(count) * len(lengths) // max(count, 1)
    return rows[lengths[rows].cumsum() <= 2 * budget]  # A few huge ones may be among them.


def _align(source: Words, target: Words, settings: MeaningSettings) -> list[str]:
    """Each target word's meaning, or an empty string."""
    targets = target.occurrences[: source.occurrences.shape[0]]
    links = expected_links(source.occurrences, targets, settings.rounds)
    sizes, counts = np.diff(links.indptr), np.bincount(targets.indices, minlength=targets.shape[1])
    needed = np.maximum(settings.min_links, settings.min_links / 2 + settings.min_share * counts).astype(np.float32)
    strong = np.flatnonzero(links.data >= np.repeat(needed, sizes))
    strong = strong[np.argsort(links.data[strong], kind="stable")]  # The strongest is written last.
    words, partners = (links.indptr.searchsorted(strong, "right") - 1).tolist(), links.indices[strong].tolist()
    names, found = [*source.spellings, ""], [""] * len(sizes)
    translations = dict(zip(partners, words, strict=True))
    for word, partner in zip(words, partners, strict=True):
        name, usual = names[partner], translations[partner]
        # A name that translators copy is not the meaning of the words that often come with it.
        found[word] = "" if word != usual and name[:1].isupper() and target.spellings[usual] == name else name
    return found
