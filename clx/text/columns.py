"""Texts that stay in the buffers of an Arrow column, such as one of a table, of polars or of pandas."""

from collections.abc import Iterator
from typing import Any

import pyarrow as pa

from clx.text import arrow
from clx.text.texts import LONGEST_TEXT, Texts, check_length


class ColumnTexts(Texts):
    """A null is an empty text."""

    __slots__ = ("_column",)

    def __init__(self, column: Any) -> None:
        self._column = arrow.filled(column)
        super().__init__(Texts.encoded(*arrow.to_buffer(self._column)).spans, self._column)

    def __iter__(self) -> Iterator[str]:
        yield from self._column.to_pylist()


def column_texts(values: Any) -> Texts | None:
    """The strings of an object that has one of Arrow's interfaces. None if it holds anything else."""
    try:
        column = pa.chunked_array(values) if hasattr(values, "__arrow_c_stream__") else pa.array(values)
    except (pa.ArrowException, UnicodeEncodeError):
        return None
    if not arrow.holds_strings(column):
        return None
    texts = ColumnTexts(arrow.plain_strings(column, pa.large_string()))
    check_length(int(texts[texts.sizes > LONGEST_TEXT].measure().lengths.max(initial=0)))
    return texts
