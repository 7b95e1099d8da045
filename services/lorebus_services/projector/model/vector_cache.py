"""Vectors by the hash of their text, so that a replay or a restart computes none again.

It is only a shortcut. A damaged file is started anew, and a full disk leaves vectors unsaved.
"""

import hashlib
import sqlite3
import threading
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from pathlib import Path

import numpy as np

from lorebus_services.projector.model.embedder import Vectors


class VectorCache:
    def __init__(self, path: Path, dimensions: int) -> None:
        self._path, self._dimensions = path, dimensions
        self._db: sqlite3.Connection | None = None
        self._turn = threading.Lock()

    def get(self, texts: Sequence[str]) -> dict[str, Vectors]:
        found = {}
        with self._turn, self._forgiving():
            db = self._open()
            for text in texts:
                for (data,) in db.execute("SELECT data FROM vectors WHERE key = ?", [_key(text)]):
                    rows = np.frombuffer(data, np.float16).reshape(-1, self._dimensions)
                    found[text] = rows.astype(np.float32)
        return found

    def put(self, vectors: dict[str, Vectors]) -> None:
        rows = [(_key(text), each.astype(np.float16).tobytes()) for text, each in vectors.items()]
        with self._turn, self._forgiving(), self._open() as db:
            db.executemany("INSERT OR REPLACE INTO vectors VALUES (?, ?)", rows)

    def close(self) -> None:
        db, self._db = self._db, None
        if db:
            db.close()

    def _open(self) -> sqlite3.Connection:
        if self._db is None:
            self._db = sqlite3.connect(self._path, check_same_thread=False)
            self._db.executescript(
                "PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL;"
                "CREATE TABLE IF NOT EXISTS vectors (key BLOB PRIMARY KEY, data BLOB NOT NULL)"
            )
        return self._db

    @contextmanager
    def _forgiving(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.OperationalError:
            self.close()
        except (sqlite3.DatabaseError, ValueError, TypeError):
            self.close()
            _remove(self._path)


def erase_vectors(path: Path, texts: Iterable[str]) -> None:
    """A vector gives much of its text away. If they cannot be taken out, the whole cache goes."""
    try:
        with closing(sqlite3.connect(path, isolation_level=None)) as db:
            db.execute("PRAGMA secure_delete = ON")
            db.executemany("DELETE FROM vectors WHERE key = ?", ([_key(each)] for each in texts))
            db.execute("PRAGMA wal_checkpoint(TRUNCATE)")
    except sqlite3.Error:
        _remove(path)


def _remove(path: Path) -> None:
    for suffix in ("", "-wal", "-shm"):
        with suppress(OSError):
            Path(f"{path}{suffix}").unlink()


def _key(text: str) -> bytes:
    return hashlib.sha256(text.encode()).digest()[:16]
