"""Export memories as JSON Lines, or as Markdown pages with YAML frontmatter.

The first is for programs and for another home. The second is for people to read and edit. Neither
holds anything that changes with use, so a file changes only when a memory does.
"""

import asyncio
import json
import math
from contextlib import suppress
from pathlib import Path

import msgspec
import yaml

from lorebus.checkout.verifier import secret_in
from lorebus.domain.expiry import live_revisions, shown_revision
from lorebus.domain.ids import Scope
from lorebus.errors import Refused, Unavailable
from lorebus.features.imports.frontmatter import first_block
from lorebus.features.imports.source_text import bytes_of, text_of
from lorebus.memory.export_format import Exported, exported_from, is_export
from lorebus.memory.known import KnownMemories
from lorebus.memory.shared_folder.memory_file import YES_AND_NO, OneLineDumper
from lorebus.memory.workspace import Inspection, Workspace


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


def page_of(row: Exported) -> str:
    fields = json.loads(msgspec.json.encode(msgspec.structs.replace(row, citations=row.places)))
    del fields["fact"]
    if "evidence" in fields:  # It is for no reader, so it takes one line.
        fields["evidence"] = json.dumps(fields["evidence"], separators=(",", ":"))
    head = yaml.dump(
        fields, Dumper=OneLineDumper, sort_keys=False, allow_unicode=True, width=math.inf
    )
    return f"---\n{head}---\n\n{row.fact}\n"


def exported_in(text: str) -> Exported | str | None:
    """Read a page. Return why if it is damaged, and None if it is some other Markdown."""
    block = first_block(text)
    if block is None or not is_export(fields := block[0]):
        return None
    try:
        fields["evidence"] = json.loads(fields.get("evidence") or "[]")
    except (ValueError, TypeError, RecursionError):
        return "Its `evidence` is damaged. Delete that line, and the citations are read afresh."
    for name in ("sync", "pinned"):
        fields[name] = YES_AND_NO.get(str(fields.get(name)).lower(), fields.get(name))
    return exported_from(fields | {"fact": text[block[1] :].strip()})


async def _live(workspace: Workspace, scope: Scope) -> tuple[list[Exported], KnownMemories]:
    """List the live memories, stale ones too: a review needs the sync rule that is being broken."""
    if scope not in ("repo", "user"):
        raise Refused("Only `repo` and `user` memories are exported.\nPromote a note first.")
    known = await KnownMemories.of(workspace.personal() if scope == "user" else workspace)
    now = workspace.now()
    shown = ((m, shown_revision(m, now)) for m in known.memories if live_revisions(m, now))
    safe = [(m, revision) for m, revision in shown if not secret_in(revision)]
    if any(m.file for m, _ in safe):  # Without anchors, an import would vouch for any lines.
        anchored = Inspection(workspace).vouching.anchored
        safe = await asyncio.to_thread(lambda: [(m, anchored(revision)[0]) for m, revision in safe])
    return [Exported.of(*each) for each in safe], known


def _write_pages(folder: Path, rows: list[Exported], known: KnownMemories) -> None:
    """Write the pages and delete an earlier export's, so that the folder holds what is live."""
    folder.mkdir(parents=True, exist_ok=True)
    pages = {folder / f"{row.id.replace(':', '%3A')}.md": row for row in rows}
    earlier = [path for path in sorted(folder.glob("*.md")) if _is_ours(path, pages, known)]
    for path, row in pages.items():
        path.write_text(page_of(row), encoding="utf-8", newline="")
    for path in set(earlier) - set(pages):
        path.unlink()


def _is_ours(path: Path, pages: dict[Path, Exported], known: KnownMemories) -> bool:
    """Return whether a page may be replaced. Refuse if that would lose what someone wrote."""
    with suppress(Refused):
        row = None if path.is_symlink() else exported_in(text_of(bytes_of(path)))
        if isinstance(row, Exported) and (memory := known.memory(row.id)):
            is_imported = any(map(row.is_said_by, memory.revisions))
            if is_imported or not row.is_edited:
                return True
    if path in pages:
        raise Refused(
            f"{path} has changes that this would overwrite. Nothing was written.\n"
            "Take them in with `lorebus import`, or delete the file."
        )
    return False
