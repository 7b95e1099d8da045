"""Session notes. Each keeps its draft, so that it can be promoted to a lasting memory."""

from collections.abc import Sequence
from datetime import datetime
from pathlib import PurePosixPath

import msgspec
from msgspec.structs import replace

from lorebus import limits
from lorebus.draft import Draft, notes_of, statement_of
from lorebus.errors import Refused
from lorebus.language.secrets import MASK
from lorebus.language.words import index_terms, query_words
from lorebus.results import Memory, Stored
from lorebus.working.clean_text import checked
from lorebus.working.storage import LIFETIMES, NOTE, WorkingFiles, decoded, new_id

MAX_NOTES_PER_SESSION = 500


class Note(msgspec.Struct):
    draft: Draft
    memory: Memory


def write_note(files: WorkingFiles, owner: str, agent: str, given: Draft) -> Stored:
    draft, known = _masked(given), read_notes(files, owner)
    memory = _memory_of(draft, agent, files.now())
    same = next((n.memory for n in known if _gist(n.memory) == _gist(memory)), None)
    if same is None and len(known) >= MAX_NOTES_PER_SESSION:
        raise Refused(
            f"This session holds {len(known)} notes, which is the limit.\nForget or promote some."
        )
    memory = replace(memory, id=same.id) if same else memory
    files.put(owner, NOTE, memory.id, Note(draft, memory))
    is_masked = _words(memory).count(MASK) > _words(given).count(MASK)
    warning = "It held a secret, which was masked." if is_masked else None
    return Stored(outcome="reinforced" if same else "created", id=memory.id, warning=warning)


def read_notes(files: WorkingFiles, owner: str) -> list[Note]:
    return sorted(decoded(files.paths(owner, NOTE), Note), key=lambda n: n.memory.created_at)


def best_matches(notes: Sequence[Memory], query: str, paths: Sequence[str]) -> list[Memory]:
    """Rank notes by the words and files that they share with the request, then the newest."""
    if not notes or not (query or paths):
        return list(reversed(notes))
    words, names = query_words(query), {PurePosixPath(path).name for path in paths} - {""}

    def shared(note: Memory) -> int:
        day = note.happened_at.date().isoformat() if note.happened_at else ""
        text = " ".join((_words(note), day, *note.tags, *note.notes, *note.paths))
        terms = set(index_terms(text))
        held = sum(w.whole in terms or bool(w.parts and terms >= set(w.parts)) for w in words)
        return held + sum(name in text for name in names)

    scored = [(shared(note), note) for note in reversed(notes)]
    return [note for score, note in sorted(scored, key=lambda each: -each[0]) if score]


def _words(said: Draft | Memory) -> str:
    return f"{said.subject} {said.fact} {said.reason}"


def _gist(note: Memory) -> object:
    return note.fact, note.notes, note.paths, note.kind, note.happened_at


def _masked(draft: Draft) -> Draft:
    return replace(
        draft,
        fact=checked("fact", draft.fact, limits.MAX_FACT_CHARS),
        subject=checked("subject", draft.subject, limits.MAX_SUBJECT_CHARS),
        reason=checked("reason", draft.reason, limits.MAX_REASON_CHARS),
    )


def _memory_of(draft: Draft, agent: str, now: datetime) -> Memory:
    said = statement_of(draft, now)
    return Memory(
        id=new_id(),
        revision=1,
        subject=said.subject,
        fact=said.fact,
        reason=said.reason,
        citations=(),
        notes=notes_of(replace(draft, scope="session")),
        paths=said.paths,
        tags=said.tags,
        scope="session",
        kind=said.kind,
        sync=said.sync,
        pinned=False,
        author="you",
        agent=agent,
        created_at=now,
        expires_at=now + LIFETIMES[NOTE],
        conflicts=(),
        status="active",
        happened_at=said.happened_at,
        verdict="uncited",
    )
