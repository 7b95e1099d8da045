"""Take in what people already have. No source is changed, and importing again adds nothing."""

import asyncio
import os
from collections.abc import AsyncGenerator, Sequence
from pathlib import Path

from msgspec.structs import replace

from lorebus.domain.scope import Scope
from lorebus.draft import Draft
from lorebus.errors import Refused
from lorebus.evidence.checkout import NotARepository
from lorebus.evidence.identity import note_name
from lorebus.flows.importing_exports import ExportImport
from lorebus.flows.importing_facts import FactImport
from lorebus.flows.importing_rules import RuleImport
from lorebus.flows.known import Known
from lorebus.flows.scopes import of_scope
from lorebus.flows.surveying import Survey
from lorebus.flows.workspace import Inspection, Workspace
from lorebus.sources.exported import Exported
from lorebus.sources.gathering import Gathering
from lorebus.sources.results import Imported, Item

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
    gathered = await _gather(workspace, paths)
    shared = sum(each.is_personal and _scope_of(each) == "repo" for each in gathered.items)
    if shared and workspace.is_shared and not (share_personal or dry_run):
        raise NeedsConsent(shared)
    results: list[Imported] = []
    if gathered.instruction_files or not paths:
        rules = RuleImport(workspace, Inspection(workspace), await Known.of(workspace))
        files = gathered.instruction_files
        results = await rules.run(files, is_whole=not paths, dedupe=dedupe, dry_run=dry_run)
        _note_name(workspace, any(each.id for each in results) and not dry_run)
    for each in results:
        yield _shown(each, dry_run)
    done = len(results)
    async for each in _store(workspace, gathered.items, dedupe=dedupe, dry_run=dry_run):
        workspace.caller.progress("Importing", done, len(results) + len(gathered.items))
        done += 1
        yield _shown(each, dry_run)


async def _gather(workspace: Workspace, paths: Paths) -> Gathering:
    try:
        checkout, shelf = workspace.checkout, Survey(workspace, Inspection(workspace)).shelf
        gathering = Gathering(checkout.root / checkout.subfolder, shelf)
    except NotARepository:
        if not paths:
            raise
        gathering = Gathering(Path.cwd(), None)
    if workspace.repository.is_personal:
        gathering = Gathering(Path.cwd(), None)
    elif not paths:
        await asyncio.to_thread(gathering.add_instructions)
    await asyncio.to_thread(lambda: list(map(gathering.add, paths)))
    return gathering


async def _store(
    workspace: Workspace, items: list[Item], *, dedupe: bool, dry_run: bool
) -> AsyncGenerator[Imported]:
    """In the order given. What is left out goes with its neighbours, so that steps stay large."""
    runs: list[tuple[tuple[Scope, bool], list[Item]]] = []
    for item in items:
        way = (_scope_of(item) or "user", isinstance(item.content, Exported))
        if not runs or (_scope_of(item) and runs[-1][0] != way):
            runs.append((way, []))
        runs[-1][1].append(item)
    for (scope, is_export), run in runs:
        log = of_scope(workspace, scope)
        if is_export:
            for each in await _restore(log, run, dedupe=dedupe, dry_run=dry_run):
                yield each
        else:
            looks_up = dedupe and scope != "session" and any(map(_scope_of, run))
            looks_up = looks_up and (dry_run or any(each.is_foreign for each in run))
            facts = FactImport(log, await Known.of(log) if looks_up else None, dedupe=dedupe)
            async for each in facts.run(run, dry_run=dry_run):
                yield each


async def _restore(
    workspace: Workspace, items: list[Item], *, dedupe: bool, dry_run: bool
) -> list[Imported]:
    exports = ExportImport(workspace, await Known.of(workspace), dedupe=dedupe, dry_run=dry_run)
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
