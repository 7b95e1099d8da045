"""One session's view of the working memory of a repository."""

from collections.abc import Callable, Iterable, Sequence
from datetime import datetime
from pathlib import Path
from typing import Any

import msgspec
from msgspec.structs import replace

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
from lorebus.working.storage import (
    ANYONE,
    NAMED_SAVE,
    NOTE,
    OUTPUT,
    OWN_SAVE,
    PICK,
    TRANSCRIPT,
    WorkingFiles,
)
from lorebus.working.tasks import (
    MAX_NAMED_TASKS,
    MAX_SAVES_PER_TASK,
    Save,
    TaskState,
    UnknownTask,
    checked_findings,
    checked_name,
    checked_part,
    folded,
    owner_of_task,
    states_in,
    task_names_in,
)

_SESSIONS_OWN = (NOTE, OWN_SAVE, PICK, OUTPUT)


class Context(msgspec.Struct, frozen=True, kw_only=True):
    """What a session gets back after compaction. Each list starts with the newest."""

    tasks: list[TaskState]
    notes: list[Memory] = []
    outputs: list[Offloaded] = []
    transcript: str | None = None


class WorkingMemory:
    """A session's notes and tasks, all named tasks, and whatever it has a pointer to.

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
        self._files, self._agent = WorkingFiles(home, repo, clock), agent
        self._owner = storage.owner_of(session)
        self._seen = self._owner if session else ANYONE

    def note(self, draft: Draft) -> Stored:
        return write_note(self._files, self._owner, self._agent, draft)

    def notes(self) -> list[Memory]:
        return [each.memory for each in read_notes(self._files, self._seen)]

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
        storage.delete(p for p in self._files.paths(self._seen, NOTE) if p.name.startswith(starts))

    def save_task(
        self,
        name: str | None = None,
        *,
        plan: str | Sequence[str] | None = None,
        findings: str | Sequence[str] = (),
        next_steps: str | Sequence[str] | None = None,
    ) -> TaskState:
        """Save a task. A plan or next steps replace the last ones, and findings are added."""
        save = replace(
            self._blank_save(name),
            plan=checked_part("plan", plan),
            findings=checked_findings(findings),
            next_steps=checked_part("list of next steps", next_steps),
        )
        if save.plan is None and save.next_steps is None and not save.findings:
            raise Refused("There is nothing to save.\nGive a plan, findings or next steps.")
        earlier = self._saves(name)
        self._require_room(name, len(earlier))
        self._files.put(*self._place(name), save.id, save)
        if save.name:
            self._pick(save)
        # Its id is the caller's receipt, even if another writer's clock is ahead.
        return replace(folded([*earlier, save]) or self._task(name), id=save.id)

    def load_task(self, name: str | None = None) -> TaskState | None:
        """Return a named task, or the session's own."""
        return folded(self._saves(name))

    def pick_up(self, name: str) -> str:
        """Make a named task part of this session's context. Return an id for `claim`."""
        self._task(name)
        return self._pick(self._blank_save(name))

    def finish_task(self, name: str | None = None) -> str:
        """End a task, which is then neither listed nor restored. Return an id for `claim`."""
        mark = replace(self._blank_save(name), finishes=True)
        if name is None:  # It is only marked, since `claim` may yet give the mark to another.
            self._files.put(self._owner, OWN_SAVE, mark.id, mark)
        else:
            self.drop_task(name)
        return mark.id

    def drop_task(self, name: str | None = None) -> None:
        """Delete a task from the disk."""
        if not (paths := self._files.paths(*self._place(name))):
            raise UnknownTask(name)
        storage.delete(paths)

    def tasks(self) -> list[TaskState]:
        """List the named tasks and the session's own, the newest first."""
        paths = self._files.paths(ANYONE, NAMED_SAVE) + self._files.paths(self._seen, OWN_SAVE)
        since = self._files.tasks_expire_before()
        return [each for each in states_in(paths) if each.saved_at > since]

    def task_names(self) -> list[str]:
        return task_names_in(self._files, expired=False)

    def expired_task_names(self) -> list[str]:
        """List the expired tasks. They can be loaded for a while, and a save brings one back."""
        return task_names_in(self._files, expired=True)

    def offload(self, source: Source, *, label: str = "") -> Offloaded:
        """Put a text away, or all that a binary file or pipe still has."""
        return outputs.write_output(self._files, self._owner, self._agent, source, label)

    def outputs(self) -> list[Offloaded]:
        return self._outputs_of(self._seen)

    def drop_output(self, pointer: str) -> None:
        if (path := self._files.find(ANYONE, OUTPUT, pointer)) is None:
            raise UnknownPointer
        storage.delete([path])

    def keep_transcript(self, path: Path) -> str:
        """Return a pointer to the client's own transcript."""
        pointer = f"chat-{derived_id(self._owner, str(path))[: 2 * outputs.POINTER_BYTES]}"
        self._files.put(self._owner, TRANSCRIPT, pointer, TranscriptPath(str(path.absolute())))
        return pointer

    def read(self, pointer: str, **window: Any) -> Excerpt:
        """Read an output, transcript, note or save, by `start`, `end`, `offset` and `search`."""
        if pointer.strip().lower() == "transcript":
            pointer = self._transcript() or ""
        return excerpt_of(text_at(self._files, pointer), Window(**window))

    def read_task(self, name: str | None = None, **window: Any) -> Excerpt:
        return excerpt_of(text_of_task(self._task(name)), Window(**window))

    def context(self) -> Context:
        return Context(
            tasks=self._current_tasks(),
            notes=self._own_notes()[::-1],
            outputs=self._outputs_of(self._owner),
            transcript=self._transcript(),
        )

    def claim(self, ids: Iterable[str]) -> None:
        """Take over what was written for this session by someone who did not know its id."""
        for item_id in ids:
            for path in filter(None, (self._files.find(ANYONE, k, item_id) for k in _SESSIONS_OWN)):
                self._files.hand_over(path, self._owner)

    def _own_notes(self) -> list[Memory]:
        return [each.memory for each in read_notes(self._files, self._owner)]

    def _note(self, note_id: str) -> Iterable[Note]:
        return storage.decoded(filter(None, [self._files.find(self._seen, NOTE, note_id)]), Note)

    def _outputs_of(self, owner: str) -> list[Offloaded]:
        return list(outputs.headers_of(reversed(self._files.paths(owner, OUTPUT))))

    def _transcript(self) -> str | None:
        return next((p.stem for p in reversed(self._files.paths(self._owner, TRANSCRIPT))), None)

    def _task(self, name: str | None) -> TaskState:
        if (state := self.load_task(name)) is None:
            raise UnknownTask(name)
        return state

    def _current_tasks(self) -> list[TaskState]:
        """List the session's own task and those that it saved or picked up, the latest first."""
        picked = storage.decoded(self._files.paths(self._owner, PICK), Save)
        picks = {owner_of_task(p.name): p for p in picked if p.name}
        dated = [(own.saved_at, own)] if (own := self.load_task()) else []
        dated += [(p.at, state) for p in picks.values() if (state := self.load_task(p.name))]
        return [state for _, state in sorted(dated, key=lambda each: each[0], reverse=True)]

    def _pick(self, save: Save) -> str:
        pick = Save(id=save.id, at=save.at, agent=save.agent, name=save.name)
        self._files.put(self._owner, PICK, pick.id, pick)
        return pick.id

    def _blank_save(self, name: str | None) -> Save:
        name = None if name is None else checked_name(name)
        return Save(id=storage.new_id(), at=self._files.now(), agent=self._agent, name=name)

    def _place(self, name: str | None) -> tuple[str, str]:
        if name is None:
            return self._owner, OWN_SAVE
        return owner_of_task(checked_name(name)), NAMED_SAVE

    def _saves(self, name: str | None) -> list[Save]:
        return list(storage.decoded(self._files.paths(*self._place(name)), Save))

    def _require_room(self, name: str | None, saves: int) -> None:
        if saves >= MAX_SAVES_PER_TASK:
            raise Refused(
                f"This task was saved {saves:,} times, which is the limit.\n"
                "Save what still matters under a new name."
            )
        if name is not None and not saves and len(self.task_names()) >= MAX_NAMED_TASKS:
            raise Refused(
                f"This repository has {MAX_NAMED_TASKS} named tasks, which is the limit.\n"
                "`lorebus task` lists the tasks. Drop those that are done."
            )
