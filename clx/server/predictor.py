"""Answers `/predict`. Small requests, large ones and those for the encoder wait apart, so none holds up the others."""

from collections.abc import Sequence
from concurrent.futures import Executor, ThreadPoolExecutor
from functools import lru_cache, partial
from itertools import accumulate, pairwise
from typing import Any, NamedTuple

import msgspec

from clx.errors import require
from clx.model.cascade import EncoderUse
from clx.model.classifier import Language
from clx.model.decisions import Decisions
from clx.prediction.answers import answer_columns, common_language
from clx.server.batching import Batcher
from clx.server.metrics import Traffic
from clx.server.refusals import Room
from clx.server.schemas import MOST_ENCODED, AnswerOptions, Prediction, PredictRequest
from clx.server.watcher import Served

_SMALL = 50_000  # bytes, and texts × classes. Such a request takes a few milliseconds.
_TOGETHER = 1_000_000  # likewise, in a batch
_ENCODED_TOGETHER = 128  # texts. More gain little, and make the first of them wait.


class _BatchKey(NamedTuple):
    """What the calls of a batch have in common."""

    served: Served
    language: str | None
    each_language: bool
    use: EncoderUse
    least: float
    top_k: int


class _Call(NamedTuple):
    texts: list[str]
    languages: Sequence[str | None]


def encoder_use(served: Served, options: AnswerOptions, default: EncoderUse) -> EncoderUse:
    use = options.encoder or default
    unloaded = served.model.cascade and default == "never"
    require(use == "never" or not unloaded, "The server was started with --encoder never, so it has no encoder.")
    return use


class Predictor:
    def __init__(self, traffic: Traffic, use: EncoderUse, threads: int, slow: Executor, slow_room: Room) -> None:
        """Large requests go to the `slow` executor."""
        self._traffic, self._use, self._slow_room = traffic, use, slow_room
        self._small = Batcher(partial(_by_table, threads), _TOGETHER, ThreadPoolExecutor(1, "clx-small"), _SMALL)
        self._large = Batcher(partial(_by_table, threads), _TOGETHER, slow)
        self._encoded = Batcher(partial(_by_encoder, threads), _ENCODED_TOGETHER, ThreadPoolExecutor(1, "clx-encoder"))
        self._encoder_room = Room(MOST_ENCODED, "texts for the encoder")

    async def predict(self, served: Served, request: PredictRequest, size: int) -> bytes:
        """The reply's JSON. `size` is that of the request's."""
        model, stated, count = served.model, request.language, len(request.texts)
        use, texts = encoder_use(served, request, self._use), [text or "" for text in request.texts]
        if isinstance(stated, list):
            require(len(stated) == count, f"There are {count} texts but {len(stated)} languages.")
            language, call = None, _Call(texts, stated)
        else:
            language = common_language(model, stated, use, "language") if stated else None
            call = _Call(texts, [None] * count)
        kind = _BatchKey(
            served, language, isinstance(stated, list), use, request.min_confidence or 0, request.top_k or 0
        )
        if (size := max(size, count * len(model.classes))) <= _SMALL:
            rows = await self._small.submit(kind, call, size)
        else:
            with self._slow_room.taken():
                rows = await self._large.submit(kind, call, size)
        if rows is None:
            with self._encoder_room.taken(count):
                rows = await self._encoded.submit(kind, call, count)
        self._traffic.add(texts, language, call.languages, rows)
        return msgspec.json.encode({"predictions": rows})


def _by_table(threads: int, kind: _BatchKey, calls: Sequence[_Call]) -> Sequence[list[Prediction] | None]:
    """A call that needs the encoder for some text gets None."""
    decisions, unsure = kind.served.model.decide_by_table(*_joined(kind, calls), threads, kind.use)
    answers = _split(_rows(kind, decisions), calls)
    if unsure is None:
        return answers
    return [None if any(flags) else rows for rows, flags in zip(answers, _split(unsure.tolist(), calls), strict=True)]


def _by_encoder(threads: int, kind: _BatchKey, calls: Sequence[_Call]) -> list[list[Prediction]]:
    return _split(_rows(kind, kind.served.model.decide(*_joined(kind, calls), threads, kind.use)), calls)


def _joined(kind: _BatchKey, calls: Sequence[_Call]) -> tuple[list[str], Language]:
    texts = [text for call in calls for text in call.texts]
    return texts, [tag for call in calls for tag in call.languages] if kind.each_language else kind.language


def _split[T](values: list[T], calls: Sequence[_Call]) -> list[list[T]]:
    return [values[start:end] for start, end in pairwise(accumulate([len(call.texts) for call in calls], initial=0))]


def _rows(kind: _BatchKey, decisions: Decisions) -> list[Prediction]:
    columns = answer_columns(kind.served.model, decisions, least=kind.least, top_k=kind.top_k)
    return list(map(_row_type(tuple(columns)), *[column.tolist() for column in columns.values()]))


@lru_cache(maxsize=64)
def _row_type(names: tuple[str, ...]) -> Any:
    """A `Prediction` with these fields, which is made several times as quickly as a dict."""
    return msgspec.defstruct("Row", names, gc=False)
