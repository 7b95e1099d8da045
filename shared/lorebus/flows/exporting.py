"""Memories as JSON Lines that a repository can commit, so that CI can review without a bus.

A row is one that `import` reads, with the anchors beside it. It holds nothing that changes with
use, so the file changes only when a memory does.
"""

from collections.abc import Iterator
from datetime import datetime
from pathlib import Path

import msgspec

from lorebus.domain import events
from lorebus.domain.citation import Citation
from lorebus.domain.expiry import live_revisions, shown_revision
from lorebus.domain.state import Entry, EvidenceSet, MemoryState, Revision
from lorebus.errors import Refused
from lorebus.evidence.verifier import secret_in
from lorebus.flows.workspace import Workspace
from lorebus.view.questions import Everything

MAX_FILE_BYTES = 256 * 2**20


class Row(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True):
    id: events.Id
    subject: events.Subject = ""
    fact: events.Fact
    citations: tuple[str, ...] = ()
    reason: events.Reason = ""
    paths: events.Globs = ()
    tags: events.Tags = ()
    kind: events.Kind = "semantic"
    sync: bool = False
    pinned: bool = False
    confirmed: bool = False
    author: events.Label
    agent: events.Label
    created_at: datetime
    evidence: tuple[tuple[Citation, ...], ...] = ()


async def export(workspace: Workspace) -> bytes:
    """Stale ones too: a sync rule that is being broken is the one that a review needs."""
    now = workspace.now()
    memories = (each.memory for each in await workspace.view.ask(Everything(workspace.repo, now)))
    shown = ((each, shown_revision(each, now)) for each in memories if live_revisions(each, now))
    return msgspec.json.Encoder().encode_lines(_row(m, r) for m, r in shown if not secret_in(r))


def _row(memory: MemoryState, revision: Revision) -> Row:
    same = {name: getattr(revision, name) for name in _SAME_FIELDS}
    return Row(
        id=memory.id,
        citations=(*map(str, revision.places), *revision.notes),
        pinned=memory.pinned,
        evidence=tuple(each.citations for each in revision.current_evidence),
        **same,
    )


def read_export(path: Path) -> list[Entry]:
    """Whoever commits the file vouches for it, so its memories do not expire."""
    try:
        with path.open("rb") as file:
            data = file.read(MAX_FILE_BYTES)
        return [_entry(row) for row in _rows(path, data)]
    except OSError as error:
        raise Refused(
            f"Cannot read {path}: {error.strerror}.\nWrite it with `lorebus export`."
        ) from error


def _rows(path: Path, data: bytes) -> Iterator[Row]:
    text = data.decode("utf-16" if b"\0" in data[:4] else "utf-8-sig", errors="replace")
    for number, line in enumerate(text.split("\n"), 1):
        try:
            if line.strip():
                yield msgspec.json.decode(line, type=Row)
        except (msgspec.DecodeError, RecursionError) as error:
            raise Refused(
                f"Line {number} of {path} is no exported memory: {error}.\n"
                "Write the file again with `lorebus export`."
            ) from error


def _entry(row: Row) -> Entry:
    sets = (EvidenceSet(id=f"{row.id}.{n}", citations=c) for n, c in enumerate(row.evidence) if c)
    same = {name: getattr(row, name) for name in _SAME_FIELDS}
    revision = Revision(
        id=row.id, number=1, renewed_at=row.created_at, evidence=tuple(sets), **same
    )
    return Entry(MemoryState(id=row.id, revisions=(revision,), pinned=True))


_SAME_FIELDS = set(Row.__struct_fields__) & set(Revision.__struct_fields__) - {"id", "evidence"}
