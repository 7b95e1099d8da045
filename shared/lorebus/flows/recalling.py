"""The view proposes; this checkout verifies; only what holds here is served."""

import asyncio
from collections.abc import Sequence
from datetime import datetime

from msgspec.structs import replace

from lorebus.domain.decide import MemoryIsForgotten, decide_briefing
from lorebus.domain.state import Entry
from lorebus.errors import Refused
from lorebus.evidence.verifier import Ruling
from lorebus.flows.verifying import Verification
from lorebus.flows.workspace import Inspection, Workspace
from lorebus.results import Memory, Recalled
from lorebus.view.questions import Everything, Match, Relay, Search

DEFAULT_LIMIT = 10
DEFAULT_BUDGET_TOKENS = 4_000
CHARS_PER_TOKEN = 4
MAX_QUERY_CHARS = 100_000
# For all of one recall's searches of the whole tree. When it runs out, a memory is withheld.
SEARCH_SECONDS = 0.5
# Withheld memories are replaced by the next valid ones, until this many have been passed over.
MAX_PASSED_OVER = 2_000


async def recall(
    workspace: Workspace,
    query: str,
    paths: Sequence[str],
    *,
    limit: int | None,
    budget: int | None = None,
    explain: bool = False,
    floor: float | None = None,
    since: datetime | None = None,
    steady: bool = False,
) -> Recalled:
    query = _checked_query(query, limit, budget)
    if since and since.tzinfo is None:
        raise Refused("`since` has no time zone.\nGive one, such as datetime.UTC.")
    places = tuple(workspace.checkout.relative(path) for path in paths)
    verification = Verification(workspace, Inspection(workspace, SEARCH_SECONDS))
    answer = _Answer(verification, limit, budget, renews=bool(query or places), explains=explain)
    wanted = answer.limit + 2
    while True:
        found = await workspace.view.ask(
            Search(workspace.repo, verification.now, query, places, wanted, floor, since, steady)
        )
        if found.matches:
            await asyncio.to_thread(answer.consider, found.matches)
        is_exhausted = len(found.matches) < wanted or wanted >= answer.limit + MAX_PASSED_OVER
        if answer.is_full or is_exhausted:
            break
        wanted = min(4 * wanted, answer.limit + MAX_PASSED_OVER)
    await verification.record()
    return Recalled(
        memories=answer.served,
        needs_review=answer.needs_review,
        left_out=answer.left_out,
        unexamined=max(found.total - answer.examined, 0) if answer.is_full else 0,
        notice=found.notice,
    )


async def get(workspace: Workspace, memory_id: str) -> Memory:
    entry = await workspace.find(memory_id)
    if entry.memory.forgotten:
        raise MemoryIsForgotten(entry.memory.id)
    return await asyncio.to_thread(Verification(workspace, Inspection(workspace)).verdict_on, entry)


async def record_briefing(workspace: Workspace, memories: Sequence[Memory]) -> None:
    event = decide_briefing([each.id for each in memories], workspace.stamp(workspace.history()))
    await workspace.view.ask(Relay(workspace.repo, (event,)))


async def check(workspace: Workspace) -> list[Memory]:
    verification = Verification(workspace, Inspection(workspace))
    entries = await workspace.view.ask(Everything(workspace.repo, verification.now))

    def check_each() -> list[Memory]:
        memories = []
        for done, entry in enumerate(entries):
            workspace.progress("Checking", done, len(entries))
            memories.append(verification.verdict_on(entry))
        return memories

    memories = await asyncio.to_thread(check_each)
    await verification.record()
    return memories


def _checked_query(query: str, limit: int | None, budget: int | None) -> str:
    if len(query) > MAX_QUERY_CHARS:
        raise Refused(
            f"The query has {len(query):,} characters; the limit is {MAX_QUERY_CHARS:,}.\n"
            "Say in a sentence or two what the task is."
        )
    if any(bound is not None and bound < 1 for bound in (limit, budget)):
        raise Refused("A limit or a budget must be at least 1.\nLeave it out for the default.")
    return query.strip().encode(errors="replace").decode()


def tokens_of(memory: Memory) -> int:
    """About what it costs a reader, with its id, author and places."""
    places = sum(len(each.path) + len(each.excerpt or "") + 10 for each in memory.citations)
    words = sum(map(len, (memory.subject, memory.fact, memory.reason, *memory.notes)))
    return (words + places + 40) // CHARS_PER_TOKEN


class _Answer:
    def __init__(
        self,
        verification: Verification,
        limit: int | None,
        budget: int | None,
        *,
        renews: bool,
        explains: bool,
    ) -> None:
        self.limit = limit or DEFAULT_LIMIT
        self.served: list[Memory] = []
        self.needs_review: list[Memory] = []
        self.left_out = 0
        self._verification, self._renews, self._explains = verification, renews, explains
        self._seen: set[str] = set()
        # Whoever names a limit, and no budget, wants that many.
        self._tokens_left = budget or (float("inf") if limit else DEFAULT_BUDGET_TOKENS)

    @property
    def examined(self) -> int:
        return len(self._seen)

    @property
    def is_full(self) -> bool:
        return len(self.served) + self.left_out >= self.limit

    def consider(self, matches: Sequence[Match]) -> None:
        for match in matches:
            if not self.is_full and match.entry.memory.id not in self._seen:
                self._seen.add(match.entry.memory.id)
                self._consider(match)

    def _consider(self, match: Match) -> None:
        entry, verification = match.entry, self._verification
        ruling = verification.judge(entry)
        if ruling.is_served:
            rivals = verification.rivals_that_hold(entry, ruling, match.rivals)
            new = [(e, r) for e, r in rivals if e is entry or e.memory.id not in self._seen]
            self._serve([(entry, ruling), *new], match)
        elif ruling.verdict != "elsewhere" and len(self.needs_review) < self.limit:
            self.needs_review.append(verification.present(entry, ruling))

    def _serve(self, together: list[tuple[Entry, Ruling]], match: Match) -> None:
        """The sides of a conflict go together or not at all. Only the first may pass the limit."""
        self._seen.update(entry.memory.id for entry, _ in together)
        memories = [self._verification.present(*each) for each in together]
        cost = sum(map(tokens_of, memories))
        overflows = self.served and len(self.served) + len(memories) > self.limit
        if overflows or cost > self._tokens_left:
            self.left_out += len(memories)
            return
        if self._explains:
            memories[0] = replace(memories[0], explanation=match.explanation)
        self._tokens_left -= cost
        self.served += memories
        for each in together if self._renews else ():
            self._verification.note_use(*each)
