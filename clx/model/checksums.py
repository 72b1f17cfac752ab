"""The checksums of a model file, and their verification.

The header holds a checksum of each tensor, and one of itself. A tensor is therefore verified when it is first read,
and loading reads no tensor that is not used. Earlier formats have no checksum for each tensor, so loading scans them.
"""

import hashlib
import json
from collections.abc import Mapping
from typing import Any

from numpy.typing import NDArray
from safetensors import SafetensorError
from xxhash import xxh3_64_hexdigest

from clx.model.header import METADATA_KEY
from clx.model.tensors import TensorFile


def add_checksums(header: dict[str, Any], tensors: Mapping[str, NDArray[Any]]) -> dict[str, Any]:
    """Return `header` with the keys `tensor_checksums` and `checksum`. The `tensors` must be C-contiguous."""
    header = header | {"tensor_checksums": {name: _hash_tensor(tensors[name]) for name in sorted(tensors)}}
    return header | {"checksum": _hash_header(header).hexdigest()}


class VerifiedTensors:
    """A model file's tensors by name. Reading one that fails its checksum raises ValueError."""

    def __init__(self, tensor_file: TensorFile) -> None:
        self._file = tensor_file
        self._cache: dict[str, NDArray[Any]] = {}
        header = json.loads(tensor_file.metadata[METADATA_KEY])
        expected_checksum = header.pop("checksum", None)
        if header["format"] < 3:
            self.checksum, self._tensor_checksums = _scan_tensors(tensor_file, header)
        else:
            self.checksum = _hash_header(header).hexdigest()
            self._tensor_checksums = header["tensor_checksums"]
        if self.checksum != expected_checksum and (expected_checksum or header["format"] > 1):
            raise ValueError("its checksum is wrong")
        if self._tensor_checksums.keys() != tensor_file.names:
            raise ValueError("its tensors are not those that its header lists")

    def __getitem__(self, name: str) -> NDArray[Any]:
        if name not in self._cache:
            try:
                tensor = self._file.read_tensor(name)
                if _hash_tensor(tensor) != self._tensor_checksums[name]:
                    raise ValueError(f"the checksum of {name} is wrong")
            except (SafetensorError, ValueError):
                self._file.validate_unchanged()  # This cause has a different remedy.
                raise
            self._cache[name] = tensor
        return self._cache[name]

    def read_all(self) -> None:
        for name in self._file.names:
            self[name]


def _scan_tensors(tensor_file: TensorFile, header: dict[str, Any]) -> tuple[str, dict[str, str]]:
    """Return the whole-file checksum that format 2 defines, and each tensor's checksum. No tensor is retained."""
    digest = _hash_header(header)
    tensor_checksums = {}
    for name in sorted(tensor_file.names):
        tensor = tensor_file.read_tensor(name)
        digest.update(name.encode())
        digest.update(tensor.data)
        tensor_checksums[name] = _hash_tensor(tensor)
        # Format 1 stores no checksum. Its last tensor is a word list, which reveals an interrupted copy.
        if header["format"] == 1 and name.endswith("/words") and not tensor.all():
            raise ValueError(f"{name} has NUL bytes")
    if header["format"] == 1:
        tensor_file.validate_unchanged()
    return digest.hexdigest(), tensor_checksums


def _hash_header(header: dict[str, Any]) -> "hashlib._Hash":
    return hashlib.sha256(json.dumps(header).encode())


def _hash_tensor(tensor: NDArray[Any]) -> str:
    return xxh3_64_hexdigest(tensor.data)
