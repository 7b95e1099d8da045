"""One session's view of the working memory of a repository."""

import secrets
from collections.abc import Callable, Sequence
from contextlib import suppress
from datetime import datetime, timedelta

import msgspec

from lorebus.domain.ids import ID_CHARS, derived_id
from lorebus.draft import Draft, notes_of, statement_of
from lorebus.errors import Refused
from lorebus.home import Home, write_private
from lorebus.meaning.tokens import index_terms, query_words
from lorebus.results import Memory, Stored

NOTE_LIFETIME = timedelta(hours=24)


class Note(msgspec.Struct):
    draft: Draft
    memory: Memory


class WorkingMemory:
    def __init__(
        self,
        home: Home,
        repo: str,
        *,
        agent: str,
        session: str | None,
        clock: Callable[[], datetime],
    ) -> None:
        self._home, self._agent, self._now = home, agent, clock
        self._folder = home.working / derived_id(repo) / derived_id(session or "")

    def note(self, draft: Draft) -> Stored:
        now = self._now()
        said, note_id = statement_of(draft, now), secrets.token_hex(ID_CHARS // 2)
        memory = Memory(
            id=note_id,
            revision=1,
            subject=said.subject,
            fact=said.fact,
            reason=said.reason,
            citations=(),
            notes=notes_of(draft),
            paths=said.paths,
            tags=said.tags,
            scope="session",
            kind=said.kind,
            sync=said.sync,
            pinned=False,
            author="you",
            agent=self._agent,
            created_at=now,
            expires_at=now + NOTE_LIFETIME,
            conflicts=(),
            status="active",
            verdict="uncited",
        )
        self._home.prepare()
        self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        write_private(self._folder / note_id, msgspec.json.encode(Note(draft, memory)))
        return Stored(outcome="created", id=note_id)

    def notes(self) -> list[Memory]:
        return [each.memory for each in self._notes()]

    def matching(self, query: str, paths: Sequence[str]) -> list[Memory]:
        wanted = {word.whole for word in query_words(" ".join((query, *paths)))}
        return [n for n in self.notes() if not wanted or wanted & set(index_terms(n.fact))]

    def find_note(self, note_id: str) -> Memory | None:
        return next((n for n in self.notes() if note_id[3:] and n.id.startswith(note_id)), None)

    def draft_of(self, note_id: str) -> Draft:
        found = self.find_note(note_id)
        for each in self._notes():
            if found and each.memory.id == found.id:
                return each.draft
        raise Refused("This session has no such note.\n`lorebus list --scope session` shows them.")

    def forget_notes(self, ids: Sequence[str]) -> None:
        for note in filter(None, map(self.find_note, ids)):
            (self._folder / note.id).unlink(missing_ok=True)

    def _notes(self) -> list[Note]:
        with suppress(FileNotFoundError):
            found = [msgspec.json.decode(p.read_bytes(), type=Note) for p in self._folder.iterdir()]
            live = (n for n in found if n.memory.created_at + NOTE_LIFETIME > self._now())
            return sorted(live, key=lambda each: each.memory.created_at)
        return []
