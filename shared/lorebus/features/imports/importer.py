"""Import the files that people already have. No source is changed, and a repeat adds nothing."""

import asyncio
import os
from collections.abc import AsyncGenerator, Iterator, Sequence
from contextlib import aclosing
from functools import cached_property
from pathlib import Path

from msgspec.structs import replace

from lorebus.checkout.citations import Parsed
from lorebus.checkout.repository import note_name
from lorebus.checkout.worktrees import NotARepository
from lorebus.domain.ids import Scope, text_key
from lorebus.draft import Draft, notes_of, one_or_several, statement_of
from lorebus.errors import Refused
from lorebus.features.imports.export_import import ExportImport
from lorebus.features.imports.instructions.rule_changes import documents_of
from lorebus.features.imports.instructions.rule_diff import endings_of, has_heading_of
from lorebus.features.imports.instructions.rule_import import RuleImport
from lorebus.features.imports.items import Imported, Item, Skip
from lorebus.features.imports.sources import SourceReader
from lorebus.language.refusals import SecretRefused
from lorebus.memory import scopes
from lorebus.memory.export_format import Exported
from lorebus.memory.known import KnownMemories
from lorebus.memory.shared_folder.reader import has_folder
from lorebus.memory.workspace import Inspection, Workspace

_KINDS = ("place", "note", "lost")

Paths = Sequence[str | os.PathLike[str]]


class NeedsConsent(Refused):
    def __init__(self, count: int) -> None:
        self.question = f"Share {count:,} of your own store's memories with the whole team?"
        super().__init__(
            "That store is your own, and this repository's memory is shared with a team. "
            "Nothing was stored.\nLook with `dry_run`, then agree with `share_personal`."
        )


async def import_files(
    workspace: Workspace, paths: Paths, *, dedupe: bool, dry_run: bool, share_personal: bool
) -> AsyncGenerator[Imported]:
    paths = [paths] if isinstance(paths, str | os.PathLike) else paths
    found = await _read_sources(workspace, paths)
    shared = sum(each.is_personal and _scope_of(each) == "repo" for each in found.items)
    reaches_others = shared and (workspace.is_shared or has_folder(workspace.checkout.root))
    if reaches_others and not (share_personal or dry_run):
        raise NeedsConsent(shared)
    results: list[Imported] = []
    if found.instruction_files or not paths:
        rules = RuleImport(workspace, Inspection(workspace))
        files = found.instruction_files
        results = await rules.run(files, is_whole=not paths, dedupe=dedupe, dry_run=dry_run)
        _note_name(workspace, any(each.id for each in results) and not dry_run)
    for each in results:
        yield _shown(each, dry_run)
    done = len(results)
    async for each in _store(workspace, found.items, dedupe=dedupe, dry_run=dry_run):
        workspace.caller.progress("Importing", done, len(results) + len(found.items))
        done += 1
        yield _shown(each, dry_run)


async def _read_sources(workspace: Workspace, paths: Paths) -> SourceReader:
    reader = SourceReader(Path.cwd(), None)
    try:
        checkout, documents = workspace.checkout, documents_of(workspace, Inspection(workspace))
    except NotARepository:
        if not paths:
            raise
    else:
        if not workspace.repository.is_personal:
            reader = SourceReader(checkout.root / checkout.subfolder, documents)
            if not paths:
                await asyncio.to_thread(reader.add_instructions)
    await asyncio.to_thread(lambda: list(map(reader.add, paths)))
    return reader


async def _store(
    workspace: Workspace, items: list[Item], *, dedupe: bool, dry_run: bool
) -> AsyncGenerator[Imported]:
    """Store items in order. What is left out goes with its neighbours, so batches stay large."""
    runs: list[tuple[tuple[Scope, bool], list[Item]]] = []
    for item in items:
        way = (_scope_of(item) or "user", isinstance(item.content, Exported))
        if not runs or (_scope_of(item) and runs[-1][0] != way):
            runs.append((way, []))
        runs[-1][1].append(item)
    for (scope, is_export), run in runs:
        log = scopes.of_scope(workspace, scope)
        if is_export:
            for each in await _import_exports(log, run, dedupe=dedupe, dry_run=dry_run):
                yield each
        else:
            looks_up = dedupe and scope != "session" and any(map(_scope_of, run))
            looks_up = looks_up and (dry_run or any(each.is_foreign for each in run))
            known = await KnownMemories.of(log) if looks_up else None
            async for each in FactImport(log, known, dedupe=dedupe).run(run, dry_run=dry_run):
                yield each


async def _import_exports(
    workspace: Workspace, items: list[Item], *, dedupe: bool, dry_run: bool
) -> list[Imported]:
    known = await KnownMemories.of(workspace)
    exports = ExportImport(workspace, known, dedupe=dedupe, dry_run=dry_run)
    results = []
    for item in items:
        if isinstance(row := item.content, Exported):
            result = await exports.take(item, row)
            results.append(result if result.error else replace(result, fact=row.fact))
        elif not isinstance(row, Draft):
            results.append(item.left_out(row))
    await exports.flush()
    _note_name(workspace, not dry_run)
    is_new = ("created", "corrected")
    return [replace(r, queued=exports.has_queued and r.outcome in is_new) for r in results]


def _scope_of(item: Item) -> Scope | None:
    return item.content.scope if isinstance(item.content, Draft | Exported) else None


def _shown(result: Imported, dry_run: bool) -> Imported:
    if not dry_run:
        return replace(result, fact=None)
    return replace(result, id=None) if result.outcome == "created" else result


def _note_name(workspace: Workspace, has_written: bool) -> None:
    if has_written and workspace.repository.given_name is None:
        note_name(workspace.checkout, workspace.repo)


class FactImport:
    """Imports drafts of one scope. `known` is None where nothing needs to be looked up."""

    def __init__(self, workspace: Workspace, known: KnownMemories | None, *, dedupe: bool) -> None:
        self._workspace, self._known, self._dedupe = workspace, known, dedupe
        self._previewed: set[str] = set()

    @cached_property
    def _here(self) -> Inspection:
        return Inspection(self._workspace)

    async def run(self, items: Sequence[Item], *, dry_run: bool) -> AsyncGenerator[Imported]:
        if any(isinstance(i.content, Draft) and i.content.scope == "repo" for i in items):
            _ = self._here  # It is made on the event loop.
        ready = await asyncio.to_thread(lambda: [self._prepare(each, dry_run) for each in items])
        drafts = (draft for draft, _ in ready if draft)
        stored = scopes.remember_each(self._workspace, drafts, dedupe=self._dedupe)
        async with aclosing(stored):
            for draft, result in ready:
                if draft and (done := await anext(stored)):
                    result = replace(result, outcome=done.outcome, id=done.id, queued=done.queued)
                    result = (
                        replace(result, error=done.error, warning=None) if done.error else result
                    )
                yield result

    def _prepare(self, item: Item, dry_run: bool) -> tuple[Draft | None, Imported]:
        draft, result = item.content, item.became("created")
        if isinstance(draft, Skip | str):
            return None, item.left_out(draft)
        assert isinstance(draft, Draft)
        if not (item.is_foreign or dry_run):
            return draft, result
        try:
            draft = self._as_stored(draft) if item.is_foreign else draft
            key = statement_of(draft, self._workspace.now()).text_key
            if item.is_foreign and self._known and (old := self._known.turned_down(key)):
                return None, item.left_out(Skip("It was forgotten or corrected here."), old.id)
            if item.is_foreign and draft.scope == "repo":
                draft, result = self._with_citations_resolved(item, draft, result)
            return (None, self._preview(draft, key, result)) if dry_run else (draft, result)
        except Refused as refusal:
            return None, item.left_out(refusal)

    def _as_stored(self, draft: Draft) -> Draft:
        """Take the words of the memory that a note became before, with less of its context."""
        for fact in endings_of(draft.fact) if self._known and draft.subject else ():
            key = text_key(fact, draft.paths)
            old = self._known and (self._known.saying(key) or self._known.turned_down(key))
            first = old.revisions[0] if old else None
            if first and first.origin == draft.origin and has_heading_of(first, draft.fact):
                return replace(draft, fact=fact)
        return draft

    def _with_citations_resolved(
        self, item: Item, draft: Draft, result: Imported
    ) -> tuple[Draft, Imported]:
        """Turn each citation that no longer resolves into a note."""
        given = one_or_several(draft.citations)
        found = [each for citation in given for each in self._resolved(citation)]
        places, notes, lost = ([t for k, t in found if k == kind] for kind in _KINDS)
        notes += [f"It cited {each}, which is not in this repository" for each in lost]
        own = [item.place] if item.place else []
        draft = replace(draft, citations=[*own, *places], notes=(*notes, *draft.notes))
        warning = f"It cites {', '.join(lost)}, which is not here. That is kept as a note."
        return draft, replace(result, warning=warning if lost else None)

    def _resolved(self, citation: str) -> Iterator[tuple[str, str]]:
        try:
            parsed = self._here.collector.parse(citation, subfolder="")
        except SecretRefused:
            raise
        except Refused:
            yield "lost", citation
            return
        yield from (("note", note) for note in parsed.notes)
        for place in parsed.places:
            try:
                self._here.collector.collect(Parsed((place,), ()), sync=False)
                yield "place", str(place)
            except Refused:
                yield "lost", str(place)

    def _preview(self, draft: Draft, key: str, result: Imported) -> Imported:
        """Tell a dry run's outcome. Only storing would show a paraphrase or a conflict."""
        notes_of(draft)
        if draft.scope == "repo":
            collector = self._here.collector
            collector.collect(collector.parse(draft.citations), sync=draft.sync)
        same = self._known.saying(key) if self._known else None
        if self._dedupe and (same or key in self._previewed):
            result = replace(result, outcome="reinforced", id=same.id if same else None)
        self._previewed.add(key)
        return replace(result, fact=draft.fact)
