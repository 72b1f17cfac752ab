"""Streaming the rows of files through a model, and writing them back with its answers."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from itertools import chain
from pathlib import Path

import numpy as np
import pyarrow as pa

from clx.atomic import replacing
from clx.data.columns import ColumnNames, choices
from clx.data.documents import DocumentBlock, read_documents
from clx.io.files import Note
from clx.io.output.widened import Widened
from clx.io.output.writers import OpenOutput, write_rows
from clx.io.tables.rows import ObjectRows
from clx.model.cascade import EncoderUse
from clx.model.classifier import Model
from clx.model.columns import AnswerColumn, Chances, Coded, CodedLists
from clx.model.decisions import Decisions
from clx.model.kernels import NONE
from clx.prediction.answers import answer_columns
from clx.prediction.collisions import describe_collisions
from clx.prediction.sampling import EvenSample
from clx.text import arrow
from clx.threads import streamed

DEFUSED = "cells given an apostrophe, so that no spreadsheet runs them"
_LABELLED = "labelled"


@dataclass(frozen=True)
class Labelling:
    """A model, and how it is to read."""

    model: Model
    language: str | None
    """That of all documents, from `common_language`."""
    use: EncoderUse
    threads: int

    def read(
        self, paths: Iterable[Path], text: list[str] | None, language: list[str] | None, encoding: str, note: Note,
        sheet_name: str | None = None,
    ) -> Iterator[DocumentBlock]:  # fmt: skip
        """`text` and `language` name columns, if the user has."""
        stated = [] if self.language else choices("language", language, None)
        columns = ColumnNames(choices("text", text, self.model.about["columns"]), label=[], language=stated)
        return chain.from_iterable(read_documents(path, columns, encoding, note, sheet_name) for path in paths)

    def map[R](self, work: Callable[[DocumentBlock, Decisions], R], blocks: Iterable[DocumentBlock]) -> Iterator[R]:
        """Call `work` with each block and the model's decisions about it, and yield the results in order."""
        # Without the encoder, each thread takes a block. The encoder spreads one block over all threads.
        streams = 1 if self.model.cascade_for(self.use) else self.threads

        def decided(block: DocumentBlock) -> R:
            stated = self.language or (block.languages if any(block.languages) else None)
            return work(block, self.model.decide(block.texts, stated, self.threads // streams, self.use))

        blocks = chain(blocks, [DocumentBlock([], [], [], ObjectRows([], []))])  # Even no rows have columns added.
        parts = (part for block in blocks for part in block.cut(self.model.batch_size))
        return streamed(decided, parts, streams, lambda block: not block.texts)

    def write(
        self, blocks: Iterable[DocumentBlock], output: Path | None, least: float, top_k: int, note: Note,
        progress: Callable[[int], None] = lambda _: None, open_output: OpenOutput = replacing,
    ) -> list[str]:  # fmt: skip
        """Write the rows with their `answer_columns`, and return a summary, followed by any warnings."""
        tally, sample = Counter[str](), EvenSample()

        def sampled() -> Iterator[DocumentBlock]:
            for block in blocks:
                sample.add(block.texts, block.languages)
                yield block

        def labelled() -> Iterator[Widened]:
            rows = 0
            for block, counts in self.map(partial(_label, self.model, least, top_k), sampled()):
                tally.update(counts)
                yield block
                progress(rows := rows + len(block.rows))

        tally[DEFUSED] = write_rows(labelled(), output, note, open_output)
        drift = sample.drift(self.model, self.language, self.use)
        messages = [drift.message if drift and drift.raised else None, describe_collisions(self.model, sample.texts)]
        warnings = [f"Warning: {message}" for message in messages if message]
        return [summary(_LABELLED, tally.pop(_LABELLED, 0), tally), *warnings]


def summary(what: str, number: int, details: Mapping[str, int]) -> str:
    more = "".join(f"; {reason}: {count:,}" for reason, count in details.items() if count)
    return f"Rows {what}: {number:,}{more}."


def _count_values(column: Coded) -> dict[str | None, int]:
    """Return the number of rows for each of the column's names, including None and those with no row."""
    counts = np.bincount(column.numbers % len(column.names), minlength=len(column.names))
    return dict(zip(column.names.tolist(), counts.tolist(), strict=True))


def answer_table(columns: Mapping[str, AnswerColumn]) -> pa.Table:
    return pa.table({name: _array(column) for name, column in columns.items()})


def _array(column: AnswerColumn) -> pa.Array:
    match column:
        case Coded(names, numbers):
            names = arrow.from_strings(names[:-1].tolist())
            return pa.DictionaryArray.from_arrays(arrow.from_numpy(numbers, numbers != NONE), names)
        case CodedLists(items, offsets, present):
            starts, absent = arrow.from_numpy(offsets.astype("i4")), arrow.from_numpy(~present)
            return pa.ListArray.from_arrays(starts, _array(items).dictionary_decode(), mask=absent)
        case Chances(values, present):
            return arrow.from_numpy(values, present)


def _label(
    model: Model, least: float, top_k: int, block: DocumentBlock, decisions: Decisions
) -> tuple[Widened, Counter[str]]:
    """Return the block's rows with their answers, and count the rows by why they have no label."""
    columns = answer_columns(model, decisions, least=least, top_k=top_k)
    reasons = columns["abstain_reason"]
    assert isinstance(reasons, Coded)
    descriptions = {
        "no_known_words": "no label, for having no known word",
        "unknown_language": f"no label, for not being in {', '.join(model.languages)}",
        "out_of_scope": "no label, for being out of scope",
        "low_confidence": f"no label, for a confidence under {least:g}",
        None: _LABELLED,
    }
    tally = Counter({descriptions[reason]: count for reason, count in _count_values(reasons).items()})
    if decisions.encoded is not None:
        tally["read by the encoder"] = int(decisions.encoded.sum())
    if any(block.languages):
        stated, read = np.array(block.languages, object), model.detector.names[decisions.languages]
        differing = np.flatnonzero((stated != read) & (decisions.languages != NONE))
        kept = decisions.foreign is not None and decisions.foreign[differing].astype(bool)
        overruled = stated[differing].astype(bool) & ~np.asarray(kept)
        tally["read in another language than their column states"] = int(overruled.sum())
    return Widened(block.rows, answer_table(columns)), tally
