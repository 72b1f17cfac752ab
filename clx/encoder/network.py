"""Running a sentence-transformers model.

Only texts with the same number of tokens share a batch. Nothing is padded, which saves work, and keeps the rounding
of a text's vector from depending on its neighbours.
"""

import warnings
from collections.abc import Sequence
from pathlib import Path
from threading import Lock

import numpy as np
import torch
from numpy.typing import NDArray
from sentence_transformers import SentenceTransformer
from transformers.utils import logging

from clx.devices import precision
from clx.errors import ClxError

_BATCH_TOKENS = {"cpu": 768, "cuda": 32_768}  # On a CPU, a larger batch no longer fits in the cache.
_TOKEN_CHARACTERS = 24  # The rest of a longer text is not tokenised, as it would be cut off.


class Network:
    def __init__(self, folder: Path, tokens: int, device: torch.device) -> None:
        self._device, self._turn, shown = device, Lock(), logging.is_progress_bar_enabled()
        logging.disable_progress_bar()
        try:
            with warnings.catch_warnings(action="ignore"):
                self._model = SentenceTransformer(
                    str(folder),
                    device=str(device),
                    local_files_only=True,
                    trust_remote_code=False,
                    model_kwargs={"use_safetensors": True},
                )
        except Exception as error:  # Each of the files has its own reader, with its own errors.
            reason = str(error).strip().partition("\n")[0]
            raise ClxError(
                f"The encoder in {folder} cannot be loaded, and clx runs none of its code: {reason}"
            ) from None
        finally:
            if shown:
                logging.enable_progress_bar()
        self._model.to(precision(device))
        if tokens < (self._model.max_seq_length or 0) < float("inf"):
            self._model.max_seq_length = tokens
        self._characters = _TOKEN_CHARACTERS * tokens

    def encode(self, texts: Sequence[str], threads: int) -> NDArray[np.float16]:
        """A vector of unit length for each text."""
        texts = [text.strip()[: self._characters].encode(errors="replace").decode() for text in texts]
        with self._turn:  # A tokeniser cannot be shared, and the number of torch's threads is the process's.
            usual = torch.get_num_threads()
            torch.set_num_threads(threads)
            try:
                mask = self._model.preprocess(texts).get("attention_mask")
                lengths = np.ones(len(texts), int) if mask is None else mask.sum(1).numpy()
                groups = [np.flatnonzero(lengths == length) for length in np.unique(lengths)]
                parts = [self._encode_alike([texts[row] for row in rows], int(lengths[rows[0]])) for rows in groups]
            finally:
                torch.set_num_threads(usual)
        vectors = torch.nn.functional.normalize(torch.cat(parts).float()).half().cpu().numpy()
        return vectors[np.argsort(np.concatenate(groups))]

    def _encode_alike(self, texts: list[str], length: int) -> torch.Tensor:
        size = max(_BATCH_TOKENS[self._device.type] // max(length, 1), 1)
        return self._model.encode(texts, batch_size=size, convert_to_tensor=True, show_progress_bar=False)
