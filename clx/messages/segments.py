"""Texts as segments, and the weight of each segment in its text's scores.

Structure gives a segment a prior and a rank. The newest message has rank 0, and its subject, signature, links and the
message that it quotes have rank 1. A rank gets what the evidence of the ranks above it leaves:

    weight = (prior · evidence · Π over the ranks above (1 − their highest evidence)²)² · relative length

`evidence` is from 0 to 1, and is lower for a segment of a few characters. The relative length is beside the longest
segment of the same rank, and counts characters in proportion to the evidence. The priors and the exponents were chosen
on the development split of benchmarks/transfer/messages.py.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from clx.messages.boilerplate import Boilerplate
from clx.messages.kernels import MAY_CHANGE
from clx.messages.kinds import Kind
from clx.messages.structure import flag_texts, split_blocks
from clx.text.sentences import Sentences, run_starts
from clx.text.texts import Texts

_PRIORS = {
    Kind.MESSAGE: 1.0,
    Kind.QUOTE: 0.4,
    Kind.SUBJECT: 0.3,
    Kind.SIGNATURE: 0.8,
    Kind.AGENT: 0.05,
    Kind.RECURRING: 0.05,
    Kind.LINK: 0.2,
    Kind.FIELD: 0.2,
}
_PRIOR_BY_KIND = np.array([_PRIORS[kind] for kind in Kind])
_MIN_RELATIVE_WEIGHT = 0.1  # A segment with less than this fraction of its text's highest weight gets none.
# A segment keeps half of its evidence at so many characters, or at this fraction of a median document if more.
_HALF_EVIDENCE_LENGTH, _HALF_EVIDENCE_FRACTION = 15, 0.1
_MIN_EVIDENCE, _MAX_EVIDENCE = 1e-6, 0.999  # Within these bounds, every text has a segment of positive weight.

FROM_MAIL = 128
"""A flag beside those of kernels.py: the segment comes from a text with the structure of a mail or a chat."""
FIELDS = np.dtype(
    [("owner", "i8"), ("block", "i4"), ("offset", "i4"), ("kind", "u1"), ("depth", "u1"), ("flags", "u1")]
)
"""`owner` is the text's index, and `block` the index in its `split_blocks`, in which the segment starts at `offset`."""


class Segments(NamedTuple):
    """The segments of a batch of texts, in the texts' order. Every text has at least one."""

    texts: Texts
    fields: NDArray[np.void]

    @classmethod
    def from_whole_texts(cls, texts: Texts) -> "Segments":
        fields = np.zeros(len(texts), FIELDS)
        fields["owner"] = np.arange(len(texts))
        return cls(texts, fields)

    @classmethod
    def from_structure(cls, texts: Texts, boilerplate: Boilerplate | None) -> "Segments":
        """Split `texts` by their structure and their recurring sentences. With no `boilerplate`, they stay whole."""
        segments = cls.from_whole_texts(texts)
        if boilerplate is None:
            return segments
        segments.fields["flags"] = flags = flag_texts(texts)
        if len(rows := np.flatnonzero(flags & MAY_CHANGE)):
            segments = segments._split_blocks(rows)
        if len(rows := boilerplate.find_rows(segments.texts)):
            sentences = Sentences.of(segments.texts[rows])
            is_recurring = boilerplate.find_sentences(sentences)
            segments, _, keys = segments.split(rows, sentences, is_recurring)
            segments.fields["kind"][keys == 1] = Kind.RECURRING
        return segments

    @property
    def owners(self) -> NDArray[np.int64]:
        return self.fields["owner"]

    @property
    def flags(self) -> NDArray[np.uint8]:
        return self.fields["flags"]

    @property
    def is_split(self) -> bool:
        """Whether any text has several segments."""
        return bool(len(self.fields) and len(self.fields) > self.owners[-1] + 1)

    @property
    def starts(self) -> NDArray[np.int64]:
        """The index of each text's first segment."""
        return run_starts(self.owners)

    @property
    def is_partial(self) -> NDArray[np.bool_]:
        """Whether each segment's text has other segments."""
        return np.bincount(self.owners)[self.owners] > 1

    def select(self, rows: NDArray[Any]) -> "Segments":
        """Return these segments, with their texts numbered again from 0."""
        fields = self.fields[rows]
        fields["owner"] = np.diff(fields["owner"], prepend=fields["owner"][:1]).astype(bool).cumsum()
        return Segments(self.texts[rows], fields)

    def split(
        self, rows: NDArray[np.int64], pieces: Sentences, keys: NDArray[Any]
    ) -> tuple["Segments", NDArray[np.int64], NDArray[np.int64]]:
        """Split the segments `rows`, which consist of `pieces`, wherever the pieces' `keys` change.

        Also return each new segment's index in `self`, and its key, which is -2 if it was not among `rows`.
        """
        firsts = run_starts(keys, pieces.bounds[:-1])
        runs, run_owners = pieces.texts.merged(firsts), pieces.owners[firsts]
        parents, positions = self._expand(rows, np.bincount(run_owners, minlength=len(rows)))
        fields, new_keys = self.fields[parents], np.full(len(parents), -2)
        offsets = pieces.texts.sizes.cumsum() - pieces.texts.sizes
        fields["offset"][positions] += offsets[firsts] - offsets[pieces.bounds[run_owners]]
        new_keys[positions] = keys[firsts]
        return Segments(self.texts[parents].replaced(positions, runs), fields), parents, new_keys

    def compute_weights(self, evidence: NDArray[np.floating], median_length: float = 0.0) -> NDArray[np.float64]:
        """Return weights that sum to 1 in each text. `median_length` is that of the labelled documents."""
        kinds, owners = self.fields["kind"], self.owners
        ranks = self.fields["depth"] + ((kinds != Kind.MESSAGE) & (kinds != Kind.QUOTE))
        lengths = np.maximum(self.texts.measure().lengths, 1)
        half_length = max(_HALF_EVIDENCE_LENGTH, _HALF_EVIDENCE_FRACTION * median_length)
        evidence = (evidence * lengths / (lengths + half_length)).clip(_MIN_EVIDENCE, _MAX_EVIDENCE)
        lengths = evidence * lengths
        highest, longest = np.zeros((2, owners[-1] + 1, int(ranks.max()) + 2))
        np.maximum.at(highest, (owners, ranks + 1), evidence)
        np.maximum.at(longest, (owners, ranks), lengths)
        remainders = (1 - highest).cumprod(1)[owners, ranks] ** 2
        weights = (_PRIOR_BY_KIND[kinds] * evidence * remainders) ** 2 * lengths / longest[owners, ranks]
        maxima = np.maximum.reduceat(weights, self.starts)[owners]
        return self.normalise(weights * (weights >= _MIN_RELATIVE_WEIGHT * maxima))

    def normalise(self, values: NDArray[Any]) -> NDArray[np.float64]:
        """Scale `values`, with a row for each segment, to sum to 1 in each text, unless all of its values are 0."""
        totals = np.add.reduceat(values, self.starts, dtype=float)[self.owners]
        return np.divide(values, totals, out=np.zeros(values.shape), where=totals > 0)  # type: ignore[no-any-return]

    def find_heaviest(self, weights: NDArray[np.float64]) -> NDArray[np.int64]:
        """Return the index of each text's first segment with the highest weight."""
        return np.lexsort((-weights, self.owners))[self.starts]

    def join(self, is_selected: NDArray[np.bool_]) -> Texts:
        """Return each text as its selected segments, of which it must have at least one."""
        selected = self.select(is_selected)
        texts, rows = selected.texts[selected.starts], np.flatnonzero(selected.is_partial)
        parts: dict[int, list[str]] = {}
        previous_end = None
        pieces = selected.texts[rows]
        positions = selected.fields[rows][["owner", "block", "offset"]].tolist()
        for text, size, (owner, block, offset) in zip(pieces, pieces.sizes.tolist(), positions, strict=True):
            separator = "\n" * (owner in parts and previous_end != (block, offset))
            parts.setdefault(owner, []).append(separator + text)
            previous_end = block, offset + size
        return texts.replaced(np.array(list(parts), np.int64), Texts.of(map("".join, parts.values())))

    def _split_blocks(self, rows: NDArray[np.int64]) -> "Segments":
        texts, descriptions, counts, valid_rows, is_from_mail = [], [], [], [], []
        for row, flags in zip(rows.tolist(), self.fields["flags"][rows].tolist(), strict=True):
            try:
                blocks = split_blocks(self.texts[row], flags)
            except UnicodeDecodeError:  # The featuriser reads invalid UTF-8 as well as it can.
                continue
            valid_rows.append(row)
            counts.append(len(blocks))
            is_from_mail.append(blocks[0].is_section)
            texts += [block.text for block in blocks]
            descriptions += [(row, index, 0, block.kind, block.depth, 0) for index, block in enumerate(blocks)]
        parents, positions = self._expand(np.array(valid_rows, np.int64), np.array(counts, np.int64))
        fields, new_texts = self.fields[parents], Texts.of(texts)
        fields[positions] = descriptions
        is_mail_block = np.repeat(np.array(is_from_mail, bool), counts)
        fields["flags"][positions] = flag_texts(new_texts) | FROM_MAIL * is_mail_block
        return Segments(self.texts[parents].replaced(positions, new_texts), fields)

    def _expand(
        self, rows: NDArray[np.int64], counts: NDArray[np.int64]
    ) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
        """Give each of `rows` so many segments. Return all segments' old indices, and the new indices of these."""
        repeats, is_expanded = np.ones(len(self.texts), np.int64), np.zeros(len(self.texts), bool)
        repeats[rows], is_expanded[rows] = counts, True
        parents = np.repeat(np.arange(len(repeats)), repeats)
        return parents, np.flatnonzero(is_expanded[parents])
