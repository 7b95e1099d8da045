"""The part of a review that is quick enough to follow each of an agent's edits. It records nothing.

A sync rule's value needs none of this: a recall finds such a rule stale as soon as it is broken.
"""

import asyncio
from collections.abc import Collection, Sequence
from contextlib import suppress
from datetime import datetime

from lorebus.checkout.anchors import is_plain_path
from lorebus.domain.expiry import live_revisions
from lorebus.domain.state import Entry, Revision
from lorebus.features.review.change import Target, change_of
from lorebus.features.review.findings import each_once
from lorebus.features.review.forbidden import forbidden_lines
from lorebus.features.review.learning.list_rules import may_have_lists
from lorebus.features.review.list_findings import list_findings
from lorebus.memory.approval import Approvals
from lorebus.memory.workspace import Inspection, Workspace
from lorebus.node_api.questions.lookup import ListEnforced
from lorebus.results import Finding


async def review_edits(
    workspace: Workspace, paths: Collection[str], since: datetime | None
) -> list[Finding]:
    now = workspace.now()
    entries = await workspace.view.ask(ListEnforced(workspace.repo, now))
    if not (entries := [each for each in entries if _is_concerned(each)]):
        return []
    return await asyncio.to_thread(
        _findings, workspace, Inspection(workspace), entries, paths, since
    )


def _is_concerned(entry: Entry) -> bool:
    return any(each.forbid or may_have_lists(each) for each in entry.memory.revisions)


def _findings(
    workspace: Workspace,
    here: Inspection,
    entries: Sequence[Entry],
    paths: Collection[str],
    since: datetime | None,
) -> list[Finding]:
    def is_edited(path: str) -> bool:
        with suppress(OSError):
            is_recent = since and (here.tree.root / path).lstat().st_mtime > since.timestamp()
            return path in paths or bool(is_recent)
        return False

    def cites_an_edit(revision: Revision) -> bool:
        cited = (path for each in revision.current_evidence for path in each.paths)
        return may_have_lists(revision) and any(map(is_edited, filter(is_plain_path, cited)))

    if not any(r.forbid or cites_an_edit(r) for each in entries for r in each.memory.revisions):
        return []
    change, findings = change_of(Target(), here.history, here.tree), []
    if not any(map(is_edited, change.paths)):
        return []
    at_base, approvals = here.verifier_of(change.before), Approvals(workspace, here.support)
    for entry in entries:
        live = live_revisions(entry.memory, workspace.now())
        # Few edits break a convention, so it is verified only then.
        if any(forbidden_lines(change, "", r, is_edited) for r in live):
            rulings = (each.best_ruling(live) for each in (here.verifier, at_base))
            served = next((each for each in rulings if each.is_served), None)
            if served and not approvals.awaited_here(entry.memory.id, served):
                findings += forbidden_lines(change, entry.memory.id, served.revision, is_edited)
        if any(map(cites_an_edit, live)):
            ruling = at_base.best_ruling(live)
            left_behind = list(filter(_is_unseen, list_findings(change, entry.memory.id, ruling)))
            if left_behind and not approvals.awaited_here(entry.memory.id, ruling):
                findings += left_behind
    return each_once(each for each in findings if each.level != "note")


def _is_unseen(finding: Finding) -> bool:
    """Whether a recall would miss it. That warns of cited lines that changed on one side."""
    return finding.rule == "list-omission" or not (finding.cause and finding.cause.start)
