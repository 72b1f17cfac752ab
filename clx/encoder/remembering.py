"""The encoder as training uses it: it encodes no text twice, and says how far it is."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from platformdirs import user_cache_path

from clx.encoder.cache import VectorCache
from clx.encoder.encoder import Encoder, EncoderIdentity
from clx.encoder.files import FILE_PATTERNS, compute_checksum, is_folder, locate_encoder, validate_self_contained
from clx.encoder.settings import REVISIONS, EncoderSettings
from clx.errors import require
from clx.paths import user_path

_CHUNK_CHARACTERS = 100_000  # About ten seconds' work for a CPU. Then progress is shown, and the cache is written.


def identify(settings: EncoderSettings, file_patterns: tuple[str, ...] = FILE_PATTERNS) -> EncoderIdentity:
    """Find the encoder that the user named, and download it if need be."""
    name, local = str(settings.model), is_folder(str(settings.model))
    require(not (local and settings.revision), f"encoder.revision would have no effect, as {name} is a folder.")
    folder = locate_encoder(name, settings.revision or REVISIONS.get(name), file_patterns, download=True)
    validate_self_contained(folder)
    revision = None if local else folder.name  # A snapshot's folder is named for its commit.
    checksum = compute_checksum(folder, file_patterns)
    return EncoderIdentity(
        str(folder) if local else name, revision, checksum, settings.tokens, file_patterns, lowercases_capitals=True
    )


def open_cache(settings: EncoderSettings) -> VectorCache | None:
    folder = user_cache_path("clx") if settings.cache is None else user_path(settings.cache)
    return VectorCache(folder, int(settings.cache_gb * 1e9)) if settings.cache_gb else None


@dataclass(frozen=True, eq=False)
class RememberingEncoder(Encoder):
    cache: VectorCache | None = None
    show: Callable[[str], None] = lambda _: None
    _known: dict[str, NDArray[np.float16]] = field(default_factory=dict)

    def encode(self, texts: Sequence[str], threads: int) -> NDArray[np.float32]:
        texts = self.normalise_case(texts)
        new = [text for text in dict.fromkeys(texts) if text not in self._known]
        if self.cache and new:
            self._known.update(self.cache.get(self._key, new))
        missing = sorted((text for text in new if text not in self._known), key=len)
        read = np.minimum(list(map(len, missing)), 4 * self.identity.tokens).cumsum() // _CHUNK_CHARACTERS
        for number in np.unique(read):
            rows = np.flatnonzero(read == number)
            self.show(f"Encoding texts: {rows[0]:,} of {len(missing):,} done")
            chunk = [missing[row] for row in rows]
            vectors = self.network.encode(chunk, threads)
            self._known.update(zip(chunk, vectors, strict=True))
            if self.cache:
                self.cache.put(self._key, chunk, vectors)
        return np.array([self._known[text] for text in texts], np.float32)

    def plain(self) -> Encoder:
        """The same encoder for a model to predict with. It keeps nothing of the texts that it reads."""
        return Encoder(self.identity, self.source, self.device)

    @cached_property
    def _key(self) -> str:
        from clx.devices import find_device, precision

        return f"{self.identity.sha256} {self.identity.tokens} {precision(find_device(self.device))}"
