"""Glossing: naive Bayes on the labelled documents, translated word by word. Its table is mixed with the method's.

IBM Model 1 aligns the pairs in both directions. Each class's counts of source stems go across those links, to the
target words and their features. The target's own documents add theirs. This learns from pairs and glossaries that are
about other things than the documents, as a link needs no class. It ignores that words come together, which costs the
more the longer the documents are. So

    the gloss's share = 1 / (1 + words in a document / (`even_length` × the share of the pairs that is aligned))

unless the target has enough held-out documents to fit the share on.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from scipy.sparse import csc_array, csr_array, diags_array

from clx.optim.blocks import by_blocks
from clx.optim.linear import Array, Link, Mask, centre, mean_row
from clx.optim.scaling import stacking
from clx.optim.word_alignment import expected_links
from clx.sparse.products import CpuProducts
from clx.sparse.table import AnyTable
from clx.stages.calibrate import is_simulated
from clx.stages.featurise import FeatureSpace
from clx.stages.fit import Fits, Method, Recipe, Weights
from clx.stages.split import Task
from clx.text.featuriser import Featuriser, inverse_frequency
from clx.text.folding import folding_table
from clx.text.occurrences import Words
from clx.text.word_spans import census

_MAX_SIDE = 4000  # characters; aligning a pair takes the square of its length
_MEASURED = 200  # documents, whose words are counted
_COMPARED = 2000  # pairs, on which the two tables are brought to one scale
_LEVELLED = 256  # classes, at most, whose mean is taken from a feature's weights. That changes no probability.
_LEAST_SHARE = 0.2  # A smaller one is not worth the time.


def is_glossed(task: Task, method: Method) -> bool:
    return bool(method.correct and method.refit and method.gloss and task.sources and not task.multilabel)


def gloss_share(space: FeatureSpace, recipe: Recipe) -> float:
    """By the documents' length, or 0 where there is no gloss."""
    if not (is_glossed(space.task, recipe.method) and isinstance(space.target.phi, Featuriser)):
        return 0.0
    aligned, _ = space.task.sample_pairs(recipe.gloss.max_characters)
    share = 1 / (1 + _usual_length(space.task) / (aligned * recipe.gloss.even_length))
    return share if share >= _LEAST_SHARE else 0.0


def gloss(space: FeatureSpace, fits: Fits, recipe: Recipe) -> Fits:
    if not (share := gloss_share(space, recipe)):
        return fits
    task, glosser = space.task, Glosser(space, recipe)
    held_out = glosser.table(~task.held_out_documents, ~task.held_out_pairs)
    final = glosser.table(np.ones_like(task.held_out_documents), np.ones_like(task.held_out_pairs))
    tables = fits.held_out.target_table(space), held_out
    weights = _by_share(space, tables, share)
    if not is_simulated(task, recipe.calibrate) and (fitted := _by_held_out_documents(space, tables)).any():
        weights = fitted

    def mixed(raw: Weights, table: AnyTable) -> Weights:
        old, sparse = raw.target_table(space), recipe.method.is_sparse(task)

        def columns(block: slice) -> Array:
            own, glossed = old[:, block], table[:, block]
            glossed = glossed if sparse else glossed * (own != 0)  # A lasso's zeros stay.
            return weights[0] * own + weights[1] * glossed  # type: ignore[no-any-return]

        return raw._replace(refitted=by_blocks(columns, old.shape, sparse))

    return Fits(mixed(fits.held_out, held_out), mixed(fits.final, final))


def _by_share(space: FeatureSpace, tables: Sequence[AnyTable], share: float) -> Array:
    """The weights that give the second table that share of the scores' spread, on the pairs' target side."""
    task = space.task
    texts = task.targets if task.terms.all() else task.targets[~task.terms]
    rows = space.target.phi.matrix(texts[:: len(texts) // _COMPARED + 1], space.threads)
    old, new = (Link(multilabel=False).spread(rows @ table) for table in tables)
    return np.array([1 - share, share * (old or 1) / new] if new else [1, 0], np.float32)


def _by_held_out_documents(space: FeatureSpace, tables: Sequence[AnyTable]) -> Array:
    task = space.task
    own, held_out = space.target_documents(task.in_target), task.held_out_documents[task.in_target]
    parts = [own[held_out] @ centre(table, mean_row(own)) for table in tables]
    truth = task.indicator[task.in_target & task.held_out_documents].astype(np.float32)
    return stacking(parts, [], truth, Link(multilabel=False), task.target_log_prior)[0]


def _usual_length(task: Task) -> float:
    """The median number of distinct words in a labelled document."""
    return float(np.median(np.diff(census(task.texts[:: len(task.texts) // _MEASURED + 1], folding_table()).indptr)))


class _Route(NamedTuple):
    """How one language's documents count towards the target's features."""

    counts: csc_array
    """Their stems, or their features, × classes. A long document's count less."""
    sizes: Array
    """Each class's documents, weighted alike."""
    links: list[CpuProducts]
    """One after another, these lead from the rows of `counts` to the target's features."""

    @classmethod
    def of(cls, rows: csr_array, truth: Mask, links: list[csr_array]) -> "_Route":
        weights = 1 / np.sqrt(np.diff(rows.indptr).clip(1), dtype=np.float32)
        weighted = diags_array(weights / weights.mean()) @ csr_array(truth)
        return cls(
            csc_array(rows.T @ weighted),
            weighted.sum(0),
            [CpuProducts(csr_array(link.T, dtype=np.float32)) for link in links],
        )

    def carry(self, counts: Array) -> Array:
        for link in self.links:
            counts = link.product(torch.as_tensor(counts, dtype=torch.float32)).numpy()
        return counts


class _Aligned(NamedTuple):
    """One source language's documents and pairs. The first two are rows of the task's."""

    documents: NDArray[np.int64]
    pairs: NDArray[np.int64]
    stems: csr_array
    """The documents, and then the pairs' source sides × stems."""
    words: csr_array
    """The pairs' target sides × words."""
    features: csr_array
    """Those words × the target's features."""


class Glosser:
    def __init__(self, space: FeatureSpace, recipe: Recipe) -> None:
        self._space, self._settings, self._sparse = space, recipe.gloss, recipe.method.is_sparse(space.task)
        self._languages = list(self._read())

    def table(self, documents: Mask, pairs: Mask) -> AnyTable:
        """The target's table, learned from these of the task's documents and pairs."""
        task, phi = self._space.task, self._space.target.phi
        assert isinstance(phi, Featuriser)
        routes = list(self._routes(documents, pairs))
        sizes = sum((route.sizes for route in routes), np.zeros(task.classes, np.float32))
        balance = sizes.mean() / sizes.clip(1)

        def logs(block: slice) -> Array:
            counts = np.zeros((phi.size, len(balance[block])), np.float32)
            for route in routes:
                counts += route.carry(route.counts[:, block].toarray("C"))
            counts *= balance[block] / np.float32(self._settings.smoothing)
            return np.log1p(counts, out=counts)

        totals = sum((route.carry(route.counts @ balance[:, None])[:, 0] for route in routes), np.zeros(phi.size))
        factors = (inverse_frequency(totals.clip(max=sizes.sum()), float(sizes.sum())) / phi.idf)[:, None]
        means = logs(slice(None, None, task.classes // _LEVELLED + 1)).mean(1, keepdims=True)
        table = by_blocks(lambda block: (logs(block) - means) * factors, (phi.size, task.classes), self._sparse)
        return centre(table, np.multiply(totals, phi.idf, dtype=np.float64))

    def _routes(self, documents: Mask, pairs: Mask) -> Iterator[_Route]:
        task = self._space.task
        for language in self._languages:
            first, chosen, used = len(language.documents), documents[language.documents], pairs[language.pairs]
            if chosen.any() and used.any():
                stems, rows = language.stems, language.stems[:first][chosen]
                chances = self._translation_chances(stems[first:][used], language.words[used])
                yield _Route.of(rows, task.indicator[language.documents[chosen]], [chances, language.features])
        if (own := documents & task.in_target).any():  # These need no translation.
            yield _Route.of(self._space.target_documents(own).astype(bool), task.indicator[own], [])

    def _translation_chances(self, sources: csr_array, targets: csr_array) -> csr_array:
        """Stems × words. One more link goes to no word, so that a stem which few pairs have counts for less."""
        sides = (sources, targets), (targets, sources)
        forth, back = (expected_links(*both, self._settings.rounds)[:, :-1] for both in sides)
        links = back.multiply(forth.T).sqrt()
        return csr_array(diags_array(1 / (links.sum(1) + 1)) @ links)

    def _read(self) -> Iterator[_Aligned]:
        space, task = self._space, self._space.task
        _, sampled = task.sample_pairs(self._settings.max_characters)
        chosen = (sampled | task.terms | task.translated) & (task.pair_sizes <= _MAX_SIDE)
        for code in dict.fromkeys(task.source_languages[chosen].tolist()):
            documents = np.flatnonzero(task.text_languages == code)
            pairs = np.flatnonzero(chosen & (task.source_languages == code))
            texts = [*(task.texts[row] for row in documents), *task.sources[pairs]]
            stems = Words.of(census(texts, folding_table(code))).stemmed(code).occurrences
            words = Words.of(census(task.targets[pairs], folding_table(task.language)))
            features = space.target.phi.matrix(words.spellings, space.threads).astype(bool)
            yield _Aligned(documents, pairs, stems, words.occurrences, features)
