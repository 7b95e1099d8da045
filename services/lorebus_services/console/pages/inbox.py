"""Review: conflicts, then the memories that wait for a person, in groups by their cause."""

import asyncio
from collections import Counter
from collections.abc import Iterable
from datetime import UTC, datetime
from itertools import groupby
from pathlib import Path
from typing import Literal, NamedTuple, get_args

from starlette.responses import JSONResponse, RedirectResponse, Response

from lorebus.base.text import count as counted
from lorebus.checkout.git import COMMIT, OFFLINE, run_git
from lorebus.node_api.questions.lookup import ConflictSides, ListConflicts
from lorebus.results import Finding
from lorebus_services.console import memory_detail
from lorebus_services.console.catalogue import MemoryRow
from lorebus_services.console.memory_detail import MemoryDetail
from lorebus_services.console.request_context import Page, RequestContext

PAGE_ITEMS = 50

# In the order in which they are shown. Without a checkout there is only `reported`.
Kind = Literal["untraced", "commit", "suspect", "unapproved", "rule", "reported"]


class Cause(NamedTuple):
    kind: Kind
    commit: str = ""


class GitCommit(NamedTuple):
    at: datetime
    author: str
    subject: str


class Group(NamedTuple):
    cause: Cause
    commit: GitCommit | None
    # Those on this page, and how many there are in all.
    details: list[MemoryDetail]
    total: int

    @property
    def settled_together(self) -> list[MemoryDetail]:
        """Those that one click can settle. A doubted fact or a rule takes a look of its own."""
        is_one_cause = self.cause.kind in ("untraced", "commit", "unapproved")
        return [each for each in self.details if is_one_cause and not each.needs_citation]


async def page(context: RequestContext) -> Response:
    if context.at:
        return RedirectResponse(context.link_here(at=None), 303)
    rows, checks = list((await context.rows()).values()), context.repo.checks
    # A page that updates itself goes on with the check that it began.
    dead = await _look(context, rows, afresh=not context.is_in_place)
    conflicts = await _conflicts(context)
    # The one that a memory's page links to is on the first page.
    conflicts.sort(key=lambda each: each.conflict.id != context.asked.get("conflict"))
    return await _page_of(
        context, rows, conflicts, dead, is_checking=bool(checks and checks.is_busy)
    )


async def _page_of(
    context: RequestContext,
    rows: list[MemoryRow],
    conflicts: list[ConflictSides],
    dead: list[Finding],
    *,
    is_checking: bool,
) -> Response:
    causes = _causes(context, rows)
    commits = await asyncio.to_thread(_commits, context.repo.root, causes.values())
    waiting = sorted(
        (r for r in rows if r.id in causes), key=lambda r: _rank(causes[r.id], commits)
    )
    shown: Page[ConflictSides | MemoryRow | Finding] = Page(
        [*conflicts, *waiting, *dead], context, PAGE_ITEMS
    )
    on_page = [each for each in shown.items if isinstance(each, MemoryRow)]
    if checks := context.repo.checks:  # The code may have changed since the whole check.
        await checks.recheck(on_page, since=context.began)
        if any(_cause(context, row) != causes[row.id] for row in on_page):
            return await _page_of(context, rows, conflicts, dead, is_checking=is_checking)
    details, totals = await memory_detail.of_rows(context, on_page), Counter(causes.values())
    return await context.page(
        "review.html",
        page=shown,
        conflicts=[
            (each.conflict, await memory_detail.of_sides(context, each))
            for each in shown.items
            if isinstance(each, ConflictSides)
        ],
        groups=[
            Group(cause, commits.get(cause.commit), list(some), totals[cause])
            for cause, some in groupby(details, key=lambda each: causes[each.memory.id])
        ],
        dead=[each for each in shown.items if isinstance(each, Finding)],
        tally=_tally(len(conflicts), Counter(each.kind for each in causes.values()), len(dead)),
        is_checking=is_checking,
    )


async def count(context: RequestContext) -> Response:
    rows, checks = list((await context.present_rows()).values()), context.repo.checks
    dead = await _look(context, rows, afresh=bool(checks and checks.is_rested))
    if checks and checks.is_busy:
        return JSONResponse({"count": None})
    total = len(_causes(context, rows)) + len(dead) + len(await _conflicts(context))
    return JSONResponse({"count": total})


async def _look(context: RequestContext, rows: list[MemoryRow], *, afresh: bool) -> list[Finding]:
    """Check the memories, and return the dead references that no memory stands for."""
    if (checks := context.repo.checks) is None:
        return []
    await checks.update(rows, afresh=afresh)
    return await checks.dead_references(rows, afresh=afresh)


async def _conflicts(context: RequestContext) -> list[ConflictSides]:
    return await context.reader.view.ask(ListConflicts(context.repo.name, context.now))


def _causes(context: RequestContext, rows: list[MemoryRow]) -> dict[str, Cause]:
    return {row.id: cause for row in rows if (cause := _cause(context, row))}


def _cause(context: RequestContext, row: MemoryRow) -> Cause | None:
    if (checks := context.repo.checks) is None:
        return Cause("reported") if row.status == "stale" else None
    if (standing := checks.of(row)) is None or (memory := standing.waiting) is None:
        return None
    if memory.review is None:
        return Cause("unapproved")
    if row.is_imported_rule:
        return Cause("rule")
    if memory.verdict == "suspect":
        return Cause("suspect")
    return Cause("commit", memory.review.commit) if memory.review.commit else Cause("untraced")


def _rank(cause: Cause, commits: dict[str, GitCommit]) -> tuple[int, float, str]:
    at = commit.at.timestamp() if (commit := commits.get(cause.commit)) else 0
    return get_args(Kind).index(cause.kind), -at, cause.commit


def _commits(root: Path | None, causes: Iterable[Cause]) -> dict[str, GitCommit]:
    ids = {each.commit for each in causes if COMMIT.fullmatch(each.commit)}
    if root is None or not ids:
        return {}
    asking = (
        "rev-list",
        "--no-walk",
        "--ignore-missing",
        "--stdin",
        "--format=%x00%ct%x00%an%x00%s",
    )
    said = run_git(root, *OFFLINE, *asking, stdin="\n".join([*ids, ""]).encode()).stdout
    lines = said.decode(errors="replace").replace("\n\0", "\0").split("\n")
    return {
        name.removeprefix("commit "): GitCommit(
            datetime.fromtimestamp(int(at), UTC), author, subject
        )
        for name, at, author, subject in (line.split("\0", 3) for line in lines if line)
    }


def _tally(conflicts: int, kinds: Counter[Kind], dead: int) -> str:
    withheld = kinds.total() - kinds["unapproved"] - kinds["reported"]
    parts = (
        conflicts and counted(conflicts, "conflict"),
        withheld and f"{withheld:,} withheld",
        kinds["reported"] and f"{kinds['reported']:,} reported stale",
        kinds["unapproved"] and f"{kinds['unapproved']:,} unapproved",
        dead and counted(dead, "dead reference"),
    )
    return ", ".join(each for each in parts if each)
