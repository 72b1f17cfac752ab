"""The peers' sentence vectors. They come from clx's own cache, so that clx and a peer learn from the same ones."""

from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from clx.encoder.remembering import RememberingEncoder, identify, open_cache
from clx.encoder.settings import EncoderSettings
from clx.threads import thread_count


class PeerEncoder(NamedTuple):
    name: str
    tokens: int = 128

    def encode(self, texts: Sequence[str]) -> NDArray[np.float32]:
        return opened(self).encode(texts, thread_count(None))


@cache
def opened(encoder: PeerEncoder) -> RememberingEncoder:
    settings = EncoderSettings(encoder.name, None, encoder.tokens, cache=None, cache_gb=2)
    return RememberingEncoder(identify(settings), cache=open_cache(settings))


LABSE = PeerEncoder("sentence-transformers/LaBSE")
MINILM = PeerEncoder("sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2")
