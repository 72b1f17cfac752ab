"""What passes between the stages that improve one language's head: few_shot, teach, self_train and distil."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from clx.data.corpus import indicator
from clx.evaluation.outcome import Teaching
from clx.model.cascade import EncoderHead
from clx.model.head import Head
from clx.optim.linear import Array, Table
from clx.stages.split import Task
from clx.stages.trust.sampling import shares_differ
from clx.text.texts import Texts

_PRIOR_DOCUMENTS = 5  # of each class

Encode = Callable[[Sequence[str]], Table]
"""Gives each text's vector."""


class Lesson(NamedTuple):
    """The encoder's part in a language's scores."""

    encode: Encode
    table: Table
    """A text's vector times this is added to its scores."""
    subject: Table
    """That of the `EncoderHead`."""
    weight: float
    """The teacher's share of the scores before self-training."""
    untaught: Head
    """The head that the language would have started from without an encoder."""
    held_out: tuple[Array, Array] | None
    """The log odds of held-out labelled documents, without the teacher and with it."""
    held_out_score: float | None
    validated_count: int
    """`Teacher.validated_count`. With too few, the teacher's confidence is no estimate of its accuracy."""


class Inbox(NamedTuple):
    """The unlabelled documents that self-training chose."""

    sample: Texts
    start: Array
    """Their log odds before self-training."""
    log_odds: Array
    """Those after it, each from a fit that did not see the document."""
    rest: Texts


class FairSample(NamedTuple):
    """The few labelled documents, if they pass for a random sample of the language."""

    log_odds: Array
    """Each is from a fit that did not see the document."""
    labels: NDArray[np.int64]


class AdaptedHead(NamedTuple):
    """A transferred head after some of those stages, with what they found."""

    transferred: Head
    head: Head
    gain: float = 0.0
    """The accuracy that the few labels are expected to have added."""
    credibility: float = 1.0
    """From 0 to 1: how far the few labels agree with the transfer. Labels on the wrong rows give 0."""
    voted: float = 0.0
    """The share of the answers that self-training changed, times how far its vote is trusted, from 0 to 1."""
    start_r_squared: float = 0.0
    """The squared correlation of self-training's first vote with the probabilities before it."""
    documents: int = 0
    """How many unlabelled documents it was self-trained on."""
    notes: tuple[str, ...] = ()
    fair: FairSample | None = None
    inbox: Inbox | None = None
    lesson: Lesson | None = None
    """From `teach` until `distil`, `head` gives only the words' part of the scores, and this the rest."""
    encoder_head: EncoderHead | None = None
    teaching: Teaching | None = None
    validated: tuple[Texts, Array] | None = None
    """Some unlabelled documents, with the log odds of a student that did not see them."""

    @property
    def unseen(self) -> tuple[Texts, Array] | None:
        """If `head` learned from unlabelled documents: some, each with its log odds from a fit that did not see it."""
        return self.validated or (self.inbox and (self.inbox.sample, self.inbox.log_odds))

    def noting(self, note: str) -> "AdaptedHead":
        return self._replace(notes=(*self.notes, note))

    def log_prior(self, task: Task) -> Array:
        """The language's class shares. A fair sample's are drawn towards the task's, unless they clearly differ."""
        if self.fair is None:
            return task.target_log_prior
        truth = indicator(self.fair.labels, task.classes)
        each = 1 if shares_differ(truth, task.log_prior) else _PRIOR_DOCUMENTS
        counts = truth.sum(0) + each * task.classes * np.exp(task.log_prior)
        return np.log(counts / counts.sum())  # type: ignore[no-any-return]

    def log_odds(self, texts: Sequence[str], threads: int) -> Array:
        words = self.head.log_odds(texts, threads)
        return words + self.lesson.encode(texts) @ self.lesson.table if self.lesson else words

    def rescaled(self, scale: np.float32, shift: Array | float = 0.0, same_labels: bool = False) -> "AdaptedHead":
        """With log odds of `scale·old + shift`. For `same_labels`, a multi-label head's thresholds move with them."""
        head, lesson, inbox = self.head, self.lesson, self.inbox
        base = (scale * head.base + shift).astype(np.float32)
        offsets = base - scale * head.bias if same_labels else head.offsets
        return self._replace(
            head=replace(
                head, table=scale * head.table, bias=base if offsets is None else base - offsets, offsets=offsets
            ),
            lesson=lesson and lesson._replace(table=scale * lesson.table),
            inbox=inbox and inbox._replace(log_odds=scale * inbox.log_odds + shift),
        )
