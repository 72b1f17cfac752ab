"""Word alignment by IBM Model 1 (Brown et al. 1993)."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array, hstack

from clx.compiled import kernel

_FEWEST = 1e-30  # links, so that after many rounds no word is left with none to divide by


def expected_links(sources: csr_array, targets: csr_array, rounds: int) -> csr_array:
    """Target words × source words: how often each two are aligned, after `rounds` of EM. The last column is no word.

    The rows of `sources` and `targets` are the sides of the pairs. A word counts once in a sentence.
    """
    present = hstack([sources.astype(bool), np.ones((sources.shape[0], 1), bool)], format="csr")
    places = targets.T.tocsr().astype(bool)
    links = (places @ present).astype(np.float32)
    totals = np.ones(links.shape[1])
    indices = tuple(part.astype(np.uint32) for rows in (places, present, links) for part in (rows.indptr, rows.indices))
    for _ in range(rounds):
        _count(indices, links.data, totals, np.empty((2, len(totals))))
        totals = np.bincount(links.indices, links.data, len(totals))
    return links


@kernel
def _count(indices: Any, links: NDArray[np.float32], totals: NDArray[np.float64], scratch: NDArray[np.float64]) -> None:
    """One round, in place, with `p(target | source) = links / totals[source]`.

    It goes by target word, so that the word's row can be spread out and no link has to be searched for.
    """
    place_ends, places, sentence_ends, words, link_ends, partners = indices
    chances, shares = scratch[0], scratch[1]
    for target in range(len(place_ends) - 1):
        for at in range(link_ends[target], link_ends[target + 1]):
            chances[partners[at]], shares[partners[at]] = links[at] / totals[partners[at]], 0
        for pair in places[place_ends[target] : place_ends[target + 1]]:
            sentence, whole = words[sentence_ends[pair] : sentence_ends[pair + 1]], np.float64(0)
            for source in sentence:
                whole += chances[source]
            share = 1 / whole
            for source in sentence:
                shares[source] += share
        for at in range(link_ends[target], link_ends[target + 1]):
            links[at] = max(chances[partners[at]] * shares[partners[at]], _FEWEST)
