"""The model that is being served, and its replacement when its file changes."""

import gc
import logging
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from clx.atomic import nearest_existing
from clx.errors import ClxError
from clx.model.cascade import EncoderUse
from clx.model.classifier import Model
from clx.model.drift import observe
from clx.model.storage import load_whole, model_files
from clx.prediction.answers import answer_columns

_POLL, _RETRY = 0.5, 30  # seconds. A failure may pass with no change to the file, as when an encoder is copied in.
_NAMED_BY = 12  # digits of the checksum
_log = logging.getLogger("clx.server")


@dataclass(frozen=True, eq=False)
class Served:
    """A request keeps the one that it started with, so no answer mixes two models."""

    model: Model
    name: str
    loaded: datetime


class Watcher:
    def __init__(self, path: str, use: EncoderUse, encoder_model: str | None, device: str = "auto") -> None:
        self.use, self._path, self._encoder_model = use, path, encoder_model
        self._device = device
        self._version, self._tried = self._file_version(), time.monotonic()
        self.served = self._load()
        self.error: str | None = None
        """Why the file on disk is not the model that is served."""
        self.replacements = self._collected = 0

    def check(self) -> None:
        """Load the file if it has changed, and put it in service if it works."""
        if self._collected < self.replacements:  # A failed request's traceback may hold the old model in a cycle.
            self._collected = self.replacements
            gc.collect()
        version = self._file_version()
        if version == self._version and not (self.error and time.monotonic() > self._tried + _RETRY):
            return
        self._version, self._tried = version, time.monotonic()
        try:
            new = self._load()
        except Exception as error:  # Whatever is wrong with the file, the old model goes on.
            reason = str(error) if isinstance(error, ClxError | OSError) else f"It cannot be used: {error!r}."
            if reason != self.error:
                _log.warning("Still serving model %s. %s", self.served.name, reason)
            self.error = reason
            return
        if new.name != self.served.name:
            self.served, self.replacements = new, self.replacements + 1
        self.error = None
        _log.info("Serving model %s.", new.name)

    @contextmanager
    def watching(self) -> Iterator[None]:
        """Polling works on every file system, and follows a link that is pointed elsewhere."""
        stop = threading.Event()

        def watch() -> None:
            while not stop.wait(_POLL):
                self.check()

        threading.Thread(target=watch, name="clx-watcher", daemon=True).start()
        try:
            yield
        finally:
            stop.set()

    def _file_version(self) -> tuple[int, ...] | Path:
        """Of a file that is missing, the nearest folder that is not."""
        file = model_files(self._path)[0]
        try:
            status = file.stat()
        except OSError:
            return nearest_existing(file)
        return status.st_dev, status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns

    def _load(self) -> Served:
        model, checksum = load_whole(self._path, self._encoder_model, self._device)
        _rehearse(model, self.use)
        return Served(model, checksum[:_NAMED_BY], datetime.now(UTC))


def _rehearse(model: Model, use: EncoderUse) -> None:
    """Answer in each language, so that no request waits for a kernel, an index or the encoder, or is first to fail."""
    lines = [" ".join(lexicon.words[:20]) + ". a" for lexicon in model.lexicons.values()]
    texts = [*lines, "<p>" + "</p><p>".join(lines) + "</p>", "\n\n> ".join(lines), "https://example.com/ a@example.com"]
    texts.append("a\n\nOn Mon, 4 Jan 2027, A <a@example.com> wrote:\n> b")  # Several segments need the content model.
    answer_columns(model, model.decide(texts, None, 1, "never"))
    observe(model, lines, model.languages)
    for code, line in zip(model.languages, lines, strict=True):
        model.classify([line], None, 1, "never" if model.cascade else "unsure")
        model.explain(line, code)
    if cascade := model.cascade_for(use):
        cascade.encoder.encode(["a"], 1)
        answer_columns(model, model.decide(lines[:1], None, 1, "always"))
