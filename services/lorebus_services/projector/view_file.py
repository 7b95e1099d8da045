"""A repository's DuckDB file.

Invariants:

* A batch of rows and the position that it reaches commit in one transaction. The position lives
  here, not in NATS acknowledgements, because a crash between the two would leave them apart.
* The file may be the last copy of events that the log has lost. Any version's gives them.
* Whatever is wrong with it, short of the disk or a lock, is `ViewDamaged`.
* Rows reach DuckDB as arrays, never as part of a statement. It parses no payload.
"""

import asyncio
import errno
import functools
import hashlib
import logging
import os
import shutil
import zlib
from collections import Counter
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable, Iterator
from contextlib import asynccontextmanager, closing, contextmanager, nullcontext, suppress
from datetime import UTC, datetime
from importlib.resources import files
from pathlib import Path
from typing import Any, TypeVar

import duckdb
import msgspec
import numpy as np
from msgspec.structs import replace

from lorebus.base.files import write_private
from lorebus.domain.ledger import FOLD_VERSION, Ledger
from lorebus.domain.packing import EventIds, Packed
from lorebus.domain.retractions import Retractions
from lorebus.domain.state import Conflict
from lorebus.errors import DiskTrouble, Unavailable
from lorebus.log.codec import Mark, Message, Order
from lorebus_services.projector.fold import Fold
from lorebus_services.projector.rows import IN_HISTORY, KEPT, Commit, HeldEvent

FETCH_ROWS = 2_000
IDS_AT_ONCE = 250_000
MIN_POSITION_TO_PACK = 10_000
PIECE_BYTES = 4 * 2**20
# Each checkpoint writes a table's last group anew, and DuckDB's own would be 100 MB of payloads.
ROW_GROUP_ROWS = 8_192

_SETTINGS: dict[str, Any] = {
    "threads": 1,
    # Mostly a cache of the file, which the operating system has too.
    "memory_limit": "160MB",
    "write_buffer_row_group_count": 1,
    "autoinstall_known_extensions": False,
    "autoload_known_extensions": False,
}
_STATE_TABLES = ("memory_states", "conflict_states")
_TABLES = ("log", *_STATE_TABLES)
_LARGEST = {"log": "payload", "memory_states": "state", "conflict_states": "state"}
_LINES = "(SELECT unnest(string_split($lines, chr(10))) AS line)"
_UNKNOWN_IDS = """
    SELECT memory_id FROM log WHERE memory_id IS NOT NULL AND type <> 'memory-erased'
    UNION SELECT other_memory_id FROM log WHERE other_memory_id IS NOT NULL
    EXCEPT SELECT id FROM memory_states
"""
_GROUPED_IDS = f"""
    SELECT id_bucket, string_agg(id, chr(10)) FROM log
    WHERE disposition IN {IN_HISTORY} AND rowid >= ? AND rowid < ? GROUP BY id_bucket
"""
_ORDER = """
    SELECT count(*) FILTER (restored), coalesce(max(order_ns) FILTER (lost IS NOT TRUE), 0),
           coalesce(max(order_ns), 0)
    FROM log
"""
_HELD = f"""
    SELECT id, memory_id, other_memory_id, {{later}},
           position, recorded_ns, subject, encode(payload), first_recorded_ns
    FROM log WHERE disposition IN {KEPT}
"""

T = TypeVar("T")
Connection = duckdb.DuckDBPyConnection

_empty_file: list[bytes] = []

log = logging.getLogger(__name__)


class ViewDamaged(Exception):
    """The file cannot be trusted, or was written by another version of the fold."""


class ViewFile:
    """The plain methods block, and are for one thread at a time. Call them through `use`."""

    def __init__(self, path: Path, repo: str) -> None:
        self.path, self.repo = path, repo
        self._connection: Connection | None = None
        self._shapes: dict[str, str] = {}
        self._last_signature: tuple[int, ...] | None = None
        self._is_in_bulk = False
        self.turn = asyncio.Lock()

    async def use(self, work: Callable[["ViewFile"], T]) -> T:
        """Work on the file in a thread."""
        return await self.in_turn(lambda: asyncio.to_thread(work, self))

    async def in_turn(self, work: Callable[[], Awaitable[T]]) -> T:
        """Work on the file alone. A thread cannot be interrupted, so this outlasts its caller."""

        async def locked() -> T:
            async with self.turn:
                return await work()

        return await asyncio.shield(locked())

    def beside(self, suffix: str) -> "ViewFile":
        return ViewFile(self.path.with_suffix(suffix), self.repo)

    @asynccontextmanager
    async def draft(self, suffix: str) -> AsyncIterator["ViewFile"]:
        """Give a file beside this one, which is deleted unless `take_over` has moved it."""
        draft = self.beside(suffix)
        try:
            yield draft
        finally:
            await draft.use(ViewFile.discard)

    def load(self) -> Fold:
        if not self._signature():
            self.discard()
            return Fold.empty(self.repo)
        with self._open() as db:
            marks = db.execute("SELECT * FROM mark").fetchall()
            if [mark[:2] for mark in marks] != [(_format(), self.repo)]:
                raise ViewDamaged("another version wrote it")
            active = db.execute("SELECT first, last FROM active_spans ORDER BY first").fetchall()
            ledger = Ledger(
                conflicts=_decoded(db, "conflict_states", Conflict),
                event_ids=EventIds(_grouped_ids(db)),
                retractions=msgspec.json.decode(marks[0][4], type=Retractions),
                unknown_ids=_column(db, _UNKNOWN_IDS),
                active=active,
            )
            now = datetime.now(UTC) if marks[0][2] >= MIN_POSITION_TO_PACK else None
            ledger.load(_decoded(db, "memory_states", Packed), now)
            restored, stream_ns, last_ns = db.execute(_ORDER).fetchall()[0]
            fold = Fold(self.repo, ledger, Mark(*marks[0][2:4]), stream_ns, last_ns)
            fold.holds_erased = marks[0][6]
            fold.counts = _counted(db, "SELECT disposition FROM log")
            fold.types = _counted(db, "SELECT type FROM log WHERE disposition = 'applied'")
            erased = "SELECT position FROM log WHERE disposition = 'erased' ORDER BY 1"
            fold.to_delete = list(_column(db, erased))
            fold.lost, fold.restored = set(_column(db, "SELECT id FROM log WHERE lost")), restored
        self.drop_cache()
        return fold

    def mark(self) -> Mark:
        """Read its position, whichever version wrote it."""
        found = self.run("SELECT position, recorded_ns FROM mark WHERE repo = ?", [self.repo])
        if not found:
            raise ViewDamaged("it is of another repository")
        return Mark(*found[0])

    def held(self) -> Iterator[HeldEvent]:
        """Yield its events in the order in which they were folded, whichever version wrote it."""
        with self._open() as db:
            has_order, order = "order_ns" in self._shapes["log"], Order()
            db.execute(_HELD.format(later="order_ns, lost" if has_order else "NULL, NULL"))
            while rows := db.fetchmany(FETCH_ROWS):
                for event_id, one, other, order_ns, lost, *fields in rows:
                    message = Message(*fields)
                    message = replace(message, order_ns=order_ns or order.of(message))
                    yield HeldEvent(
                        event_id, tuple(filter(None, (one, other))), bool(lost), message
                    )

    def held_with_replaced(self) -> Iterator[HeldEvent]:
        """Yield all events that this machine holds of the log."""
        yield from self.held()
        for path in replaced_views(self.path):
            with closing(ViewFile(path, self.repo)) as replaced:
                try:
                    yield from replaced.held()
                except ViewDamaged as damage:
                    log.warning("Cannot take in %s: %s", path.name, damage)
                    replaced.discard(keep_as=".damaged")

    def drop_cache(self) -> None:
        """Free what DuckDB has read or written. Answers come from the fold."""
        with self._open() as db:
            with suppress(duckdb.OutOfMemoryException):  # It frees what it can, then fails.
                db.execute("SET memory_limit = '1MB'")
            db.execute("SET memory_limit = ?", [_SETTINGS["memory_limit"]])

    def commit(self, commit: Commit, first: Iterable[tuple[str, object]] = ()) -> None:
        """Write it, in one transaction with any statements that come `first`."""
        memories, conflicts = commit.changes.memories, commit.changes.conflicts
        with self._open() as db, nullcontext() if self._is_in_bulk else _transaction(db):
            for statement, parameters in first:
                db.execute(statement, parameters)
            rows = ((replace(each, payload=""), each.payload) for each in commit.log)
            self._insert(db, "log", rows)
            self._replace(
                db, "memory_states", memories, lambda m: commit.packed.get(m.id) or Packed.of(m)
            )
            self._replace(db, "conflict_states", conflicts, lambda conflict: conflict)
            db.execute(
                "UPDATE mark SET position=?, recorded_ns=?, retractions=coalesce(?, retractions)",
                [commit.mark.position, commit.mark.recorded_ns, commit.retractions],
            )

    def begin_bulk(self) -> None:
        """Start an empty file whose commits are one transaction, so DuckDB writes each row once."""
        self.discard()
        self.run("BEGIN")
        self._is_in_bulk = True

    def end_bulk(self) -> None:
        self._is_in_bulk = False
        self.run("COMMIT")
        # Only now: a transaction that deletes any of its own rows has to write the rest again.
        for table in _STATE_TABLES:
            newest = f"SELECT max(rowid) FROM {table} GROUP BY id"
            self.run(f"DELETE FROM {table} WHERE rowid NOT IN ({newest})")

    def compact(self) -> None:
        """Copy the rows into a new file, which takes this one's place.

        Nothing less is sure to remove a deleted row's bytes. DuckDB leaves them in free blocks, in
        blocks that other rows still use, and in its statistics.
        """
        draft = self.beside(".refold")
        try:
            draft.discard()
            draft.run("DELETE FROM mark")
            draft.close()
            with self._open() as db:
                _attach(db, draft.path, "draft")
                for table in (*_TABLES, "mark"):
                    db.execute(f"INSERT INTO draft.{table} FROM {table}")
                db.execute("UPDATE draft.mark SET holds_erased = false")
                db.execute("CHECKPOINT draft; DETACH draft")
            self.take_over(draft)
        finally:
            draft.discard()

    def drop_erased(self, positions: list[int]) -> None:
        statement = "DELETE FROM log WHERE disposition = 'erased' AND list_contains(?, position)"
        self.run(statement, [positions])

    def set_as_of(self, time: datetime | None) -> None:
        self.run("UPDATE mark SET as_of = ?", [time])

    def run(self, statement: str, parameters: object = None) -> list[tuple[Any, ...]]:
        with self._open() as db:
            return db.execute(statement, parameters).fetchall()

    def was_tampered_with(self) -> bool:
        """Whether the file was removed, replaced or written to since we last used it."""
        return self._last_signature is not None and self._last_signature != self._signature()

    def close(self, *, checkpoint: bool = True) -> None:
        if self._connection and not checkpoint:
            with suppress(duckdb.Error):
                self._connection.execute("PRAGMA disable_checkpoint_on_shutdown")
        connection, self._connection, self._last_signature = self._connection, None, None
        if connection:
            with suppress(duckdb.Error):
                connection.close()

    def discard(self, *, keep_as: str | None = None) -> None:
        """Make way for a new file. The old one may be kept under another suffix."""
        self.close(checkpoint=False)
        self._is_in_bulk = False
        if keep_as and self.path.exists():
            self.path.replace(self.path.with_suffix(keep_as))
        for leftover in (self.path, Path(f"{self.path}.wal")):
            leftover.unlink(missing_ok=True)

    def take_over(self, other: "ViewFile") -> None:
        """Move another file into this one's place."""
        with other._open() as db:
            db.execute("CHECKPOINT")
        other.close()
        self.close(checkpoint=False)
        Path(f"{self.path}.wal").unlink(missing_ok=True)
        other.path.replace(self.path)
        self._last_signature = self._signature()

    def _signature(self) -> tuple[int, ...]:
        try:
            found = self.path.stat()
        except FileNotFoundError:
            return ()
        except OSError as error:
            raise DiskTrouble(self.path.parent, error) from error
        return found.st_ino, found.st_size, found.st_mtime_ns

    @contextmanager
    def _open(self) -> Iterator[Connection]:
        if self.was_tampered_with():
            raise ViewDamaged("something else changed it")
        try:
            yield self._connection or self._connect()
        except (duckdb.Error, msgspec.DecodeError, zlib.error) as error:
            self.close()
            raise _explained(self.path, error) from error
        self._last_signature = self._signature()

    def _connect(self) -> Connection:
        is_new = not self._signature()
        with suppress(OSError):
            self.path.parent.mkdir(exist_ok=True)
        db = duckdb.connect(config=_SETTINGS | {"temp_directory": f"{self.path}.tmp"})
        if is_new:
            _create(db, self.path)
        self._connection = db
        _attach(db, self.path, "lore")
        db.execute("USE lore; SET TimeZone = 'UTC'")
        if is_new:
            mark = [_format(), self.repo]
            db.execute("INSERT INTO mark VALUES (?, ?, 0, NULL, '{}', NULL, false)", mark)
        self._shapes = {table: _shape(db, table) for table in _TABLES}
        return db

    def _replace(
        self, db: Connection, table: str, states: dict[str, T], stored: Callable[[T], object]
    ) -> None:
        """Write each state as columns for queries, and as the fold reloads it."""
        if states and not self._is_in_bulk:
            db.execute(f"DELETE FROM {table} WHERE id IN {_LINES}", {"lines": "\n".join(states)})
        self._insert(db, table, ((s, msgspec.msgpack.encode(stored(s))) for s in states.values()))

    def _insert(
        self, db: Connection, table: str, rows: Iterable[tuple[object, str | bytes]]
    ) -> None:
        """Insert rows. The largest column of each goes as it is, and the others as JSON."""
        statement = f"""
            INSERT INTO {table} BY NAME
            SELECT unnest(from_json(line, ?)), largest AS {_LARGEST[table]} FROM piece
        """
        for piece in _pieces(rows):  # noqa: B007 (DuckDB finds the variable by its name.)
            db.execute(statement, [self._shapes[table]])


def replaced_views(path: Path) -> list[Path]:
    """List the views that 0.1.0 set aside when a log was replaced. A replay takes them in."""
    found = path.parent.glob(f"{path.stem}.replaced*")
    return sorted(each for each in found if each.suffix.startswith(".replaced"))


def remove_views(path: Path) -> None:
    """Delete a view that nobody has open, with its copies. That of a lost log stays."""
    for each in set(path.parent.glob(f"{path.stem}.*")).difference(replaced_views(path)):
        shutil.rmtree(each, ignore_errors=True)
        each.unlink(missing_ok=True)


@functools.cache
def _schema() -> str:
    parts = (files(__package__).joinpath(name) for name in ("schema.sql", "views.sql"))
    return "".join(part.read_text(encoding="utf-8") for part in parts)


def _format() -> str:
    return f"{FOLD_VERSION}-{hashlib.sha256(_schema().encode()).hexdigest()[:12]}"


def _create(db: Connection, path: Path) -> None:
    """Write a file with no rows. Defining the views is slow, so later files copy the first."""
    if _empty_file:
        Path(f"{path}.wal").unlink(missing_ok=True)  # It would be played into the copy.
        write_private(path, _empty_file[0])
        return
    _attach(db, path, "lore")
    db.execute(f"USE lore; BEGIN; {_schema()} COMMIT; CHECKPOINT; USE memory; DETACH lore")
    with suppress(OSError):
        _empty_file.append(path.read_bytes())


def _attach(db: Connection, path: Path, name: str) -> None:
    quoted = os.fspath(path).replace("'", "''")  # ATTACH takes no parameter.
    db.execute(f"ATTACH '{quoted}' AS {name} (TYPE duckdb, ROW_GROUP_SIZE {ROW_GROUP_ROWS})")


def _shape(db: Connection, table: str) -> str:
    """Describe the table's columns, as `from_json` wants them."""
    columns = db.execute(f"DESCRIBE {table}").fetchall()
    return msgspec.json.encode({c[0]: c[1] for c in columns if c[0] != _LARGEST[table]}).decode()


@contextmanager
def _transaction(db: Connection) -> Iterator[None]:
    """Commit at the end. A failure closes the connection, which rolls back."""
    db.begin()
    yield
    db.commit()


def _pieces(rows: Iterable[tuple[object, str | bytes]]) -> Iterator[dict[str, object]]:
    """Yield the rows as arrays, a few megabytes at a time: DuckDB needs many times that."""
    encode, rows = msgspec.json.Encoder().encode, iter(rows)
    while True:
        lines, largest, size = [], [], 0
        for row, value in rows:
            lines.append(line := encode(row).decode())
            largest.append(value)
            if (size := size + len(line) + len(value)) >= PIECE_BYTES:
                break
        if not lines:
            return
        yield {"line": np.array(lines, dtype=object), "largest": np.array(largest, dtype=object)}


def _column(db: Connection, query: str) -> Iterator[Any]:
    db.execute(query)
    while rows := db.fetchmany(FETCH_ROWS):
        yield from (row[0] for row in rows)


def _grouped_ids(db: Connection) -> Iterator[tuple[int, str]]:
    (last,) = _column(db, "SELECT coalesce(max(rowid), 0) FROM log")
    for first in range(0, last + 1, IDS_AT_ONCE):
        yield from db.execute(_GROUPED_IDS, [first, first + IDS_AT_ONCE]).fetchall()


def _counted(db: Connection, query: str) -> Counter[str]:
    return Counter(dict(db.execute(f"SELECT *, count(*) FROM ({query}) GROUP BY ALL").fetchall()))


def _decoded(db: Connection, table: str, kind: type[T]) -> Iterator[T]:
    decode = msgspec.msgpack.Decoder(kind).decode
    return map(decode, _column(db, f"SELECT state FROM {table}"))


def _explained(path: Path, error: Exception) -> Exception:
    text = str(error)
    for code in (errno.ENOSPC, errno.EDQUOT, errno.EACCES, errno.EROFS):
        if os.strerror(code) in text:
            return DiskTrouble(path.parent, OSError(code, os.strerror(code)))
    if "Could not set lock" in text:
        return Unavailable(f"Another program has {path} open.\nClose it there, then try again.")
    return ViewDamaged(text.partition("\n")[0])
