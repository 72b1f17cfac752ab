"""Adding features to a fitted head, which several stages do. Only `features=ngrams` and `words` can take new ones."""

from dataclasses import replace

import numpy as np

from clx.model.head import Head
from clx.sparse.table import AnyTable, row_squares, spread_rows, stacked
from clx.text.featuriser import Features, Featuriser, inverse_frequency
from clx.text.folding import are_emoji
from clx.text.phi import Phi
from clx.text.texts import Texts


def borrow_features(head: Head, source: Phi, table: AnyTable, most: int, weight: float) -> Head:
    """Add those of the `most` strongest features of a source's `table` that the head lacks. Most are names.

    Emoji mean the same in every language, so they take the source's weights in full.
    """
    phi = head.featuriser
    if not (isinstance(phi, Featuriser) and isinstance(source, Featuriser)):
        return head
    emoji, squares = are_emoji(source.keys), row_squares(table)
    wanted = emoji.copy()
    wanted[np.argsort(-squares, kind="stable")[:most]] = True
    new = np.flatnonzero(wanted & (squares > 0))
    new = new[emoji[new] | ~np.isin(source.keys[new], phi.keys)]
    if not len(new):
        return head
    kept = ~np.isin(phi.keys, source.keys[new])
    keys, idf = np.r_[phi.keys[kept], source.keys[new]], np.r_[phi.idf[kept], np.full(len(new), phi.idf.max())]
    added = np.where(emoji[new], 1, weight).astype(np.float32)[:, None] * table[new]
    return replace(head, featuriser=replace(phi, keys=keys, idf=idf), table=stacked([head.table[kept], added]))


def extend_vocabulary(head: Head, texts: Texts, threads: int, min_idf: float | None = None) -> Head:
    """Add the features of `texts`, with weights of zero. A text's scores change only by a factor, that of its length.

    With `min_idf`, a new feature must be in two of the texts, and every feature takes its idf from them.
    """
    phi = head.featuriser
    if not (isinstance(phi, Featuriser) and phi.size):
        return head
    found, counts = Features(phi.ngram, min_texts=1 if min_idf is None else 2).census(texts, phi.folding, threads)
    keys = np.r_[found, phi.keys[~np.isin(phi.keys, found)]]  # The commonest stay first.
    order = np.argsort(keys)
    old = order[keys.searchsorted(phi.keys, sorter=order)]
    idf = np.full(len(keys), phi.idf.max(), np.float32)
    idf[old] = phi.idf
    if min_idf is not None:
        idf[:] = inverse_frequency(np.r_[counts, np.ones(len(keys) - len(found))], len(texts), min_idf)
    table = spread_rows(head.table * (phi.idf / idf[old])[:, None], old, len(keys))
    return replace(head, featuriser=replace(phi, keys=keys, idf=idf), table=table)
