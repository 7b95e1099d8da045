"""What each agent session has been told, kept on disk so that it outlasts the node."""

import asyncio
import time
from collections import OrderedDict
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

import msgspec

from lorebus.base.lru import keep_recent
from lorebus.domain.ids import derived_id

MAX_OPEN_SESSIONS = 256
MAX_PATHS = 50
KEEP_SECONDS = 14 * 86_400


class EditScan(msgspec.Struct, frozen=True):
    """When a worktree was last scanned for edits, and which cited files were gone then."""

    at_ns: int
    gone: set[str]


class SessionRecord(msgspec.Struct):
    began: datetime
    # Where the client started its MCP server, and where the session is now. The tools follow it.
    first_root: str = ""
    last_root: str = ""
    # The last scan of each worktree, by its root.
    looks: dict[str, EditScan] = {}
    # By worktree, up to when its edits have been held to the conventions and list rules.
    reviewed_at: dict[str, datetime] = {}
    is_briefed: bool = False
    is_restored: bool = False
    # Memory ids with their revisions, and a key for each warning.
    told: set[str] = set()
    # By memory and worktree, a key for each break that the agent was shown for a look.
    reviews: dict[str, set[str]] = {}
    # By worktree, the memories that wait for their turn to be shown so, most relevant first.
    waiting: dict[str, list[str]] = {}
    paths: list[str] = []
    # The files that the memories which it was told cite.
    told_of: list[str] = []
    # The files for which a hook ran out of time.
    unanswered: list[str] = []
    # The bytes that hooks have added to its context, and those of them that were files' rules.
    spent_bytes: int = 0
    spent_on_rules: int = 0
    was_reminded: bool = False

    def is_away(self, root: Path) -> bool:
        """Whether the tools might take another worktree than this, unless a call names it."""
        return not {self.first_root, self.last_root} <= {"", str(root)}


class Session:
    def __init__(self, path: Path | None) -> None:
        """Open the session that a file keeps, or with none a session that is kept nowhere."""
        self.lock = asyncio.Lock()
        # What people ask is never written down.
        self.prompt = ""
        self.is_prompt_answered = True
        # By worktree, the memories that need a look and were found after their hook had given up.
        self.late: dict[Path, list[str]] = {}
        self._path, self._saved = path, b""
        self.record = SessionRecord(datetime.now(UTC))
        with suppress(OSError, msgspec.DecodeError):
            self._saved = path.read_bytes() if path else b""
            self.record = msgspec.json.decode(self._saved, type=SessionRecord)

    def touch(self, paths: list[str]) -> None:
        earlier = (each for each in self.record.paths if each not in paths)
        self.record.paths = [*earlier, *paths][-MAX_PATHS:]

    def forget(self) -> None:
        self.record.is_briefed = self.record.is_restored = False
        self.record.told, self.record.reviews = set(), {}
        self.record.spent_bytes = self.record.spent_on_rules = 0

    def save(self) -> None:
        """Write the record if it changed, without a sync: losing it only repeats something."""
        if self._path and (data := msgspec.json.encode(self.record)) != self._saved:
            with suppress(OSError):
                self._path.parent.mkdir(exist_ok=True)
                self._path.write_bytes(data)
                self._saved = data


class Sessions:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._open: OrderedDict[str, Session] = OrderedDict()

    def get(self, *identity: str) -> Session:
        key = derived_id(*identity)
        session = self._open.get(key) or Session(self._folder / f"{key}.json")
        return keep_recent(self._open, key, session, most=MAX_OPEN_SESSIONS)

    def close(self, *identity: str) -> None:
        """Let go of a session that has ended. If it is resumed, its file has the record."""
        self._open.pop(derived_id(*identity), None)

    def sweep(self) -> None:
        """Delete the files of sessions that were last at work long ago."""
        for path in self._folder.glob("*"):
            with suppress(OSError):
                if time.time() - path.stat().st_mtime > KEEP_SECONDS:
                    path.unlink()
