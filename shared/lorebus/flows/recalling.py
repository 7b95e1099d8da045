"""The view proposes; this checkout verifies; only what holds here is served."""

import asyncio
from collections.abc import Sequence

from lorebus.domain.state import Entry
from lorebus.errors import Refused
from lorebus.flows.verifying import Verification
from lorebus.flows.workspace import Workspace
from lorebus.results import Memory, Recalled
from lorebus.view.questions import Everything, Search

DEFAULT_LIMIT = 10
DEFAULT_BUDGET_TOKENS = 4_000
CHARS_PER_TOKEN = 4
MAX_QUERY_CHARS = 100_000
# For all of one recall's searches of the whole tree. When it runs out, a memory is withheld.
SEARCH_SECONDS = 0.5
# Withheld memories are replaced by the next valid ones, until this many have been passed over.
MAX_PASSED_OVER = 2_000


async def recall(
    workspace: Workspace, query: str, paths: Sequence[str], limit: int | None, budget: int | None
) -> Recalled:
    query = _checked_query(query, limit, budget)
    places = tuple(workspace.checkout.relative(path) for path in paths)
    verification = Verification(workspace, search_seconds=SEARCH_SECONDS)
    answer = _Answer(verification, limit, budget, renews=bool(query or places))
    seen: set[str] = set()
    wanted = answer.limit + 2
    while True:
        search = Search(workspace.repo, verification.now, query, places, wanted)
        matches = await workspace.view.ask(search)
        new = [match.entry for match in matches if match.entry.memory.id not in seen]
        seen.update(entry.memory.id for entry in new)
        await asyncio.to_thread(answer.consider, new)
        if answer.is_full or len(matches) < wanted or wanted >= answer.limit + MAX_PASSED_OVER:
            break
        wanted = min(4 * wanted, answer.limit + MAX_PASSED_OVER)
    await verification.record()
    return Recalled(
        memories=answer.served, needs_review=answer.needs_review, left_out=answer.left_out
    )


async def check(workspace: Workspace) -> list[Memory]:
    verification = Verification(workspace, search_seconds=None)
    entries = await workspace.view.ask(Everything(workspace.repo, verification.now))

    def check_each() -> list[Memory]:
        memories = []
        for done, entry in enumerate(entries):
            workspace.progress("Checking", done, len(entries))
            memories.append(verification.present(entry, verification.judge(entry)[0]))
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
    places = sum(len(each.path) + 10 for each in memory.citations)
    words = sum(map(len, (memory.subject, memory.fact, memory.reason, *memory.notes)))
    return (words + places + 40) // CHARS_PER_TOKEN


class _Answer:
    def __init__(
        self, verification: Verification, limit: int | None, budget: int | None, *, renews: bool
    ) -> None:
        self.limit = limit or DEFAULT_LIMIT
        self.served: list[Memory] = []
        self.needs_review: list[Memory] = []
        self.left_out = 0
        self._verification, self._renews = verification, renews
        # Whoever names a limit, and no budget, wants that many.
        self._tokens_left = budget or (float("inf") if limit else DEFAULT_BUDGET_TOKENS)

    @property
    def is_full(self) -> bool:
        return len(self.served) + self.left_out >= self.limit

    def consider(self, entries: Sequence[Entry]) -> None:
        for entry in entries:
            if not self.is_full:
                self._consider(entry)

    def _consider(self, entry: Entry) -> None:
        rulings = self._verification.judge(entry)
        if not rulings[0].is_served:
            if rulings[0].verdict != "elsewhere" and len(self.needs_review) < self.limit:
                self.needs_review.append(self._verification.present(entry, rulings[0]))
            return
        memories = [self._verification.present(entry, ruling) for ruling in rulings]
        if (cost := sum(map(tokens_of, memories))) > self._tokens_left:
            self.left_out += len(memories)
            return
        self._tokens_left -= cost
        self.served += memories
        for ruling in rulings if self._renews else ():
            self._verification.note_use(entry, ruling)
