"""One session's view of the working memory of a repository."""

from collections.abc import Callable, Iterable, Sequence
from datetime import datetime
from pathlib import Path
from typing import Any

import msgspec

from lorebus.base.home import Home
from lorebus.domain.ids import derived_id
from lorebus.draft import Draft, one_or_several
from lorebus.errors import Refused
from lorebus.results import Memory, Stored
from lorebus.working import outputs, storage
from lorebus.working.excerpts import Excerpt, Window, excerpt_of
from lorebus.working.notes import Note, best_matches, read_notes, write_note
from lorebus.working.outputs import Offloaded, Source
from lorebus.working.pointers import TranscriptPath, UnknownPointer, text_at, text_of_task
from lorebus.working.storage import ANYONE, NOTE, OUTPUT, OWN_SAVE, PICK, TRANSCRIPT, WorkingFiles
from lorebus.working.tasks import Taskbook, TaskState

_SESSIONS_OWN = (NOTE, OWN_SAVE, PICK, OUTPUT)


class Context(msgspec.Struct, frozen=True, kw_only=True):
    """What a session gets back after compaction. Each list starts with the newest."""

    tasks: list[TaskState]
    notes: list[Memory] = []
    outputs: list[Offloaded] = []
    transcript: str | None = None


class WorkingMemory:
    """A session sees its own notes and state, all named tasks, and whatever it has a pointer to.

    Without a session it is a person's, who has notes of their own and may list everyone's.
    """

    def __init__(
        self,
        home: Home,
        repo: str,
        *,
        agent: str,
        session: str | None,
        clock: Callable[[], datetime],
    ) -> None:
        self._shelf, self._agent = WorkingFiles(home, repo, clock), agent
        self._owner = storage.owner_of(session)
        self._seen = self._owner if session else ANYONE
        self._tasks = Taskbook(self._shelf, self._owner, agent)

    def note(self, draft: Draft) -> Stored:
        return write_note(self._shelf, self._owner, self._agent, draft)

    def notes(self) -> list[Memory]:
        return [each.memory for each in read_notes(self._shelf, self._seen)]

    def matching(self, query: str, paths: Sequence[str]) -> list[Memory]:
        return best_matches(self._own_notes(), query, one_or_several(paths))

    def find_note(self, note_id: str) -> Memory | None:
        return next((each.memory for each in self._note(note_id)), None)

    def draft_of(self, note_id: str) -> Draft:
        for each in self._note(note_id):
            return each.draft
        raise Refused("This session has no such note.\n`lorebus list --scope session` shows them.")

    def forget_notes(self, ids: Sequence[str]) -> None:
        starts = tuple(filter(None, (each.strip().lower() for each in one_or_several(ids))))
        storage.delete(p for p in self._shelf.paths(self._seen, NOTE) if p.name.startswith(starts))

    def save_task(
        self,
        name: str | None = None,
        *,
        plan: str | Sequence[str] | None = None,
        findings: str | Sequence[str] = (),
        next_steps: str | Sequence[str] | None = None,
    ) -> TaskState:
        """A plan or next steps replace the last ones, and findings are added."""
        return self._tasks.save(name, plan, findings, next_steps)

    def load_task(self, name: str | None = None) -> TaskState | None:
        """A named task, or the session's own."""
        return self._tasks.load(name)

    def pick_up(self, name: str) -> str:
        """Make a named task part of this session's context. Return an id for `claim`."""
        return self._tasks.pick_up(name)

    def finish_task(self, name: str | None = None) -> str:
        """It is neither listed nor restored any more. Return an id for `claim`."""
        return self._tasks.finish(name)

    def drop_task(self, name: str | None = None) -> None:
        """Delete it from the disk."""
        self._tasks.drop(name)

    def tasks(self) -> list[TaskState]:
        """The named tasks and the session's own, the newest first."""
        return self._tasks.named_and_of(self._seen)

    def task_names(self) -> list[str]:
        return self._tasks.names()

    def expired_task_names(self) -> list[str]:
        """These can still be loaded for a while, and a save brings one back."""
        return self._tasks.names(expired=True)

    def offload(self, source: Source, *, label: str = "") -> Offloaded:
        """Put a text away, or all that a binary file or pipe still has."""
        return outputs.write_output(self._shelf, self._owner, self._agent, source, label)

    def outputs(self) -> list[Offloaded]:
        return self._outputs_of(self._seen)

    def drop_output(self, pointer: str) -> None:
        if (path := self._shelf.find(ANYONE, OUTPUT, pointer)) is None:
            raise UnknownPointer
        storage.delete([path])

    def keep_transcript(self, path: Path) -> str:
        """Return a pointer to the client's own transcript."""
        pointer = f"chat-{derived_id(self._owner, str(path))[: 2 * outputs.POINTER_BYTES]}"
        self._shelf.put(self._owner, TRANSCRIPT, pointer, TranscriptPath(str(path.absolute())))
        return pointer

    def read(self, pointer: str, **window: Any) -> Excerpt:
        """An output, a transcript, a note or a save, by `start`, `end`, `offset` and `search`."""
        if pointer.strip().lower() == "transcript":
            pointer = self._transcript() or ""
        return excerpt_of(text_at(self._shelf, pointer), Window(**window))

    def read_task(self, name: str | None = None, **window: Any) -> Excerpt:
        return excerpt_of(text_of_task(self._tasks.require(name)), Window(**window))

    def context(self) -> Context:
        return Context(
            tasks=self._tasks.in_hand(),
            notes=self._own_notes()[::-1],
            outputs=self._outputs_of(self._owner),
            transcript=self._transcript(),
        )

    def claim(self, ids: Iterable[str]) -> None:
        """Take over what was written for this session by someone who did not know its id."""
        for item_id in ids:
            for path in filter(None, (self._shelf.find(ANYONE, k, item_id) for k in _SESSIONS_OWN)):
                self._shelf.hand_over(path, self._owner)

    def _own_notes(self) -> list[Memory]:
        return [each.memory for each in read_notes(self._shelf, self._owner)]

    def _note(self, note_id: str) -> Iterable[Note]:
        return storage.decoded(filter(None, [self._shelf.find(self._seen, NOTE, note_id)]), Note)

    def _outputs_of(self, owner: str) -> list[Offloaded]:
        return list(outputs.headers_of(reversed(self._shelf.paths(owner, OUTPUT))))

    def _transcript(self) -> str | None:
        return next((p.stem for p in reversed(self._shelf.paths(self._owner, TRANSCRIPT))), None)
