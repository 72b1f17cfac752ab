"""Finding the documents of a test that a model was trained on, without keeping its training texts."""

import hashlib
import string
import unicodedata
from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

_LOWER = bytes.maketrans(string.ascii_uppercase.encode(), string.ascii_lowercase.encode())
_SPACES = string.whitespace.encode()


def normalise_text(text: str) -> bytes:
    """Return `text` as UTF-8 in NFC, with ASCII letters in lower case and without ASCII whitespace."""
    return unicodedata.normalize("NFC", text).encode("utf-8", "surrogatepass").translate(_LOWER, _SPACES)


def fingerprints(texts: Iterable[str]) -> NDArray[np.uint64]:
    """Hashes that ignore ASCII case and spaces, and how accents are encoded."""
    digests = (hashlib.blake2b(text, digest_size=8).digest() for text in map(normalise_text, texts))
    return np.frombuffer(b"".join(digests), "<u8")


def overlapping(seen: NDArray[np.uint64], texts: Iterable[str]) -> NDArray[np.bool_]:
    """Whether each text was trained on. `seen` has the fingerprints of the training texts."""
    return np.isin(fingerprints(texts), seen)


def overlap_notes(seen: NDArray[np.uint64], texts: Iterable[str], where: str) -> list[str]:
    count = np.count_nonzero(overlapping(seen, texts))
    return [f"{where}: texts that are also in data.train, which flatters the score: {count:,}."] if count else []
