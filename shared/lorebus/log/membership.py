"""Which logs a repository has in this home: its place on a team's bus, and its former names."""

import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from functools import cached_property
from pathlib import Path
from typing import Self

import msgspec
from msgspec.structs import replace

from lorebus.base.files import write_private
from lorebus.base.home import Home
from lorebus.errors import DiskTrouble, Unavailable
from lorebus.log.address import BusAddress
from lorebus.log.codec import Outgoing
from lorebus.log.outbox import Outbox, Queued
from lorebus.log.subjects import principal_for, repo_key

_MEMBERSHIP = "membership.json"


class Membership(msgspec.Struct, frozen=True, kw_only=True):
    repo: str
    address: BusAddress
    joined_at: datetime
    server_version: str = ""
    # An operator's login may publish under any author, and delete messages.
    administers: bool = False


class MemberFolder:
    """A repository's private folder in the home: its membership, credentials and outbox."""

    def __init__(self, home: Home, repo: str) -> None:
        self.repo, self._home = repo, home

    @cached_property
    def folder(self) -> Path:
        return self._home.team / repo_key(self.repo)

    @cached_property
    def outbox(self) -> Outbox:
        return Outbox(self.folder)

    @property
    def view(self) -> Path:
        return self._home.views / f"{repo_key(self.repo)}-team.duckdb"

    @classmethod
    def all_in(cls, home: Home) -> Iterator[Self]:
        for path in sorted(home.team.glob(f"*/{_MEMBERSHIP}")):
            with suppress(Unavailable):  # Whoever asks about that repository is told.
                if (membership := _read(path)) and repo_key(membership.repo) == path.parent.name:
                    yield cls(home, membership.repo)

    def membership(self) -> Membership | None:
        """Return the membership, if any. Every question asks, so having no team must be cheap."""
        return _read(self.folder / _MEMBERSHIP) if os.access(self._home.team, os.F_OK) else None

    def take(self, membership: Membership, files: dict[str, bytes], *, may_write: bool) -> None:
        self._home.prepare()
        try:
            self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        except OSError as error:
            raise DiskTrouble(self.folder, error) from error
        for name, data in files.items():
            write_private(self.folder / name, data)
        self.note_may_write(may_write)
        self.note_denial(None)
        write_private(self.folder / _MEMBERSHIP, msgspec.json.encode(membership))

    def give_up(self) -> list[Queued]:
        """Return the writes that never reached the bus."""
        with suppress(Unavailable):
            if membership := self.membership():
                write_private(self._left_as, membership.address.principal.encode())
        (self.folder / _MEMBERSHIP).unlink(missing_ok=True)
        return self.outbox.close()

    def own_names(self) -> frozenset[str]:
        """Return the authors that stand for this home's user. With none, all do.

        A log that was kept on leaving a team has the teammates' memories too.
        """
        if membership := self.membership():
            return frozenset([membership.address.principal])
        with suppress(FileNotFoundError):
            former = self._left_as.read_text(encoding="utf-8", errors="replace")
            own = BusAddress.saved_in(self._home)
            return frozenset(filter(None, [former, own.principal if own else "", *self._authors()]))
        return frozenset()

    @property
    def author(self) -> str:
        """The name under which the home's own log is written. If empty, it is the bus's user."""
        return self._authors()[-1]

    def with_author(self, events: Sequence[Outgoing]) -> Sequence[Outgoing]:
        """Give the author to those events for the home's own log that have none."""
        author = self.author
        return [replace(each, author=each.author or author) for each in events]

    def note_author(self, name: str) -> None:
        """Write under this name from now on. The earlier names still stand for this home's user."""
        if (known := self._authors())[-1] != name:
            with suppress(Unavailable):  # The write itself says what is wrong with the home.
                self._home.prepare()
                names = [*(each for each in known if each and each != name), name]
                write_private(self._authors_file, "\n".join(names).encode())

    def _authors(self) -> list[str]:
        with suppress(OSError):
            names = self._authors_file.read_text(encoding="ascii", errors="replace")
            return list(map(principal_for, names.split("\n")))
        return [""]

    @property
    def _authors_file(self) -> Path:
        return self._home.bus / f"{repo_key(self.repo)}.authors"

    @property
    def _left_as(self) -> Path:
        return self._home.bus / f"{repo_key(self.repo)}.left-as"

    def told(self, listener: str) -> list[str]:
        """Return the ids of the events that a listener has been told of."""
        return (self._noted(f"told-{listener}") or "").split()

    def note_told(self, listener: str, event_ids: Iterable[str]) -> None:
        path = self.folder / f"told-{listener}"
        with suppress(OSError), path.open("a", encoding="utf-8") as file:  # Or it is told again.
            file.write("".join(f"{each}\n" for each in event_ids))

    @property
    def may_write(self) -> bool:
        """Whether the bus last allowed writing. It only spares a reader the attempts."""
        return not (self.folder / "read-only").exists()

    def note_may_write(self, may_write: bool) -> None:
        self._note("read-only", None if may_write else "")

    @property
    def denial(self) -> str | None:
        """Why the bus last refused to be read. Going offline does not lift it."""
        return self._noted("denied")

    def note_denial(self, why: str | None) -> None:
        self._note("denied", why)

    @property
    def synced_at(self) -> datetime | None:
        """When the view was last known to be level with the bus."""
        with suppress(OSError):
            return datetime.fromtimestamp((self.folder / "synced").stat().st_mtime, UTC)
        return None

    def note_synced(self) -> None:
        with suppress(OSError):
            (self.folder / "synced").touch(0o600)

    def _noted(self, name: str) -> str | None:
        with suppress(OSError):
            return (self.folder / name).read_text(encoding="utf-8", errors="replace")
        return None

    def _note(self, name: str, text: str | None) -> None:
        with suppress(OSError):  # These are only what the bus will say again.
            if text is None:
                (self.folder / name).unlink(missing_ok=True)
            else:
                (self.folder / name).write_text(text, encoding="utf-8")


def _read(path: Path) -> Membership | None:
    try:
        saved = msgspec.json.decode(path.read_bytes(), type=Membership)
    except (FileNotFoundError, NotADirectoryError):
        return None
    except (OSError, msgspec.DecodeError) as error:
        raise Unavailable(f"Cannot read {path}.\nRun `lorebus team join` again.") from error
    return replace(saved, address=saved.address.with_files_in(path.parent))


def former_names(home: Home, repo: str) -> list[str]:
    """Return the names that a repository's memories were copied from, whose logs have them too."""
    with suppress(FileNotFoundError):
        return _former_names_file(home, repo).read_text(encoding="utf-8").split("\n")
    return []


def note_former_name(home: Home, repo: str, old_name: str) -> None:
    names = dict.fromkeys([*former_names(home, repo), old_name])
    write_private(_former_names_file(home, repo), "\n".join(names).encode())


def _former_names_file(home: Home, repo: str) -> Path:
    return home.bus / f"{repo_key(repo)}.former"
