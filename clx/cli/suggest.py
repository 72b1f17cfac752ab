"""`clx suggest`: the documents that are most worth labelling next.

A label helps with the documents that share its n-grams and its likely classes. Each choice is the one that helps most
with those on which the model is torn, given the earlier choices. Taking only the least sure ones misses whole classes,
and does no better than chance where the classes are many.
"""

import heapq
import zlib
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from clx.cli.labelling import conclude, labelling_parser, log, open_job
from clx.data.checks.overlap import overlapping
from clx.data.documents import DocumentBlock
from clx.errors import ClxError, require
from clx.io.output.widened import Widened
from clx.io.output.writers import write_rows
from clx.io.tables.cells import column_key
from clx.io.tables.rows import ObjectRows
from clx.model.classifier import Model
from clx.model.decisions import Decisions
from clx.model.kernels import NONE
from clx.optim.design import most_informative
from clx.prediction.answers import answer_columns
from clx.prediction.files import DEFUSED, answer_table, summary
from clx.text import arrow
from clx.text.featuriser import Features

_MOST = 1000
_POOL = 4000  # Of more rows, those with the lowest hashes are the candidates, which is a random sample.
_NGRAM, _NOISE = 4, 0.1


class _Offer(NamedTuple):
    hash: int
    text: str
    language: str | None
    doubt: float
    chances: NDArray[np.float32]
    block: Widened
    place: int

    @property
    def row(self) -> Widened:
        return Widened(self.block.rows.take([self.place]), self.block.added[self.place : self.place + 1])


def main(arguments: list[str]) -> None:
    parser = labelling_parser(
        "suggest",
        "Write the rows that are most worth labelling. Label them, and add the file to data.train.",
        "model inbox.csv -n 50 -o to-label.csv",
    )
    parser.add_argument("-n", "--number", metavar="N", type=int, default=50, help="how many rows (default: 50)")
    options = parser.parse_intermixed_args(arguments)
    number = options.number
    require(1 <= number <= _MOST, f"-n must be from 1 to {_MOST:,}, not {number}.")
    (job, documents, output), pool = open_job(options, "suggest"), dict[str, _Offer]()
    if output and output.exists():
        raise ClxError(f"{output} exists, and may hold your labels. Write to a new file.")
    limit = 1 << 32  # A hash above this can no longer be among the lowest.
    unanswered = 0
    for more, count, none in job.map(lambda block, decisions: _offers(job.model, limit, block, decisions), documents):  # noqa: B007, B023
        pool, unanswered = more | pool, unanswered + count
        if len(pool) > 2 * _POOL:
            lowest = heapq.nsmallest(_POOL, pool.values())
            pool, limit = {offer.text: offer for offer in lowest}, lowest[-1].hash
    chosen = _choose(job.model, heapq.nsmallest(_POOL, pool.values()), number, job.threads)
    columns = job.model.about["columns"]
    [label] = columns["label"]
    if job.model.multilabel and label not in columns["several"]:  # Under any other name, a cell is one label.
        label = "labels"
    blocks = [offer.row for offer in chosen] or [none]
    if not any(column_key(label) in map(column_key, block.rows.names) for block in blocks):
        blocks = [
            Widened(rows, added.add_column(0, label, arrow.from_strings([""] * len(rows)))) for rows, added in blocks
        ]
    details = {"left out, as out of scope, in an unknown language or with no known word": unanswered}
    details[DEFUSED] = write_rows(blocks, output, log)
    conclude(summary("to label", len(chosen), details), output)


def _offers(
    model: Model, limit: int, block: DocumentBlock, decisions: Decisions
) -> tuple[dict[str, _Offer], int, Widened]:
    """Each text is taken once. Those that training saw are left out, and those with no answer are only counted.

    The last result has no rows, and shows the added columns.
    """
    probabilities, answered, texts = model.probabilities(decisions), decisions.best != NONE, list(block.texts)
    confidences = model.confidences(decisions, probabilities)
    added = answer_table(answer_columns(model, decisions, probabilities)).drop_columns("abstain_reason")
    margins = confidences - (0 if model.multilabel else np.partition(probabilities, -2)[:, -2])
    hashes = [zlib.crc32(text.encode("utf-8", "surrogatepass")) for text in texts]
    rows = np.flatnonzero((np.array(hashes) <= limit) & answered)
    rows = rows[np.argsort(np.take(hashes, rows), kind="stable")]
    rows = rows[~overlapping(model.seen, model.own_words([texts[row] for row in rows]))]
    firsts = list({texts[row]: row for row in rows[::-1].tolist()}.values())[::-1][:_POOL]
    kept, found = Widened(block.rows.take(firsts), arrow.take(added, firsts)), {}
    for at, (row, language) in enumerate(zip(firsts, kept.added["language"].to_pylist(), strict=True)):
        chances = (probabilities[row] / probabilities[row].sum()).astype(np.float32)
        found[texts[row]] = _Offer(hashes[row], texts[row], language, 1 - margins[row], chances, kept, at)
    return found, int(np.count_nonzero(~answered)), Widened(ObjectRows([], []), added[:0])


def _choose(model: Model, pool: list[_Offer], number: int, threads: int) -> list[_Offer]:
    from clx.sparse.copies import near_copies  # Prediction is spared SciPy's import.
    from clx.sparse.inner import inner_products

    if not pool:
        return []
    texts = model.own_words([offer.text for offer in pool])
    rows = Features(_NGRAM, min_texts=1).fit(texts, threads).matrix(texts, threads)
    distinct = np.flatnonzero(~near_copies(rows))
    _, _, languages, doubts, chances, *_ = zip(*(pool[row] for row in distinct), strict=True)
    kernel, roots, codes = inner_products(rows[distinct]), np.sqrt(chances), np.array(languages, str)
    kernel *= np.square(roots @ roots.T)  # the fidelity of two distributions over the classes
    kernel *= codes[:, None] == codes
    return [pool[distinct[point]] for point in most_informative(kernel, np.array(doubts), _NOISE, number)]
