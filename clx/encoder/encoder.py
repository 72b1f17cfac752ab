"""The encoder that a model was trained with: which one it is, and its vectors for texts."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import numpy as np
from msgspec import Meta
from numpy.typing import NDArray

from clx.encoder.files import FILE_PATTERNS, compute_checksum, locate_encoder
from clx.encoder.settings import PRESETS
from clx.errors import ClxError, require
from clx.threads import in_background

if TYPE_CHECKING:
    from clx.encoder.network import Network

_CASE_SAMPLE_LENGTH, _MAX_ACRONYM_LENGTH = 500, 4  # characters
_WITHOUT = 'To answer from the table alone, use --encoder never, or encoder="never" in Python.'


@dataclass(frozen=True)
class EncoderIdentity:
    """What a model records of its encoder."""

    name: str
    """The `owner/model` at Hugging Face, or a folder's absolute path."""
    revision: str | None
    """The repository's commit. A folder has none."""
    sha256: str
    tokens: Annotated[int, Meta(ge=1)]
    """The most that are read of a text."""
    file_patterns: tuple[str, ...]
    """The files that are downloaded, and that `sha256` covers."""
    lowercases_capitals: bool
    """Whether a text in capitals is encoded in lower case. A cased tokeniser splits such words into single letters."""

    def __post_init__(self) -> None:
        if not self.file_patterns or not set(self.file_patterns) <= set(FILE_PATTERNS):
            raise ValueError(f"the encoder's file_patterns {self.file_patterns} are not among {FILE_PATTERNS}")


@dataclass(frozen=True, eq=False)
class Encoder:
    identity: EncoderIdentity
    source: str | None = None
    """Where the user says that it is. Only this may be downloaded, as `identity` comes from a file."""
    device: str = "auto"

    def encode(self, texts: Sequence[str], threads: int) -> NDArray[np.float32]:
        """A vector of unit length for each of one or more texts."""
        texts = self.normalise_case(texts)
        distinct = {text: number for number, text in enumerate(dict.fromkeys(texts))}
        return self.network.encode(list(distinct), threads).astype(np.float32)[[distinct[text] for text in texts]]

    def normalise_case(self, texts: Sequence[str]) -> list[str]:
        """Return `texts`, with those whose cased letters are mostly capitals in lower case."""
        if not self.identity.lowercases_capitals:
            return list(texts)
        return [text.lower() if _is_mostly_capitals(text[:_CASE_SAMPLE_LENGTH]) else text for text in texts]

    def find(self) -> Path:
        """The folder of its files. This is quick, and loads nothing."""
        return self._folder

    @cached_property
    def network(self) -> "Network":
        return _load(self._folder, self.identity, self.device)

    @cached_property
    def _folder(self) -> Path:
        name, revision = self.identity.name, self.identity.revision
        source = PRESETS.get(self.source or "", self.source or name)
        if self.device.startswith("cuda"):  # A missing GPU must fail now, and not at the first uncertain text.
            from clx.devices import find_device

            find_device(self.device)
        try:
            source_revision = revision if source == name else None
            return locate_encoder(source, source_revision, self.identity.file_patterns, download=bool(self.source))
        except ClxError as error:
            how = f"--encoder-model {name} downloads it, and " if revision and not self.source else ""
            advice = f"{how}--encoder-model FOLDER names a copy. {_WITHOUT}"
            raise ClxError(f"This model uses an encoder. {error} {advice}") from None

    def __reduce__(self) -> tuple[type["Encoder"], tuple[EncoderIdentity, str | None, str]]:
        """Another machine has to find the files anew, and may have no GPU."""
        return Encoder, (self.identity, self.source, "cpu" if self.device == "cpu" else "auto")


def _is_mostly_capitals(text: str) -> bool:
    return sum(map(str.isupper, text)) > max(sum(map(str.islower, text)), _MAX_ACRONYM_LENGTH)


@lru_cache(maxsize=1)  # The models of a sweep or a grid search share one.
def _load(folder: Path, identity: EncoderIdentity, device: str) -> "Network":
    found = in_background(lambda: compute_checksum(folder, identity.file_patterns))  # It overlaps these imports.
    from clx.devices import find_device
    from clx.encoder.network import Network

    require(
        found.result() == identity.sha256,
        f"The encoder in {folder} is not the one that the model was trained with: its checksum is "
        f"{found.result()[:12]}, not {identity.sha256[:12]}. Name that one with --encoder-model, or train again. "
        + _WITHOUT,
    )
    return Network(folder, identity.tokens, find_device(device))
