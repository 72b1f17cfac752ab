"""Splitting the corpus into a task for each head, and holding out some of each task's documents and pairs."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import compress
from typing import Any, Literal, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray

from clx.data.bags import Bags
from clx.data.corpus import Corpus, Documents, are_few, are_fewer, indicator
from clx.data.memory import Pairs
from clx.data.pair_kinds import SortedPairs, sort_pairs
from clx.optim.linear import Array, Link, Mask
from clx.stages.settings import SplitSettings
from clx.text.texts import Texts

_MAX_JOINED_TEXTS = 3000
_RUN = 100  # A sample of the pairs takes this many neighbours at a time, so that they keep their context.
_MAX_GROUPED_PAIRS = 20_000  # Among more, a few near copies change little, and finding them takes long.

Scope = Literal["paired", "pooled", "separate"]
"""What a method learns a head from: labels and pairs, the labels of all languages, or those of one language."""


@dataclass(frozen=True, eq=False)
class Task:
    """The labelled documents and the pairs that one head is learned from."""

    languages: list[str]
    """The target languages, which will use the head. There are several only if there are no pairs."""
    classes: int
    texts: list[str]
    labels: NDArray[Any]
    text_languages: NDArray[np.str_]
    folds: NDArray[np.int64]
    """Each document's fold. Fold 0 is held out."""
    sources: Texts
    targets: Texts
    """The two sides of the pairs."""
    source_languages: NDArray[np.str_]
    held_out_pairs: Mask
    terms: Mask
    """Which pairs are entries of a glossary. They are never held out."""
    translated: Mask
    """Which pairs translate a labelled document. They are held out with it."""
    few_shot: Documents | None
    """The target's labelled documents, if they are fewer than a source's. The method does not see their labels."""
    translations: int
    """So many of the target's documents are translations: its last in `texts`, or else the last in `few_shot`."""
    seed: int
    settings: SplitSettings
    device: torch.device = field(default=torch.device("cpu"))
    dev: Mapping[str, Documents] = field(default_factory=dict)
    """Documents in the target languages to choose settings on."""

    @classmethod
    def build(
        cls,
        languages: Sequence[str],
        classes: int,
        documents: Mapping[str, Documents],
        pairs: Mapping[str, Pairs],
        seed: int = 0,
        settings: SplitSettings = SplitSettings(),  # noqa: B008
        bags: Mapping[str, Bags] | None = None,
    ) -> "Task":
        """`pairs` go from each source language into the target. No split depends on the model's other languages.

        A language learns from those that it is paired with. One with many labels also learns from others with many.
        The translation of a labelled document has its label and its fold. `bags` saves reading the documents again.
        """
        target, bags = languages[0], bags or {code: Bags(documents[code].texts) for code in documents}
        kinds = {code: sort_pairs(pairs[code], documents[code].texts, bags[code]) for code in pairs}
        used = {
            code: _Folded(documents[code], _folds(documents[code], bags[code].groups, seed, settings))
            for code in _teachers(languages, documents, pairs, settings)
        }
        few_shot = [documents[target]] if target in documents and target not in used else []
        held_out_pairs = [_hold_out(kinds[code], used[code].folds, seed, settings) for code in kinds]

        translations = [_translations(used[code], kinds[code], bags.get(target)) for code in kinds]
        count = sum(len(part.folds) for part in translations)
        inside = target in used or count >= settings.min_translated or 2 * count > sum(map(len, held_out_pairs))
        if count and inside:
            parts = [used[target], *translations] if target in used else translations
            used[target] = _Folded(
                Documents.joined([part.documents for part in parts]), np.concatenate([part.folds for part in parts])
            )
        elif count:
            few_shot += [part.documents for part in translations]

        def by_pair(kind: type, values: Iterable[NDArray[Any]]) -> NDArray[Any]:
            return np.concatenate([np.zeros(0, kind), *values])

        texts, labels = Documents.joined([part.documents for part in used.values()])
        return cls(
            list(languages),
            classes,
            texts=texts,
            labels=labels,
            text_languages=np.repeat(list(used), [len(part.folds) for part in used.values()]),
            folds=np.concatenate([part.folds for part in used.values()]),
            sources=Texts.joined(part.sources for part in kinds.values()),
            targets=Texts.joined(part.targets for part in kinds.values()),
            source_languages=by_pair(str, (np.full(len(kinds[code].terms), code) for code in kinds)),
            held_out_pairs=by_pair(bool, held_out_pairs),
            terms=by_pair(bool, (part.terms for part in kinds.values())),
            translated=by_pair(bool, (part.documents >= 0 for part in kinds.values())),
            few_shot=Documents.joined(few_shot) if few_shot else None,
            translations=count,
            seed=seed,
            settings=settings,
        )

    @property
    def name(self) -> str:
        return "+".join(self.languages)

    @property
    def language(self) -> str:
        return self.languages[0]

    @property
    def held_out_documents(self) -> Mask:
        return self.folds == 0  # type: ignore[no-any-return]

    @property
    def held_out_sources(self) -> Mask:
        """The held-out documents that are in no target language."""
        return self.held_out_documents & ~self.in_target

    @property
    def in_target(self) -> Mask:
        """Which documents are in a target language."""
        return np.isin(self.text_languages, self.languages)

    @property
    def can_be_fitted(self) -> bool:
        """Whether the target has pairs or labels. Without either, only an encoder can teach it."""
        return bool(self.sources or self.in_target.any())

    @property
    def multilabel(self) -> bool:
        return self.labels.ndim == 2

    @property
    def indicator(self) -> Mask:
        """The labels as a matrix of documents × classes."""
        return indicator(self.labels, self.classes)

    @property
    def log_prior(self) -> Array:
        """The logits of a text about which nothing is known."""
        return self._log_shares(self.indicator)

    @property
    def target_log_prior(self) -> Array:
        """The same from the target's documents alone, unless it has none of its own but translations."""
        own = self.indicator[self.in_target]
        own = own[: len(own) - self.translations]
        return (
            self._log_shares(np.r_[own, np.tile(self.indicator.mean(0), (self.classes, 1))])
            if self.sources and len(own)
            else self.log_prior
        )

    def _log_shares(self, truth: NDArray[Any]) -> Array:
        return Link(self.multilabel).logits(truth.mean(0).clip(0.5 / len(truth)))

    def count_held_out(self, language: str) -> int:
        return int((self.held_out_documents & (self.text_languages == language)).sum())

    def documents(self, rows: Mask) -> Documents:
        return Documents(list(compress(self.texts, rows)), self.labels[rows])

    def own_documents(self, language: str) -> Documents:
        """The labelled documents in one of the target languages."""
        return Documents.joined([self.documents(self.text_languages == language), *filter(None, [self.few_shot])])

    @property
    def pair_sizes(self) -> NDArray[np.int64]:
        """Of each pair's longer side."""
        return np.maximum(self.sources.sizes, self.targets.sizes)

    def sample_pairs(self, max_characters: int) -> tuple[float, Mask]:
        """The share of the pairs that has so much text, and an even sample of that size."""
        share, count = min(max_characters / max(int(self.pair_sizes.sum()), 1), 1.0), len(self.sources)
        run = np.arange(count) // int(np.clip(share * count // _RUN, 1, _RUN))
        return share, np.ceil((run + 1) * share) > np.ceil(run * share)

    def without_pairs(self) -> "Task":
        names = "sources", "targets", "source_languages", "held_out_pairs", "terms", "translated"
        return replace(self, **{name: getattr(self, name)[:0] for name in names})

    @cached_property
    def joined_pairs(self) -> dict[str, Pairs]:
        """For each source language, runs of its held-out pairs, joined into texts as long as its documents."""
        joined = {}
        for code in dict.fromkeys(self.source_languages[self.held_out_pairs].tolist()):
            chosen = self.held_out_pairs & (self.source_languages == code)
            sources, targets = self.sources[chosen], self.targets[chosen]
            length = np.median([len(text) for text in compress(self.texts, self.text_languages == code)])
            size = int(np.clip(round(length / sources.measure().lengths.mean()), 1, self.settings.max_joined_pairs))
            size = min(size, max(len(sources) // 4, 1))  # A standard deviation needs several texts.
            stride = max(-(-size // 5), len(sources) // _MAX_JOINED_TEXTS)
            runs = np.add.outer(range(0, len(sources) - size + 1, stride), np.arange(size))
            joined[code] = Pairs(sources.runs(runs), targets.runs(runs))
        return joined


def split(
    corpus: Corpus, scope: Scope, kept: Collection[str], seed: int, settings: SplitSettings, threads: int
) -> list[Task]:
    """A task for each language but the `kept` ones. Labelled ones without pairs pose one problem, so share a task."""
    codes = [code for code in corpus.pairs if code not in kept]
    pooled = (
        [] if scope == "separate" else [code for code in codes if code in corpus.documents and not corpus.pairs[code]]
    )
    tasks, bags = [], {code: Bags(part.texts, threads) for code, part in corpus.documents.items()}
    for group in ([pooled] if pooled else []) + [[code] for code in codes if code not in pooled]:
        alone = scope == "separate" and group[0] in corpus.documents
        documents = {group[0]: corpus.documents[group[0]]} if alone else corpus.documents
        tasks.append(Task.build(group, len(corpus.classes), documents, corpus.pairs[group[0]], seed, settings, bags))
    return tasks


class _Folded(NamedTuple):
    documents: Documents
    folds: NDArray[np.int64]


def _teachers(
    languages: Sequence[str], documents: Mapping[str, Documents], sources: Collection[str], settings: SplitSettings
) -> list[str]:
    """The languages whose labels the method learns from. A language that only an encoder teaches takes all."""
    own, paired = documents.get(languages[0]), [code for code in documents if code in sources]
    if own and not (len(own.texts) <= settings.max_few_shot and are_fewer(own, [documents[code] for code in paired])):
        return [
            code
            for code in documents
            if code in {*languages, *paired} or not are_few(documents[code], documents.values())
        ]
    return paired or list(documents)


def _translations(source: _Folded, pairs: SortedPairs, own: Bags | None) -> _Folded:
    """One that is among the target's `own` labelled documents is left out, as it would be in two folds."""
    translated = pairs.documents >= 0
    if own and translated.any():
        translated[translated] = own.find(pairs.targets[translated]) < 0
    rows = pairs.documents[translated]
    return _Folded(Documents(list(pairs.targets[translated]), source.documents.labels[rows]), source.folds[rows])


def _folds(documents: Documents, groups: NDArray[np.int64], seed: int, settings: SplitSettings) -> NDArray[np.int64]:
    """Multi-label documents are one stratum. Near copies follow their first, or they would pass for new text."""
    generator, folds, firsts = np.random.default_rng(seed), np.zeros(len(groups), np.int64), np.unique(groups)
    count = settings.folds
    strata = documents.labels[firsts] if documents.labels.ndim == 1 else np.zeros(len(firsts))
    for stratum in np.unique(strata):
        members = firsts[strata == stratum]
        places = generator.permutation(len(members))
        folds[members] = np.where(places < len(members) // count, 0, 1 + places % (count - 1))
    return folds[groups]


def in_runs(count: int, one_in: int, seed: int, settings: SplitSettings) -> Mask:
    """A random choice of pairs, in runs, so that neighbours from one document stay together."""
    length = int(np.clip(count // 100, 1, settings.max_joined_pairs))
    runs = -(-count // length)
    return np.repeat(np.random.default_rng(seed).permutation(runs) < runs // one_in, length)[:count]


def _hold_out(pairs: SortedPairs, folds: NDArray[np.int64], seed: int, settings: SplitSettings) -> Mask:
    """A translated document is held out with its original, and a sentence with its near copies."""
    held_out, running = (pairs.documents >= 0) & (folds[pairs.documents] == 0), ~pairs.terms & (pairs.documents < 0)
    chosen = in_runs(int(running.sum()), settings.pair_folds, seed, settings)
    held_out[running] = chosen[Bags(pairs.sources[running]).groups] if 0 < len(chosen) <= _MAX_GROUPED_PAIRS else chosen
    return held_out  # type: ignore[no-any-return]
