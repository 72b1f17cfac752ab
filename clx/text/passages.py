"""Decides which words are widespread enough to be no secret, so that a model may store them as written.

A name or a password recurs when its ticket is sent twice, forwarded or quoted, and then the words around it recur too.
So a word's texts count only as far as they are unlike. Two texts are alike for a word if each has it in a passage, and
half of the shorter passage's other words are in both.
"""

import numpy as np
from numpy.typing import NDArray

from clx.compiled import Array, kernel
from clx.text.word_spans import Census

SEVERAL = 3
_REACH = 3  # A word's passage reaches this many words to each side.
_MOST_PASSAGES = 50  # Only this many passages of one word in one text are compared.


def widespread(words: Census, pairs: int = 0, reach: int = _REACH) -> NDArray[np.bool_]:
    """For each word, whether SEVERAL unlike texts have it.

    The first `pairs` texts are sides of translation pairs. Two of those are enough, as they are for a meaning.
    """
    counts, following = np.zeros(len(words.spans), np.int64), np.empty(len(words.sequence), np.int64)
    mentions = np.zeros((len(counts), SEVERAL, 2), np.int64)
    _find_unlike(words.sequence, np.r_[0, words.ends], reach, following, np.full(len(counts), -1), counts, mentions)
    enough: NDArray[np.bool_] = (counts == SEVERAL) | ((counts == 2) & (mentions[:, 1, 0] < pairs))
    return enough


@kernel
def _passage(bounds: Array, text: int, at: int, reach: int) -> tuple[int, int, int]:
    """Return the positions of the passage's start, word and end."""
    return max(at - reach, bounds[text]), at, min(at + reach + 1, bounds[text + 1])


@kernel
def _passages_are_alike(sequence: Array, one: tuple[int, int, int], other: tuple[int, int, int]) -> bool:
    if one[2] - one[0] > other[2] - other[0]:
        one, other = other, one
    shared, neighbours = 0, one[2] - one[0] - 1
    for at in range(one[0], one[2]):
        for there in range(other[0], other[2]):
            if at != one[1] and there != other[1] and sequence[at] == sequence[there]:
                shared += 1
                break
    return 2 * shared >= neighbours if neighbours else other[2] - other[0] == 1


@kernel
def _texts_are_alike(sequence: Array, bounds: Array, reach: int, following: Array, one: Array, other: Array) -> bool:
    """`one` and `other` are each a text's number, and the place where it first has the word."""
    at = one[1]
    for _ in range(_MOST_PASSAGES):
        passage, there = _passage(bounds, one[0], at, reach), other[1]
        for _ in range(_MOST_PASSAGES):
            if _passages_are_alike(sequence, passage, _passage(bounds, other[0], there, reach)):
                return True
            there = following[there]
            if there < 0:
                break
        at = following[at]
        if at < 0:
            break
    return False


@kernel
def _find_unlike(
    sequence: Array, bounds: Array, reach: int, following: Array, first: Array, counts: Array, mentions: Array
) -> None:
    """`mentions` gets each word's first texts that are unlike each other, and `counts` how many those are.

    `following` links each occurrence to the next in its text. `first` has each word's first in the latest text.
    """
    for text in range(len(bounds) - 1):
        for at in range(bounds[text + 1] - 1, bounds[text] - 1, -1):
            following[at] = first[sequence[at]] if first[sequence[at]] > at else -1
            first[sequence[at]] = at
        for at in range(bounds[text], bounds[text + 1]):
            word = sequence[at]
            if counts[word] < SEVERAL and first[word] == at:
                new, is_unlike = mentions[word, counts[word]], True
                new[0], new[1] = text, at
                for earlier in mentions[word, : counts[word]]:
                    is_unlike = is_unlike and not _texts_are_alike(sequence, bounds, reach, following, earlier, new)
                counts[word] += is_unlike
