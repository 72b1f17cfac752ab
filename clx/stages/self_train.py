"""Self-training on the unlabelled documents of the target language.

The head gives the documents pseudo-labels, and ridge regression learns those from the documents' words, and from their
vectors if there is an encoder. Each document then gets a vote from the fit to all the others, so that it cannot vote
for itself:

    scores = start + weight · trust · slope · (vote + shift)

`slope` turns the vote into logits. `trust` is r²/(1 − r²), where r is the correlation of the words' first vote with
the start; documents that share too few words to predict each other give a low r. The vote is zero for the mean
document, which would give a rare class half of them, so `shift` adds the classes' shares back.

With one label each, the pseudo-labels are also moved towards the labelled documents' class shares, as far as mistakes
can explain the difference.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from scipy.sparse import csr_array, hstack

from clx.data.corpus import Documents, indicator
from clx.optim.linear import Array, Link, Table, signal_to_noise
from clx.optim.memory_limits import require_room
from clx.optim.ridge import CrossFitted, LeaveOneOut
from clx.optim.scaling import solve_scale
from clx.sparse.copies import near_copies
from clx.sparse.factored import column_squares
from clx.sparse.inner import inner_products
from clx.sparse.table import SparseTable, dense
from clx.stages.adapted import AdaptedHead, Inbox
from clx.stages.few_shot import share_changed
from clx.stages.settings import SelfTrainingSettings
from clx.stages.split import Task
from clx.stages.vocabulary import extend_vocabulary
from clx.text.sentences import partial_copies
from clx.text.texts import Texts

_MAX_SLOPE, _TINY = 200.0, 1e-3  # Bounds that keep fits finite.
_SHIFT_STEPS = 30
_BYTES_PER_CHARACTER = 20
_CPU = torch.device("cpu")  # Laying the rows out on a GPU would take several times their memory.


def self_train(
    task: Task,
    language: str,
    start: AdaptedHead,
    unlabelled: Sequence[str],
    settings: SelfTrainingSettings,
    threads: int,
) -> AdaptedHead:
    if not unlabelled:
        return start
    labelled = task.own_documents(language)
    size = settings.sample_size_encoder if start.lesson else settings.sample_size
    if len(labelled.texts) > size:
        return start.noting(f"not adapted, as it has over {size:,} labelled documents of its own.")
    shuffled = Texts.of(unlabelled)[np.random.default_rng(task.seed).permutation(len(unlabelled))]
    sample, rest = shuffled[:size], shuffled[size : settings.max_cells // task.classes]
    reader = extend_vocabulary(start.head, sample, threads) if start.lesson else start.head  # It may know no word.
    rows = reader.featuriser.matrix(sample, threads)
    copies = near_copies(rows) | partial_copies(Texts.joined([labelled.texts, sample]))[len(labelled.texts) :]
    sample = sample[~copies & (np.diff(rows.indptr) > 0)]  # A copy would vote for its original, and inflate the trust.
    rest = rest[rest.sizes.cumsum() <= settings.max_characters]
    if len(sample) < (fewest := settings.min_documents):
        return start.noting(f"not adapted, as it has under {fewest} distinct unlabelled documents with known words.")

    before = start.log_odds(sample, threads)
    advice = f"Give fewer documents in data.unlabelled: {language}"
    require_room(_BYTES_PER_CHARACTER * int(sample.sizes.sum() + rest.sizes.sum()), _CPU, advice)
    result, trust = _vote(task, start, labelled, Inbox(sample, before, before, rest), settings, threads)
    if not (trust or start.lesson):
        result = result.noting("its unlabelled documents share too few telling words to learn new ones from.")
    elif len(unlabelled) > size + len(rest):
        used = len(sample) + len(rest)
        result = result.noting(f"adapted to {used:,} of its {len(unlabelled):,} documents, taken at random.")
    r_squared = trust / (1 + trust)
    changed_fraction = share_changed(task, before, _left_out(result))
    result = result._replace(voted=r_squared * changed_fraction, start_r_squared=r_squared)
    if not task.multilabel:
        return result
    result = _match_label_count(task, result)
    return _recalibrate_multilabel(result, before) if trust else result


def _vote(
    task: Task, start: AdaptedHead, labelled: Documents, inbox: Inbox, settings: SelfTrainingSettings, threads: int
) -> tuple[AdaptedHead, float]:
    """The new head, not yet calibrated, and the trust in the vote. No trust changes nothing.

    The vote is judged on the inbox's sample. The rest vote too, unless they would have to be encoded.
    """
    head, lesson, link, multilabel = start.head, start.lesson, Link(task.multilabel), task.multilabel
    truth, judged = indicator(labelled.labels, task.classes).astype(np.float32), slice(len(inbox.sample))
    texts, known = Texts.joined([labelled.texts, inbox.sample, [] if lesson else inbox.rest]), len(truth)
    extended = extend_vocabulary(head, texts, threads, settings.min_idf)
    rows = extended.featuriser.matrix(texts, threads)
    raw, spread = (rows @ extended.table)[known:], link.spread(inbox.log_odds)
    word_spread = link.spread(head.log_odds(inbox.sample, threads)) if lesson else spread
    factor = np.float32(word_spread / (link.spread(raw[judged]) or 1))
    vectors = lesson.encode(texts) if lesson else np.zeros((len(texts), 0), np.float32)
    first = factor * raw + head.base + (vectors[known:] @ lesson.table if lesson else 0)
    probabilities = link.probabilities(first[judged])

    # A class that is commoner among the labelled documents than among the unlabelled ones counts for less.
    excess = (truth * truth.sum(0) / max(known, 1) / probabilities.mean(0).clip(_TINY)).max(1, initial=1)
    weights = np.r_[start.credibility * (settings.labelled_weight / excess), np.ones(len(first))].clip(_TINY)
    length = float(column_squares(rows).sum()) / len(texts) or 1
    mean_vector = vectors.mean(0)
    stretch = np.float32(np.sqrt(settings.vector_weight * length / (vectors.var(0).sum() or 1)))
    exact = bool(lesson or not inbox.rest)
    stretched, sparse = stretch * (vectors - mean_vector), isinstance(head.table, SparseTable)
    by_words, regression = _regressions(rows, stretched, length, weights, exact, sparse, settings)

    scores, trust, balance = first, 0.0, _Balance(task, start.log_prior(task), probabilities, settings)
    # With several labels, no other class holds a common one in check, so the shift only lowers the rare ones.
    lowering = settings.shift_multilabel * (probabilities.mean(0) - settings.midpoint_multilabel).clip(max=0)
    for _ in range(settings.rounds):
        if multilabel:  # Each class is sharpened about its threshold.
            narrowing = spread / (link.spread(scores[judged]) or 1)
            labels = link.probabilities(settings.sharpening_multilabel * (narrowing * (scores - head.base) + head.bias))
        else:
            labels = link.probabilities(settings.sharpening * (scores + balance.offsets(scores[judged])))
        shares = labels[judged].mean(0)
        targets = np.r_[truth, labels] - shares
        table, dual_sum, left_out = regression.fit(targets)
        votes, centred = left_out[known:][judged], labels[judged] - shares
        if not trust:  # The vectors would agree with the teacher whether or not it is right, so only words count.
            witness = by_words.fit(targets).left_out[known:] if lesson else votes
            trust = min(signal_to_noise(witness, first[judged] if multilabel else probabilities), settings.max_trust)
        if not trust or trust < (settings.min_trust_multilabel if multilabel else settings.min_trust):
            return start._replace(inbox=inbox), 0.0
        slope = link.best_scale(votes, link.logits(probabilities.mean(0)), probabilities, (0, _MAX_SLOPE))
        weight = (settings.vote_weight_multilabel if multilabel else settings.vote_weight) * trust * slope
        recovered = max((votes * centred).sum() / (np.square(centred).sum() or 1), 0)
        shift = recovered * (lowering if multilabel else shares)
        scores = first + weight * (left_out[known:] + shift)

    offsets = 0 if multilabel else balance.offsets(scores[judged])
    for_words: Any = np.float32(weight) * table[: rows.shape[1]]
    for_vectors = weight * stretch * dense(table[rows.shape[1] :])
    bias = head.bias + weight * (length * dual_sum + shift) - mean_vector @ for_vectors + offsets
    return start._replace(
        head=replace(extended, table=factor * extended.table + for_words, bias=bias.astype(np.float32)),
        lesson=lesson and lesson._replace(table=(lesson.table + for_vectors).astype(np.float32)),
        inbox=inbox._replace(log_odds=scores[judged] + offsets),
        documents=len(first),
    ), trust


def _regressions(
    rows: csr_array,
    vectors: Table,
    length: float,
    weights: Array,
    exact: bool,
    sparse: bool,
    settings: SelfTrainingSettings,
) -> tuple[CrossFitted | LeaveOneOut, CrossFitted | LeaveOneOut]:
    """One on the words, whose rows have a mean squared `length`, and one on the words and any vectors."""
    if not exact:
        folded = CrossFitted(rows, settings.ridge * length, weights, _CPU, sparse)
        return folded, folded
    kernel, ridges = inner_products(rows) + length, settings.ridge * length / weights  # with an intercept
    by_words = LeaveOneOut(rows, kernel, ridges, sparse)
    if not vectors.size:
        return by_words, by_words
    return by_words, LeaveOneOut(hstack([rows, csr_array(vectors)], format="csr"), kernel + vectors @ vectors.T, ridges)


class _Balance:
    """Moves the predicted class shares towards the labelled ones, as far as mistakes explain the difference.

    Mistakes alone put the shares at a squared Hellinger distance of about `share_error` × the error rate. The further
    they are beyond that, the more the inbox really differs, and the less they are moved. A few classes say little about
    that distance, and a wrong share costs them much, so the strength is limited to ((classes − 3) / (classes − 1))⁴.
    """

    def __init__(self, task: Task, log_prior: Array, probabilities: Array, settings: SelfTrainingSettings) -> None:
        self._wanted, self._link = np.exp(log_prior), Link(multilabel=False)
        self._sharpening, error = settings.sharpening, 1 - probabilities.max(1).mean()
        self._explained = settings.share_error * error
        self._strength = self._limit = (max(task.classes - 3, 0) / (task.classes - 1)) ** 4

    def offsets(self, scores: Array) -> Array:
        """What to add to the `scores`. The strength never rises, as balancing would otherwise prove itself right."""
        shares = self._link.decide(scores).mean(0)  # Mean probabilities would hide a skew if the head is timid.
        distance = np.square(np.sqrt(shares) - np.sqrt(self._wanted)).sum()
        self._strength = min(self._strength, float(self._limit * (self._explained / max(distance, 1e-9)) ** 2))
        labels, factors = (
            self._link.probabilities(self._sharpening * scores.astype(np.float64)),
            np.ones(len(self._wanted)),
        )
        for _ in range(_SHIFT_STEPS if self._strength else 0):  # iterative proportional fitting
            factors = self._wanted / ((1 / (labels @ factors)) @ labels / len(labels)).clip(1e-12)
            factors /= factors.max()
        return np.asarray(self._strength * (np.log(factors) - np.log(factors).mean()) / self._sharpening, np.float32)


def _match_label_count(task: Task, adapted: AdaptedHead) -> AdaptedHead:
    """Scale a multi-label head, so that a document is expected to have the usual number of labels."""
    logits, count, link = _left_out(adapted), task.labels.sum(1).mean(), Link(multilabel=True)
    mean = logits.mean(0)
    scale = solve_scale(lambda factor: link.probabilities(mean + factor * (logits - mean)).sum(1).mean() - count)
    return adapted.rescaled(scale, (1 - scale) * mean)


def _recalibrate_multilabel(adapted: AdaptedHead, before: Array) -> AdaptedHead:
    """The vote spreads the logits, which would make the head overconfident. This changes no predicted label.

    They are scaled back to the spread of those `before`. Each class is then shifted to keep its mean probability.
    """
    logits, link = _left_out(adapted), Link(multilabel=True)
    scale, shift = np.float32(link.spread(before) / (link.spread(logits) or 1)), np.zeros_like(adapted.head.bias)
    wanted = link.logits(link.probabilities(logits).mean(0))
    for _ in range(_SHIFT_STEPS):
        shift += wanted - link.logits(link.probabilities(scale * logits + shift).mean(0))
    return adapted.rescaled(scale, shift, same_labels=True)


def _left_out(adapted: AdaptedHead) -> Array:
    assert adapted.inbox
    return adapted.inbox.log_odds
