"""A cache on disk, so that the jobs of a sweep, or the points of a grid, featurise only once."""

import hashlib
import pickle
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, fields, is_dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch

from clx.atomic import replacing
from clx.text.phi import FeatureSettings, Part, Phi
from clx.text.texts import Texts


@dataclass(frozen=True)
class Cache:
    """Results in files, named by the content of what they were made from. With no folder, nothing is kept."""

    folder: Path | None = None

    def get[T](self, inputs: object, make: Callable[[], T]) -> T:
        if self.folder is None:
            return make()
        path = self.folder / digest(inputs)
        if path.exists():
            with path.open("rb") as file:
                return pickle.load(file)  # type: ignore[no-any-return]
        result = make()
        # Where locks do not reach across machines, a job that writes the same result may remove this one's file.
        with suppress(FileNotFoundError), replacing(path) as file:
            pickle.dump(result, file, pickle.HIGHEST_PROTOCOL)
        return result


class CachedFeatures(FeatureSettings):
    def __init__(self, settings: FeatureSettings, cache: Cache) -> None:
        self.settings, self.cache, self.min_texts = settings, cache, settings.min_texts

    def learn(self, parts: Sequence[Part], threads: int = 1) -> Phi:
        return self.cache.get((self.settings, parts), lambda: self.settings.learn(parts, threads))


def digest(value: object) -> str:
    """A hash of the content of settings, texts and arrays, and of containers of those."""
    hashed = hashlib.sha256()
    _describe(value, hashed.update)
    return hashed.hexdigest()


def _describe(value: Any, write: Callable[[bytes], None]) -> None:
    """Unlike a pickle, this leaves out cached properties, and where in memory the texts are."""
    write(f"<{type(value).__name__}>".encode())
    if is_dataclass(value):
        _describe([getattr(value, field.name) for field in fields(value)], write)
    elif isinstance(value, Texts):
        _describe(value.measure().hashes, write)
    elif isinstance(value, np.ndarray):
        write(f"{value.dtype}{value.shape}".encode() + value.tobytes())
    elif isinstance(value, list | tuple | Mapping):
        write(str(len(value)).encode())
        for item in value.items() if isinstance(value, Mapping) else value:
            _describe(item, write)
    elif isinstance(value, str | int | float | slice | torch.device | None):
        write(ascii(value).encode())
    else:
        raise TypeError(f"A {type(value).__name__} cannot be part of a cache's key.")
