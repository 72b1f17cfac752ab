"""Refusing a file whose sides are not translations of each other, from their lengths and the tokens that they share."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from clx.data.memory import Pairs
from clx.errors import ClxError, require
from clx.text.texts import Texts

OVERRIDE = "If they are right as they are, set data.check_pairs=false."

# Over 100 neighbouring pairs, the two sides' log lengths correlate above 0.6 in a dozen real languages, and
# mostly below 0.3 once one side slips by a line. Short strings, and files sorted by length, show nothing.
_WINDOW = 100
_FEWEST = 20
_UNRELATED = 0.35
_SHORTEST = 20  # characters
_LEAST_SPREAD = 0.15
_MOST_BAD = 0.2  # share of the windows

# A name or a number that occurs once on each side is in one pair, nearly always, if the sides are aligned.
_TOKEN = re.compile(r"\d\d+|[^\W\d_]{4,}")
_FEWEST_TOKENS = 12
_MISALIGNED, _ALIGNED = 0.15, 0.5  # shares of such tokens
_STRETCHES = 5  # of a file, in which tokens are compared
_STRETCH = 300  # pairs
_READ = 1000  # characters of a text
_COPIED = 0.9  # share of identical pairs that shows an untranslated side


def check_alignment(pairs: Pairs, source: str, target: str) -> None:
    for (start, name), (end, _) in pairwise([*pairs.origins, (len(pairs.source), "")]):
        if end - start >= _FEWEST:
            sides = Texts.of(pairs.source[start:end]), Texts.of(pairs.target[start:end])
            _check_file(*sides, f"The {source} and {target} sides of {name}")


def _check_file(sources: Texts, targets: Texts, where: str) -> None:
    (lengths, hashes), (other_lengths, other_hashes) = sources.measure(), targets.measure()
    sentences = lengths > 2 * _SHORTEST  # Names and commands are often left as they are.
    require(
        sentences.sum() < _FEWEST or (hashes == other_hashes)[sentences].mean() < _COPIED,
        f"{where} are the same texts, so one of them is not translated. {OVERRIDE}",
    )
    logs, width = np.log([lengths, other_lengths]), min(_WINDOW, len(sources))
    windows = len(sources) // width
    bad, unclear = _by_lengths(logs, width)
    if len(unclear) > _MOST_BAD * windows and len(_by_lengths(logs, len(sources))[0]):  # One side is sorted by length.
        bad = list(range(0, windows * width, width))

    def shares(starts: Sequence[int], size: int) -> Iterator[tuple[int, float | None]]:
        for start in starts[:: -(-len(starts) // _STRETCHES)]:
            yield start, _token_agreement(sources[start : start + size], targets[start : start + size])

    if len(bad) > _MOST_BAD * windows:
        suspects = [start for start, share in shares(bad, width) if share is None or share < _ALIGNED]
        if 2 * len(suspects) >= min(len(bad), _STRETCHES):
            raise _refusal(where, suspects[0], "their lengths are unrelated")
    if len(unclear) > _MOST_BAD * windows:
        for start, share in shares(unclear, _STRETCH):
            if share is not None and share < _MISALIGNED:
                raise _refusal(where, start, "the names and numbers of one side are in other pairs on the other")


def _by_lengths(logs: NDArray[np.float64], width: int) -> tuple[list[int], list[int]]:
    """The first pair of each window in which the lengths are unrelated, and of each in which they show nothing."""
    logs = logs[:, : logs.shape[1] // width * width].reshape(2, -1, width)
    means, spreads = logs.mean(2), logs.std(2)
    telling = (means.max(0) > np.log(_SHORTEST)) & (spreads.min(0) > _LEAST_SPREAD)
    unrelated = min(_UNRELATED, np.tanh(0.9 - 3.5 / np.sqrt(width - 3)))  # Fewer pairs prove less.
    bad = telling & ((logs - means[..., None]).prod(0).mean(1) < unrelated * spreads.prod(0))
    return (np.flatnonzero(bad) * width).tolist(), (np.flatnonzero(~telling) * width).tolist()


def _token_agreement(sources: Sequence[str], targets: Sequence[str]) -> float | None:
    """Of the tokens that occur once on each side, the share that do so in one pair. None if they are few."""
    left, right = _rows_by_token(sources), _rows_by_token(targets)
    unique = [token for token in left.keys() & right if len(left[token]) == len(right[token]) == 1]
    return sum(left[token] == right[token] for token in unique) / len(unique) if len(unique) >= _FEWEST_TOKENS else None


def _rows_by_token(texts: Sequence[str]) -> dict[str, set[int]]:
    rows = defaultdict(set)
    for row, text in enumerate(texts):
        for token in _TOKEN.findall(text[:_READ].casefold()):
            rows[token].add(row)
    return rows


def _refusal(where: str, start: int, sign: str) -> ClxError:
    return ClxError(
        f"{where} do not look like translations of each other: from about pair {start + 1:,} on, {sign}. "
        f"Is a line missing on one side, or was one side sorted? {OVERRIDE}"
    )
