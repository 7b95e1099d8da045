"""The files of working memory: `working/<repository>/<owner>/<id>.<kind>`.

Invariants:

* Each write is a file of its own, put in place whole. So writers need no lock, and a damaged file
  costs only itself.
* Folders are named by hashes and files by our own ids. Nothing that a caller says is a path.
* A file's modification time is when it was written, by the caller's clock. That and the days on
  which the repository was used decide when it is deleted, so a damaged one goes too.
* A day of use begins with the first use that is 24 hours or more after the last one's start. The
  newest day does not count yet, so neither being away nor the first day back ends anything.
"""

import os
import re
import secrets
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from datetime import UTC, datetime, timedelta
from itertools import pairwise
from pathlib import Path
from typing import IO, TypeVar

import msgspec

from lorebus.base.files import replacing
from lorebus.base.home import Home
from lorebus.domain.expiry import LIFETIME, LONGEST_SILENCE
from lorebus.domain.ids import ID_CHARS, derived_id
from lorebus.errors import DiskTrouble

USAGE_FILE = "used"
DAY = timedelta(days=1)
# More than the longest lifetime has.
MAX_DAYS = 100

_NEVER = datetime.fromtimestamp(0, UTC)


NOTE, OUTPUT, TRANSCRIPT = "note", "output", "transcript"
# A save of a session's own task, one of a named task, and a session's interest in a named task.
OWN_SAVE, NAMED_SAVE, PICK = "state", "task", "pick"

LIFETIMES = {
    NOTE: timedelta(hours=24),
    OUTPUT: timedelta(days=7),
    TRANSCRIPT: timedelta(days=7),
    OWN_SAVE: timedelta(days=7),
    PICK: timedelta(days=7),
    NAMED_SAVE: LIFETIME,
}
# Ten days away would use up a lifetime of seven.
SHORT_SILENCE = 2 * DAY
# For half-written files and empty folders. No writer can still be at them.
LEFTOVER_LIFETIME = timedelta(hours=24)
ANYONE = "*"

_ID = re.compile(r"(?:[a-z]{3,4}-)?[0-9a-f]{4,20}")

T = TypeVar("T")


class WorkingFiles:
    """One repository's files."""

    def __init__(self, home: Home, repo: str, clock: Callable[[], datetime]) -> None:
        self.home, self.now = home, clock
        self._folder = home.working / derived_id(repo)

    def put(self, owner: str, kind: str, item_id: str, value: object) -> None:
        with self.writing(owner, kind, item_id) as file:
            file.write(msgspec.json.encode(value))

    @contextmanager
    def writing(self, owner: str, kind: str, item_id: str) -> Iterator[IO[bytes]]:
        path = self._folder / owner / f"{item_id}.{kind}"
        try:
            self._make(path.parent)
            _note_use(self._folder, self.now())
            with replacing(path) as file:
                yield file
                file.flush()
                os.utime(file.fileno(), (self.now().timestamp(),) * 2)
        except OSError as error:
            raise DiskTrouble(self.home.working, error) from error

    def paths(self, owner: str, kind: str) -> list[Path]:
        """List the files, oldest first, and delete those that have outlived their time."""
        found: list[tuple[float, Path]] = []
        _note_use(self._folder, self.now())
        since = _kept_since(self._folder, kind, self.now())
        for folder in _entries(self._folder) if owner == ANYONE else [self._folder / owner]:
            found += _unexpired(folder, kind, since)
        return [path for _, path in sorted(found)]

    def tasks_expire_before(self) -> datetime:
        """Return the time before which a named task has expired. It is kept as long again."""
        days = _days_used(self._folder, self.now())
        return _oldest_alive(days, LIFETIMES[NAMED_SAVE], LONGEST_SILENCE)

    def find(self, owner: str, kind: str, start: str) -> Path | None:
        """Return the only file whose id starts so."""
        start = start.strip().lower()
        paths = self.paths(owner, kind) if _ID.fullmatch(start) else []
        found = [path for path in paths if path.name.startswith(start)]
        return found[0] if len(found) == 1 else None

    def hand_over(self, path: Path, owner: str) -> None:
        with suppress(OSError):
            self._make(self._folder / owner)
            path.replace(self._folder / owner / path.name)

    def _make(self, folder: Path) -> None:
        self.home.prepare()
        for each in (self.home.working, self._folder, folder):
            each.mkdir(mode=0o700, exist_ok=True)
            os.utime(each)  # So that no sweep takes it for a leftover meanwhile.


def new_id() -> str:
    return secrets.token_hex(ID_CHARS // 2)


def owner_of(session: str | None) -> str:
    return derived_id(session or "")


def decoded(paths: Iterable[Path], kind: type[T]) -> Iterator[T]:
    """Decode files, without those that are damaged or were deleted meanwhile."""
    for path in paths:
        with suppress(OSError, ValueError, msgspec.DecodeError):
            yield msgspec.json.decode(path.read_bytes(), type=kind)


def delete(paths: Iterable[Path]) -> None:
    for path in paths:
        try:
            path.unlink(missing_ok=True)
        except OSError as error:
            raise DiskTrouble(path.parent, error) from error


def end_session(home: Home, session: str) -> None:
    """Delete a session's notes in every repository. The rest stays, since it can be resumed."""
    delete(list(home.working.glob(f"*/{owner_of(session)}/*.{NOTE}")))


def move_all(home: Home, old_repo: str, new_repo: str) -> None:
    """Give a renamed repository its files. Their ids are random, so none replaces another."""
    old, new = (home.working / derived_id(each) for each in (old_repo, new_repo))
    try:
        for path in list(old.glob("*/*")):
            for folder in (new, new / path.parent.name):
                folder.mkdir(mode=0o700, exist_ok=True)
            path.replace(new / path.relative_to(old))
    except OSError as error:
        raise DiskTrouble(home.working, error) from error


def sweep(home: Home, now: datetime) -> None:
    """Delete what has outlived its time, also where nobody looks any more."""
    for repository in _entries(home.working):
        for folder in _entries(repository):
            kinds = {path.suffix[1:] for path in _entries(folder)}
            for kind in kinds:
                _unexpired(folder, kind, _kept_since(repository, kind, now))
            _remove_if_empty(folder, now)
        if _entries(repository) == [repository / USAGE_FILE]:
            with suppress(OSError):
                (repository / USAGE_FILE).unlink()
        _remove_if_empty(repository, now)


def _entries(folder: Path) -> list[Path]:
    with suppress(OSError):
        return list(folder.iterdir())
    return []


def _kept_since(repository: Path, kind: str, now: datetime) -> datetime:
    if kind == NAMED_SAVE:
        return _oldest_alive(_days_used(repository, now), 2 * LIFETIMES[kind], LONGEST_SILENCE)
    if kind in (OUTPUT, TRANSCRIPT, OWN_SAVE, PICK):
        return _oldest_alive(_days_used(repository, now), LIFETIMES[kind], SHORT_SILENCE)
    return now - LIFETIMES.get(kind, LEFTOVER_LIFETIME)


def _unexpired(folder: Path, kind: str, since: datetime) -> list[tuple[float, Path]]:
    dated = []
    for path in _entries(folder):
        with suppress(OSError):
            dated += [(path.stat().st_mtime, path)] if path.suffix[1:] == kind else []
    kept = [(time, path) for time, path in dated if time > since.timestamp()]
    if kept and kind in (OWN_SAVE, NAMED_SAVE):  # A task lasts whole, from its last save.
        return dated
    for _, path in set(dated) - set(kept):
        with suppress(OSError):
            path.unlink()
    return kept


def _remove_if_empty(folder: Path, now: datetime) -> None:
    with suppress(OSError):
        if folder.stat().st_mtime < (now - LEFTOVER_LIFETIME).timestamp():
            folder.rmdir()


def _note_use(repository: Path, now: datetime) -> None:
    """Record a new day of use. A repository with no files has no folder, and nothing to age."""
    days = _days_used(repository, now)
    if not days or now - days[-1] >= DAY:
        with suppress(OSError):
            flags = os.O_WRONLY | os.O_APPEND | os.O_CREAT
            with os.fdopen(os.open(repository / USAGE_FILE, flags, 0o600), "wb") as file:
                file.write(b"\n%d" % now.timestamp())


def _days_used(repository: Path, now: datetime) -> list[datetime]:
    """List when each day of use began, oldest first. Two writers may have noted the same one."""
    days: list[datetime] = []
    with suppress(OSError):
        words = (repository / USAGE_FILE).read_bytes().split()[-MAX_DAYS:]
        for seconds in sorted(float(each) for each in words if each.isdigit()):
            if seconds <= now.timestamp():
                start = datetime.fromtimestamp(seconds, UTC)
                days += [start] if not days or start - days[-1] >= DAY else []
    return days


def _oldest_alive(days: Sequence[datetime], lifetime: timedelta, silence: timedelta) -> datetime:
    """Return the time before which all has had its lifetime. A gap counts as `silence` at most."""
    for later, earlier in pairwise(reversed([_NEVER, *days[:-1]])):
        counted = min(later - earlier, silence)
        if counted >= lifetime:
            return later - lifetime
        lifetime -= counted
    return _NEVER
