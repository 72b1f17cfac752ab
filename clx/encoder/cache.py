"""Texts' vectors on disk, so that sweeps and retraining encode each text once.

A vector gives away much of its text, so only the owner can read the file. The texts themselves are not stored.
SQLite has no checksums, so each entry starts with one, which covers its key and its vector.
"""

import hashlib
import os
import sqlite3
import time
from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from xxhash import xxh3_64_digest

FILE_NAME = "vectors.sqlite"
_SCHEMA = """
PRAGMA auto_vacuum = FULL;
CREATE TABLE IF NOT EXISTS vectors (key BLOB PRIMARY KEY, used INTEGER, vector BLOB);
CREATE INDEX IF NOT EXISTS by_use ON vectors (used);
"""
_READ_ENTRY = "UPDATE vectors SET used = ? WHERE key = ? RETURNING CAST(ifnull(vector, '') AS BLOB)"
_BYTES = "SELECT page_count * page_size FROM pragma_page_count, pragma_page_size"
_KEPT = 0.9  # of the limit, after the vectors that were used longest ago have been dropped
_CHECKSUM_BYTES = 8
_ENTRY_VERSION = 2  # It is part of each key, so that versions of clx that share the file read only their own entries.
# These result codes describe the file system or another process, and say nothing about the file's content.
_ENVIRONMENT_ERRORS = ("SQLITE_BUSY", "SQLITE_LOCKED", "SQLITE_FULL", "SQLITE_IOERR", "SQLITE_CANTOPEN", "SQLITE_PERM")


@dataclass
class VectorCache:
    folder: Path
    max_bytes: int
    faults: set[str] = field(default_factory=set)
    """Why it could not be used. That costs only time, so it is no error."""

    def get(self, encoder: str, texts: Sequence[str]) -> dict[str, NDArray[np.float16]]:
        """Return the vector of each of `texts` that has an entry with a valid checksum."""
        vectors = {}
        now = time.time_ns()

        def read_entries(database: sqlite3.Connection) -> None:
            for text in texts:
                key = _compute_key(encoder, text)
                for [entry] in database.execute(_READ_ENTRY, (now, key)):
                    if entry == _pack_entry(key, entry[_CHECKSUM_BYTES:]):
                        vectors[text] = np.frombuffer(entry, np.float16, offset=_CHECKSUM_BYTES)

        self._run_transaction(read_entries)
        return vectors

    def put(self, encoder: str, texts: Sequence[str], vectors: NDArray[np.float16]) -> None:
        now = time.time_ns()
        keys = [_compute_key(encoder, text) for text in texts]
        rows = [(key, now, _pack_entry(key, vector.tobytes())) for key, vector in zip(keys, vectors, strict=True)]

        def write_entries(database: sqlite3.Connection) -> None:
            database.executemany("INSERT OR REPLACE INTO vectors VALUES (?, ?, ?)", rows)
            [[size]] = database.execute(_BYTES)
            if size > self.max_bytes:
                [[count]] = database.execute("SELECT count(*) FROM vectors")
                drop = "DELETE FROM vectors WHERE rowid IN (SELECT rowid FROM vectors ORDER BY used LIMIT ?)"
                database.execute(drop, [count - int(count * _KEPT * self.max_bytes / size)])

        self._run_transaction(write_entries)

    def _run_transaction(self, operation: Callable[[sqlite3.Connection], None]) -> None:
        """Run `operation`, and record a failure in `faults`. A corrupt database is replaced by an empty one."""
        path = self.folder / FILE_NAME

        def attempt_transaction() -> None:
            self.folder.mkdir(0o700, parents=True, exist_ok=True)
            path.touch(0o600)
            with closing(sqlite3.connect(path, timeout=60)) as database, database:
                database.executescript(_SCHEMA)
                operation(database)

        try:
            try:
                attempt_transaction()
            except (sqlite3.Error, UnicodeDecodeError) as error:  # SQLite's message may quote a corrupt schema.
                if getattr(error, "sqlite_errorname", "").startswith(_ENVIRONMENT_ERRORS) or not os.access(
                    path, os.W_OK
                ):
                    raise
                path.unlink(missing_ok=True)
                attempt_transaction()
        except (OSError, sqlite3.Error, UnicodeDecodeError) as error:
            self.faults.add(str(error))


def _compute_key(encoder: str, text: str) -> bytes:
    return hashlib.sha256(f"{_ENTRY_VERSION} {encoder}\n{text}".encode(errors="surrogatepass")).digest()


def _pack_entry(key: bytes, vector_bytes: bytes) -> bytes:
    return xxh3_64_digest(key + vector_bytes) + vector_bytes
