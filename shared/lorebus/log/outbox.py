"""Writes that wait for a team's bus, and those that it refused.

Invariants:

* A write is on disk before it is reported as queued.
* It leaves only once the bus has acknowledged it. A crash in between sends it twice, with one id.
* A refused write is added to its own file before it is taken from the queue. So is one that
  arrived too late to count.
* Of a write about an erased memory, only its writer's words are kept, until they are shown.
"""

import fcntl
import os
import shutil
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path

import msgspec
from msgspec.structs import replace

from lorebus.base.files import for_owner_only, write_private
from lorebus.domain.events import Event, MemoryErased, memory_ids_of
from lorebus.errors import DiskTrouble
from lorebus.log.codec import Outgoing, SetAside, Unknown, read_event

ERASED = (
    "The memory was erased before this write arrived. Your words are shown only this once.\n"
    "If they still hold, and hold nothing of what was erased, store them with `lorebus remember`."
)


class Queued(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True):
    id: str
    type: str
    queued_at: datetime
    # It records a use or a check. Nobody asked for it, so it is not shown, nor kept if refused.
    incidental: bool = False
    refusal: str | None = None
    # What its writer said, if it came too late to count.
    words: str | None = None
    event: msgspec.Raw

    @property
    def is_erased(self) -> bool:
        return self.refusal == ERASED

    @property
    def decoded(self) -> Event | None:
        event = read_event(bytes(self.event))
        return None if isinstance(event, Unknown | SetAside) else event

    @property
    def outgoing(self) -> Outgoing:
        return Outgoing(self.id, self.type, bytes(self.event))

    @property
    def memory_ids(self) -> tuple[str, ...]:
        """The memories that it is about. A tombstone needs none of them to be there."""
        event = self.decoded
        if self.is_erased:
            return tuple(msgspec.json.decode(self.event, type=list[str]))
        return () if event is None or isinstance(event, MemoryErased) else memory_ids_of(event)

    def erased(self, words: str) -> "Queued":
        """Return it with only the ids of its memories in place of its event."""
        ids = msgspec.Raw(msgspec.json.encode(self.memory_ids))
        return replace(self, refusal=ERASED, words=words, event=ids)


_decode = msgspec.json.Decoder(Queued).decode


class Outbox:
    """Blocking. Any number of processes may use it at once."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._waiting, self._refused = folder / "outbox.jsonl", folder / "refused.jsonl"

    @property
    def is_empty(self) -> bool:
        return not self._waiting.exists()

    def signature(self) -> tuple[int, ...]:
        """Return a value that changes whenever the queue does."""
        with suppress(OSError):
            found = self._waiting.stat()
            return found.st_ino, found.st_size, found.st_mtime_ns
        return ()

    def waiting(self) -> list[Queued]:
        return _read(self._waiting)

    def refused(self) -> list[Queued]:
        return _read(self._refused)

    def asked_for(self) -> list[Queued]:
        """Return the waiting writes that someone asked for, and not uses or checks."""
        return [each for each in self.waiting() if not each.incidental]

    def undelivered(self) -> list[Queued]:
        """Return the refused and the waiting writes that someone asked for, oldest first."""
        return [each for each in self.refused() if not each.is_erased] + self.asked_for()

    def add(self, events: Sequence[Outgoing], *, incidental: bool = False) -> None:
        now = datetime.now(UTC)
        rows = [
            Queued(
                id=e.id,
                type=e.type,
                queued_at=now,
                incidental=incidental,
                event=msgspec.Raw(e.data),
            )
            for e in events
        ]
        with self._locked():
            self._append(self._waiting, rows)

    def settle(
        self,
        done: Collection[str],
        refusals: Mapping[str, str],
        words: Mapping[str, str] | None = None,
    ) -> None:
        with self._locked():
            rows = self.waiting()
            refused = (each for each in rows if each.id in refusals and not each.incidental)
            self._append(
                self._refused,
                [
                    replace(e, refusal=refusals[e.id], words=(words or {}).get(e.id))
                    for e in refused
                ],
            )
            _rewrite(self._waiting, [e for e in rows if e.id not in done and e.id not in refusals])

    def retry_refused(self) -> int:
        """Queue the refused writes again, ahead of those that wait. Return how many."""
        with self._locked():
            refused = self.refused()
            rows = [replace(e, refusal=None, words=None) for e in refused if not e.is_erased]
            _rewrite(self._waiting, rows + self.waiting())
            _rewrite(self._refused, [each for each in refused if each.is_erased])
        return len(rows)

    def discard_refused(self) -> int:
        with self._locked():
            rows = self.refused()
            _rewrite(self._refused, [])
        return len(rows)

    def show_refused(self) -> list[Queued]:
        """Return them all, and drop those about erased memories."""
        with self._locked():
            rows = self.refused()
            if any(each.is_erased for each in rows):
                _rewrite(self._refused, [each for each in rows if not each.is_erased])
        return rows

    def close(self) -> list[Queued]:
        """Delete the folder, so that a later write fails. Return what it held."""
        with self._locked():
            rows = self.refused() + self.waiting()
            shutil.rmtree(self._folder)
        return rows

    def erase(
        self, memory_ids: set[str], words_of: Callable[[Event], str | None] | None = None
    ) -> None:
        """Drop all about these memories but their tombstones, and what `words_of` keeps."""
        if not self._folder.exists():
            return
        with self._locked():
            for leftover in self._folder.glob("*.jsonl.*.partial"):
                leftover.unlink()
            waiting, refused = self.waiting(), self.refused()
            told = [
                e
                for e in refused
                if memory_ids.isdisjoint(e.memory_ids) or (words_of and e.is_erased)
            ]
            for row in refused + waiting:
                event = None if memory_ids.isdisjoint(row.memory_ids) else row.decoded
                if event and words_of and (words := words_of(event)) is not None:
                    told.append(row.erased(words))
            _rewrite(self._refused, told)
            _rewrite(self._waiting, [e for e in waiting if memory_ids.isdisjoint(e.memory_ids)])

    def _append(self, path: Path, rows: Sequence[Queued]) -> None:
        if not rows:
            return
        with open(path, "ab", opener=for_owner_only) as file:
            # The newline ends whatever a crash left half written.
            file.write(b"\n" + msgspec.json.Encoder().encode_lines(rows))
            file.flush()
            os.fsync(file.fileno())

    @contextmanager
    def _locked(self) -> Iterator[None]:
        try:
            folder = os.open(self._folder, os.O_RDONLY)
            try:
                fcntl.flock(folder, fcntl.LOCK_EX)
                yield
                os.fsync(folder)
            finally:
                os.close(folder)
        except OSError as error:
            raise DiskTrouble(self._folder, error) from error


def _read(path: Path) -> list[Queued]:
    """Read the rows of a file.

    A line that does not decode was cut by a crash, before anyone was told that it is queued.
    """
    rows: dict[str, Queued] = {}
    with suppress(FileNotFoundError), path.open("rb") as file:
        for line in file:
            with suppress(msgspec.DecodeError):
                row = _decode(line)
                rows.setdefault(row.id, row)
    return list(rows.values())


def _rewrite(path: Path, rows: Sequence[Queued]) -> None:
    if rows:
        write_private(path, msgspec.json.Encoder().encode_lines(rows))
    else:
        path.unlink(missing_ok=True)
