"""Turn text into unit vectors with onnxruntime, and cache the vectors of stored texts.

`Embedder` computes vectors, `VectorCache` saves them, and `LoadedModel` joins the two for the
event loop.
"""

import asyncio
import hashlib
import json
import os
import sqlite3
import threading
import zlib
from collections.abc import Container, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager, suppress
from itertools import islice
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from lorebus.errors import Unavailable
from lorebus.language.foreign import seems_foreign
from lorebus_services.search.models.files import EmbeddingFiles

# What small sentence models were trained on. Longer text gives a vector for each chunk.
CHUNK_TOKENS = 128
CHUNK_OVERLAP_TOKENS = 24
MAX_CHARS_PER_TOKEN = 16
# The thresholds were measured on a model for which unrelated sentences stay below this.
UNRELATED_COSINE = 0.1

MAX_BULK_THREADS = 4
MAX_TEXT_CHUNKS = 48
MAX_QUERY_CHUNKS = 4
# One new memory has two texts. One job for both leaves the other cores to read its citations.
TEXTS_PER_JOB = 2
MAX_RECENT_TEXTS = 1_024

_UNRELATED = (
    "The invoice total is rounded to whole cents.",
    "Compile the shaders before the window opens.",
    "Penguins huddle together to keep warm.",
    "Every migration must be reversible.",
)

# A model that was trained on other languages than English has a token for one of these.
_FOREIGN_WORDS = "nicht porque pourquoi perché waarom też değil không что 么 ください 있다"

Vectors = NDArray[np.float32]
Job = asyncio.Future[dict[str, Vectors]]


class Embedder:
    """Compute vectors with an ONNX sentence model. Safe to use from several threads."""

    def __init__(self, files: EmbeddingFiles) -> None:
        os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # It is read when onnxruntime is imported.
        import onnxruntime
        import tokenizers

        onnxruntime.disable_telemetry_events()
        tokenizers.set_max_threads(1)
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = options.inter_op_num_threads = 1
        options.enable_cpu_mem_arena = False  # It keeps 5 MB for good, and saves no time.
        try:
            self._session = onnxruntime.InferenceSession(
                files.network, options, providers=["CPUExecutionProvider"]
            )
            self._tokenizer = tokenizers.Tokenizer.from_file(str(files.tokenizer)).compile()
            self._inputs = [each.name for each in self._session.get_inputs()]
            self._special_ids = self._tokenizer.encode("", padding=None, truncation=None).ids
            self._pools_by_first = _pools_by_first_token(files)
            samples = np.vstack([self.embed(text, 1) for text in _UNRELATED])
        except Exception as error:  # Neither library has a base class for its errors.
            raise Unavailable(
                f"The model in {files.tokenizer.parent} does not load: {str(error)[:200]}\n"
                "Replace or delete that folder, then run `lorebus down`."
            ) from error
        typical = float((samples @ samples.T)[np.triu_indices(len(samples), 1)].mean())
        self._baseline = min(max(typical - UNRELATED_COSINE, 0.0), 0.95)
        self.dimensions = int(samples.shape[1])
        tokens = (mark + word for word in _FOREIGN_WORDS.split() for mark in ("", "▁"))
        self.reads_only_english = all(self._tokenizer.token_to_id(t) is None for t in tokens)
        self.fingerprint = f"{zlib.crc32(samples.round(3).tobytes()):08x}"

    def embed(self, text: str, most_chunks: int) -> Vectors:
        """Return one unit vector for each of the text's first `most_chunks` chunks."""
        ids = self._tokenizer.encode(
            text[: most_chunks * CHUNK_TOKENS * MAX_CHARS_PER_TOKEN],
            add_special_tokens=False,
            encode_special_tokens=True,
            padding=None,
            truncation=None,
        ).ids
        step = CHUNK_TOKENS - CHUNK_OVERLAP_TOKENS
        starts = range(0, max(len(ids) - CHUNK_OVERLAP_TOKENS, 1), step)[:most_chunks]
        return np.stack([self._run(ids[start : start + CHUNK_TOKENS]) for start in starts])

    def may_misread(self, text: str, margin: int = 1) -> bool:
        """Whether it knows only English, and the text seems to be in another language."""
        has_token = lambda word: self._tokenizer.token_to_id(word) is not None  # noqa: E731
        return self.reads_only_english and seems_foreign(text, has_token, margin)

    def calibrated(self, cosines: Vectors) -> Vectors:
        """Spread cosines over the usual range, as some models put all text close together."""
        return (cosines - np.float32(self._baseline)) / np.float32(1 - self._baseline)

    def _run(self, ids: list[int]) -> Vectors:
        """Embed one chunk alone: an int8 model's output depends on what else is in the batch."""
        tokens = np.array([[*self._special_ids[:1], *ids, *self._special_ids[1:]]], np.int64)
        given = {"input_ids": tokens, "attention_mask": np.ones_like(tokens)}
        feed = {name: given.get(name, np.zeros_like(tokens)) for name in self._inputs}
        states = np.atleast_2d(self._session.run(None, feed)[0][0])
        vector = states[0] if self._pools_by_first else states.mean(axis=0)
        # Rounded as the cache stores it, so that a fresh vector equals a cached one.
        unit: Vectors = (vector / np.linalg.norm(vector)).astype(np.float16).astype(np.float32)
        return unit


def _pools_by_first_token(files: EmbeddingFiles) -> bool:
    with suppress(FileNotFoundError):
        return bool(json.loads(files.pooling.read_bytes()).get("pooling_mode_cls_token"))
    return False


class VectorCache:
    """Save vectors by the hash of their text, so that a replay or a restart computes none again.

    Nothing depends on it: a damaged file is started anew, and a full disk leaves vectors unsaved.
    """

    def __init__(self, path: Path, dimensions: int) -> None:
        self._path, self._dimensions = path, dimensions
        self._db: sqlite3.Connection | None = None
        self._lock = threading.Lock()

    def get(self, texts: Sequence[str]) -> dict[str, Vectors]:
        found = {}
        with self._lock, self._surviving_errors():
            db = self._open()
            for text in texts:
                for (data,) in db.execute("SELECT data FROM vectors WHERE key = ?", [_key(text)]):
                    rows = np.frombuffer(data, np.float16).reshape(-1, self._dimensions)
                    found[text] = rows.astype(np.float32)
        return found

    def put(self, vectors: dict[str, Vectors]) -> None:
        rows = [(_key(text), each.astype(np.float16).tobytes()) for text, each in vectors.items()]
        with self._lock, self._surviving_errors(), self._open() as db:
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
    def _surviving_errors(self) -> Iterator[None]:
        """Swallow SQLite's errors, and delete the file if it is damaged."""
        try:
            yield
        except sqlite3.OperationalError:
            self.close()
        except (sqlite3.DatabaseError, ValueError, TypeError):
            self.close()
            _remove_cache(self._path)


def erase_vectors(path: Path, texts: Iterable[str]) -> None:
    """Delete the texts' vectors from a cache, or the whole cache if that fails.

    Much of a text can be recovered from its vector.
    """
    try:
        with closing(sqlite3.connect(path, isolation_level=None)) as db:
            db.execute("PRAGMA secure_delete = ON")
            db.executemany("DELETE FROM vectors WHERE key = ?", ([_key(each)] for each in texts))
            db.execute("PRAGMA wal_checkpoint(TRUNCATE)")
    except sqlite3.Error:
        _remove_cache(path)


def _remove_cache(path: Path) -> None:
    for suffix in ("", "-wal", "-shm"):
        with suppress(OSError):
            Path(f"{path}{suffix}").unlink()


def _key(text: str) -> bytes:
    return hashlib.sha256(text.encode()).digest()[:16]


class LoadedModel:
    """Embed texts in threads, and reuse vectors that are saved or being computed."""

    def __init__(self, embedder: Embedder, cache: Path) -> None:
        self.dimensions, self.calibrated = embedder.dimensions, embedder.calibrated
        self.reads_only_english, self.may_misread = (
            embedder.reads_only_english,
            embedder.may_misread,
        )
        self._embedder = embedder
        self._cache = VectorCache(cache / f"vectors-{embedder.fingerprint}.sqlite", self.dimensions)
        self._bulk_pool = ThreadPoolExecutor(min(os.cpu_count() or 1, MAX_BULK_THREADS))
        # A query does not queue behind an import.
        self._quick_pool = ThreadPoolExecutor(2)
        # The jobs of texts that are not saved. A writer asks before it publishes, and after.
        self._recent: dict[str, Job] = {}

    def query(self, passages: Sequence[str]) -> asyncio.Future[Vectors]:
        """Embed a query. It is never cached, so that what people ask is not kept."""

        def embed() -> Vectors:
            most_chunks = MAX_QUERY_CHUNKS // len(passages)
            return np.vstack([self._embedder.embed(each, most_chunks) for each in passages])

        return asyncio.get_running_loop().run_in_executor(self._quick_pool, embed)

    def begin(self, texts: Sequence[str]) -> None:
        """Start to embed new texts, which `vectors` is about to be asked for."""
        self._jobs(texts)

    async def vectors(self, texts: Sequence[str], *, stored: Container[str] = ()) -> list[Vectors]:
        """Return each text's vectors. Only `stored` texts are saved: erasure can find no others."""
        run, saved = asyncio.get_running_loop().run_in_executor, {}
        if older := [text for text in dict.fromkeys(texts) if text not in self._recent]:
            saved = await run(self._quick_pool, self._cache.get, older)
        unsaved: dict[str, Vectors] = {}
        for job in self._jobs([text for text in texts if text not in saved]):
            unsaved |= await asyncio.shield(job)
        if kept := {text: each for text, each in unsaved.items() if text in stored}:
            await run(self._quick_pool, self._cache.put, kept)
            self._drop(kept)
        return list(map((saved | unsaved).__getitem__, texts))

    async def cosines(
        self, pairs: Sequence[tuple[str, str]], *, stored: Container[str] = ()
    ) -> list[float]:
        """Return the calibrated cosine of each pair's closest chunks."""
        vectors = await self.vectors([text for pair in pairs for text in pair], stored=stored)
        best = [(a @ b.T).max() for a, b in zip(vectors[::2], vectors[1::2], strict=True)]
        return [float(each) for each in self.calibrated(np.array(best, np.float32))]

    def close(self) -> None:
        for pool in (self._bulk_pool, self._quick_pool):
            pool.shutdown(cancel_futures=True)
        self._cache.close()

    def _jobs(self, texts: Sequence[str]) -> set[Job]:
        """Start to embed the texts that have no job yet. Return the jobs of all the texts."""
        new = [text for text in dict.fromkeys(texts) if text not in self._recent]
        for start in range(0, len(new), TEXTS_PER_JOB):
            self._start(new[start : start + TEXTS_PER_JOB])
        jobs = {self._recent[text] for text in texts}
        self._drop(list(islice(self._recent, max(len(self._recent) - MAX_RECENT_TEXTS, 0))))
        return jobs

    def _start(self, texts: list[str]) -> None:
        def embed() -> dict[str, Vectors]:
            return {text: self._embedder.embed(text, MAX_TEXT_CHUNKS) for text in texts}

        def drop_if_failed(job: Job) -> None:
            if job.cancelled() or job.exception():
                self._drop(texts)

        job = asyncio.get_running_loop().run_in_executor(self._bulk_pool, embed)
        job.add_done_callback(drop_if_failed)
        self._recent |= dict.fromkeys(texts, job)

    def _drop(self, texts: Iterable[str]) -> None:
        for text in texts:
            self._recent.pop(text, None)
