"""Memories as JSON Lines that a repository can commit, so that CI can review without a bus, and
as Markdown files for people to read and edit.

Neither holds anything that changes with use, so a file changes only when a memory does.
"""

import asyncio
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import msgspec

from lorebus.decoding import as_text
from lorebus.domain.expiry import live_revisions, shown_revision
from lorebus.domain.scope import Scope
from lorebus.domain.state import Entry, MemoryState
from lorebus.errors import Refused, Unavailable
from lorebus.evidence.verifier import secret_in
from lorebus.flows.known import Known
from lorebus.flows.workspace import Workspace
from lorebus.sources.exported import Exported
from lorebus.sources.text import MAX_FILE_BYTES, bytes_of, text_of


async def export(workspace: Workspace, scope: Scope = "repo") -> bytes:
    rows, _ = await _live(workspace, scope)
    return msgspec.json.Encoder().encode_lines(rows)


async def export_markdown(workspace: Workspace, folder: Path, scope: Scope = "repo") -> int:
    rows, known = await _live(workspace, scope)
    try:
        await asyncio.to_thread(_write_pages, folder, rows, known)
    except OSError as error:
        raise Unavailable(
            f"Cannot write to {folder}: {error.strerror}.\nChoose another place."
        ) from error
    return len(rows)


async def _live(workspace: Workspace, scope: Scope) -> tuple[list[Exported], Known]:
    """Stale ones too: a sync rule that is being broken is the one that a review needs."""
    if scope not in ("repo", "user"):
        raise Refused("Only `repo` and `user` memories are exported.\nPromote a note first.")
    known = await Known.of(workspace.personal() if scope == "user" else workspace)
    now = workspace.now()
    shown = ((m, shown_revision(m, now)) for m in known.memories if live_revisions(m, now))
    return [Exported.of(m, revision) for m, revision in shown if not secret_in(revision)], known


def _write_pages(folder: Path, rows: list[Exported], known: Known) -> None:
    """The pages of an earlier export go, so that the folder holds what is live."""
    from lorebus.sources.pages import page_of

    folder.mkdir(parents=True, exist_ok=True)
    pages = {folder / f"{row.id.replace(':', '%3A')}.md": row for row in rows}
    earlier = [path for path in sorted(folder.glob("*.md")) if _is_ours(path, pages, known)]
    for path, row in pages.items():
        path.write_text(page_of(row), encoding="utf-8", newline="")
    for path in set(earlier) - set(pages):
        path.unlink()


def _is_ours(path: Path, pages: dict[Path, Exported], known: Known) -> bool:
    """Refuses if writing the export would lose what someone wrote."""
    from lorebus.sources.pages import exported_in

    row = None
    with suppress(Refused):
        row = exported_in(text_of(bytes_of(path))) if not path.is_symlink() else None
    memory = known.memory(row.id) if isinstance(row, Exported) else None
    if isinstance(row, Exported) and memory and _is_taken_in(row, memory):
        return True
    if path in pages:
        raise Refused(
            f"{path} has changes that this would overwrite. Nothing was written.\n"
            "Take them in with `lorebus import`, or delete the file."
        )
    return False


def _is_taken_in(row: Exported, memory: MemoryState) -> bool:
    return not row.is_edited or any(map(row.is_said_by, memory.revisions))


def read_export(path: Path) -> list[Entry]:
    """Whoever commits the file vouches for it, so its memories do not expire."""
    try:
        with path.open("rb") as file:
            data = file.read(MAX_FILE_BYTES)
        return [Entry(row.memory()) for row in _rows(path, data)]
    except OSError as error:
        raise Refused(
            f"Cannot read {path}: {error.strerror}.\nWrite it with `lorebus export`."
        ) from error


def _rows(path: Path, data: bytes) -> Iterator[Exported]:
    for number, line in enumerate(as_text(data).split("\n"), 1):
        try:
            if line.strip():
                yield msgspec.json.decode(line, type=Exported)
        except (msgspec.DecodeError, RecursionError) as error:
            raise Refused(
                f"Line {number} of {path} is no exported memory: {error}.\n"
                "Write the file again with `lorebus export`."
            ) from error
