"""Recall and check memories: the view proposes, this checkout verifies, what holds is served."""

import asyncio
import math
from collections.abc import Sequence
from datetime import datetime
from pathlib import Path

import msgspec
from msgspec.structs import replace

from lorebus.checkout.verifier import Ruling
from lorebus.domain.decide import MemoryIsForgotten
from lorebus.domain.state import Entry, Revision, Selection
from lorebus.language.relation import Claim, adds_nothing
from lorebus.memory.moved_code import arrivals, is_newer_than_its_files, moved_into
from lorebus.memory.status import notice_of
from lorebus.memory.verify import Verification
from lorebus.memory.workspace import Inspection, Workspace, look_up
from lorebus.node_api.questions.lookup import ListMemories
from lorebus.node_api.questions.search import Found, Match, Search
from lorebus.results import Memory, Recalled

DEFAULT_LIMIT = 10
DEFAULT_BUDGET_TOKENS = 4_000
CHARS_PER_TOKEN = 4
# For all of one recall's searches of the whole tree. When it runs out, a memory is withheld.
SEARCH_SECONDS = 0.5
# Withheld memories are replaced by the next valid ones, until this many have been passed over.
MAX_PASSED_OVER = 2_000
# A thorough recall examines at least so many of a query's matches, and those about its paths.
THOROUGH_MATCHES = 20
MAX_THOROUGH_MATCHES = 500
THOROUGH_WITHHELD = 6
# A briefing looks no further for something that fits its budget once so many have not.
BRIEFING_LEFT_OUT = 8
# A match has more than this for its files only if it cites or covers one of the paths.
ABOUT_A_PATH = 1.0
# A prompt brings only what reaches this share of its best memory's score.
NEAR_THE_BEST = 0.8


class Request(msgspec.Struct, frozen=True, kw_only=True):
    query: str = ""
    # From the checkout's root.
    paths: tuple[str, ...] = ()
    limit: int | None = None
    budget: int | None = None
    floor: float | None = None
    selection: Selection = Selection()
    # A briefing ranks by what use does not change.
    is_briefing: bool = False
    # Go on past the limit, for the memories that need review.
    is_thorough: bool = False
    follows_moves: bool = True
    task: str = ""
    # Nobody asked for these memories, so the query is a prompt. Leave out what waits for approval,
    # and what repeats a memory that is served or whose id is in `told`.
    is_unasked: bool = False
    told: tuple[str, ...] = ()
    # If not, the caller records what it passes on.
    records_use: bool = True

    @property
    def is_use(self) -> bool:
        return self.records_use and bool(self.query or self.paths)

    def search(self, repo: str, now: datetime, most: int) -> Search:
        return Search(
            repo,
            now,
            query=self.query,
            paths=self.paths,
            limit=most,
            floor=self.floor,
            selection=self.selection,
            is_briefing=self.is_briefing,
            is_unasked=self.is_unasked,
            told=self.told,
            task=self.task,
        )

    @property
    def tokens(self) -> float:
        """The budget. Whoever names a limit, and no budget, wants that many."""
        return self.budget or (math.inf if self.limit else DEFAULT_BUDGET_TOKENS)


async def recall_from_log(workspace: Workspace, request: Request) -> Recalled:
    """Ask the view for candidates and verify them, until enough hold or none is left."""
    here = Inspection(workspace, SEARCH_SECONDS)
    verification = Verification(workspace, here)
    answer = _Answer(verification, request, here.tree.root)
    wanted = max(answer.limit + 2, THOROUGH_MATCHES * request.is_thorough)
    search = request.search(workspace.repo, verification.now, wanted)
    moved = await moved_into(workspace, here, search) if request.follows_moves else []
    while True:
        found = await verification.candidates(replace(search, limit=wanted))
        if matches := _with_moved(found.matches, moved):
            await asyncio.to_thread(answer.consider, matches)
        is_exhausted = len(found.matches) < wanted or wanted >= answer.limit + MAX_PASSED_OVER
        if is_exhausted or not answer.wants(found.matches[-1], len(found.matches)):
            break
        wanted = min(4 * wanted, answer.limit + MAX_PASSED_OVER)
    await verification.record(answer.needs_review if request.is_use else ())
    total = found.total + len(matches) - len(found.matches)
    return Recalled(
        memories=answer.served,
        needs_review=answer.needs_review,
        left_out=answer.left_out,
        unexamined=max(total - answer.examined, 0) if answer.is_full else 0,
        notice=notice_of(found.sync, verification.now, found.notice, _missed(found)),
        team=found.sync.team,
    )


async def has_moved_code(workspace: Workspace, paths: Sequence[str]) -> bool:
    return bool(await arrivals(workspace, Inspection(workspace), paths))


def _with_moved(matches: list[Match], moved: list[Match]) -> list[Match]:
    if not moved:
        return matches
    by_id = {each.entry.memory.id: each for each in (*matches, *moved)}
    return sorted(by_id.values(), key=lambda each: -each.explanation.score)


def _missed(found: Found) -> str | None:
    if not found.expired:
        return None
    return "Memories that match have expired. `lorebus renew` brings back those that still hold."


async def with_verdict(workspace: Workspace, entry: Entry) -> Memory:
    if entry.memory.forgotten:
        raise MemoryIsForgotten(entry.memory.id)
    verification = Verification(workspace, Inspection(workspace))
    if await verification.sync_instruction_rules([entry]):
        entry = await look_up(workspace, entry.memory.id)
    return await asyncio.to_thread(verification.verdict_on, entry)


async def check_log(workspace: Workspace) -> list[Memory]:
    verification = Verification(workspace, here := Inspection(workspace))
    entries = await workspace.view.ask(ListMemories(workspace.repo, verification.now))
    if await verification.sync_instruction_rules(entries):
        entries = await workspace.view.ask(ListMemories(workspace.repo, verification.now))

    def check_each() -> list[Memory]:
        memories = []
        here.expect(entries)
        for done, entry in enumerate(entries):
            workspace.caller.progress("Checking", done, len(entries))
            memories.append(verification.verdict_on(entry))
        return memories

    memories = await asyncio.to_thread(check_each)
    await verification.record()
    return memories


async def unapproved_in_log(workspace: Workspace) -> list[Memory]:
    """Return the live memories that wait for a person, the caller's own among them."""
    verification = Verification(workspace, Inspection(workspace))
    if not verification.approvals.has_team:
        return []
    entries = await workspace.view.ask(ListMemories(workspace.repo, verification.now))
    if await verification.sync_instruction_rules(entries):
        entries = await workspace.view.ask(ListMemories(workspace.repo, verification.now))

    def waiting(entry: Entry) -> Memory | None:
        ruling = verification.verify(entry)
        awaited = verification.unapproved_for_anyone(entry, ruling)
        return replace(verification.present(entry, ruling), unapproved=awaited) if awaited else None

    return await asyncio.to_thread(lambda: list(filter(None, map(waiting, entries))))


def tokens_of(memory: Memory) -> int:
    """Estimate what a memory costs a reader, with its id, author and places."""
    places = sum(len(each.path) + len(each.excerpt or "") + 10 for each in memory.citations)
    words = sum(map(len, (memory.subject, memory.fact, memory.reason, *memory.notes)))
    return (words + places + 40) // CHARS_PER_TOKEN


class _Answer:
    def __init__(self, verification: Verification, request: Request, root: Path) -> None:
        self._root = root
        self.limit = request.limit or DEFAULT_LIMIT
        self.served: list[Memory] = []
        self.needs_review: list[Memory] = []
        self.left_out = 0
        self._verification, self._renews = verification, request.is_use
        self._seen: set[str] = set()
        # Those that were examined past the limit, and hold.
        self._surplus: set[str] = set()
        self._tokens_left, self._is_thorough = request.tokens, request.is_thorough
        self._is_unasked, self._told = request.is_unasked, set(request.told)
        self._most_left_out = BRIEFING_LEFT_OUT if request.is_briefing else self.limit
        self._has_query, self._bar = bool(request.query), 0.0

    @property
    def examined(self) -> int:
        return len(self._seen) - len(self._surplus)

    @property
    def is_full(self) -> bool:
        return (
            len(self.served) + self.left_out >= self.limit or self.left_out >= self._most_left_out
        )

    def wants(self, match: Match, rank: int) -> bool:
        """Whether a match, with so many before it, is worth examining."""
        if _fit(match) and _fit(match) < self._bar:
            return False
        most = MAX_THOROUGH_MATCHES if match.explanation.files > ABOUT_A_PATH else THOROUGH_MATCHES
        return not self.is_full or (self._is_thorough and rank < most)

    def consider(self, matches: Sequence[Match]) -> None:
        for rank, match in enumerate(matches):
            if self.wants(match, rank) and match.entry.memory.id not in self._seen:
                if self.is_full and self._is_unpromising(match):
                    continue
                self._seen.add(match.entry.memory.id)
                self._consider(match)

    def _is_unpromising(self, match: Match) -> bool:
        """Whether only a query brought it, and nothing hints that it has gone stale."""
        revision = match.entry.memory.revisions[-1]
        is_hinted = match.explanation.files > ABOUT_A_PATH or revision.stale
        return not is_hinted and (
            is_newer_than_its_files(self._root, revision)
            or self._verification.is_unedited(revision)
        )

    def _consider(self, match: Match) -> None:
        entry, verification = match.entry, self._verification
        ruling = verification.verify(entry)
        if not self._admits(entry, ruling):
            return
        if ruling.is_served and self._is_unasked and entry.memory.waits_for_its_edit:
            return
        if ruling.is_served and self._is_unasked and self._has_query:
            self._bar = self._bar or NEAR_THE_BEST * _fit(match)
        if ruling.is_served and self._is_a_repeat(match, ruling.revision):
            return
        if ruling.is_served and self.is_full:
            self._surplus.add(entry.memory.id)
        elif ruling.is_served:
            rivals = verification.rivals_that_hold(entry, ruling, match.rivals)
            new = [(e, r) for e, r in rivals if e is entry or e.memory.id not in self._seen]
            self._serve([(entry, ruling), *(each for each in new if self._admits(*each))], match)
        elif ruling.verdict != "elsewhere" and len(self.needs_review) < self._most_withheld(match):
            self.needs_review.append(verification.present(entry, ruling))

    def _is_a_repeat(self, match: Match, revision: Revision) -> bool:
        """Whether the reader has its words from another memory. A rule's places count too."""
        if match.entry.conflicts or revision.is_enforced or revision.kind == "episodic":
            return False
        claim = Claim(revision.fact, paths=revision.paths)
        return any(
            adds_nothing(Claim(each.fact, paths=each.paths), claim, each.cosine)
            for each in match.alike
            if each.memory_id in self._told
        )

    def _most_withheld(self, match: Match) -> int:
        """Limit those that are presented, since git is asked about each."""
        if not self._is_thorough:
            return self.limit
        is_about_a_path = match.explanation.files > ABOUT_A_PATH
        return MAX_THOROUGH_MATCHES if is_about_a_path else max(self.limit, THOROUGH_WITHHELD)

    def _admits(self, entry: Entry, ruling: Ruling) -> bool:
        return not (self._is_unasked and self._verification.unapproved(entry, ruling))

    def _present(self, entry: Entry, ruling: Ruling) -> Memory:
        memory = self._verification.present(entry, ruling)
        # Whoever restates a memory can add a note, which neither its author nor its approver saw.
        is_unseen = ruling.revision.has_only_later_notes and self._verification.approvals.has_team
        return replace(memory, notes=()) if self._is_unasked and is_unseen else memory

    def _serve(self, together: list[tuple[Entry, Ruling]], match: Match) -> None:
        """Serve the sides of a conflict together or not at all. The first may pass the limit."""
        self._seen.update(entry.memory.id for entry, _ in together)
        memories = [self._present(*each) for each in together]
        cost = sum(map(tokens_of, memories))
        overflows = self.served and len(self.served) + len(memories) > self.limit
        if overflows or cost > self._tokens_left:
            self.left_out += len(memories)
            return
        memories[0] = replace(memories[0], explanation=match.explanation)
        self._tokens_left -= cost
        self.served += memories
        self._told.update(each.id for each in memories)
        for each in together if self._renews else ():
            self._verification.note_use(*each, for_task=self._has_query)


def _fit(match: Match) -> float:
    """Return a match's score, or 0 if it was found in a way that scores cannot be compared with."""
    why = match.explanation
    return 0 if why.files > ABOUT_A_PATH or why.all_words else why.score


def blended(answers: list[Recalled], notes: list[Memory], request: Request) -> Recalled:
    """Make one answer of what the repository, the user and the session each had.

    Preferences head a briefing, beyond its limit. Elsewhere they rank like any memory.
    """
    if len(answers) == 1 and not notes:
        return answers[0]
    groups = [group for answer in answers for group in _served_together(answer.memories)]
    limit, tokens = request.limit or DEFAULT_LIMIT, request.tokens
    if request.is_briefing:
        groups.sort(key=lambda group: group[0].scope != "user")
        limit, tokens = limit * len(answers), tokens * len(answers)
    else:
        groups.sort(key=lambda group: -(e.score if (e := group[0].explanation) else 0))
    # The session's own notes lead, but leave room for what was checked.
    leading = (limit + 1) // 2
    groups = [*([n] for n in notes[:leading]), *groups, *([n] for n in notes[leading:])]
    served: list[Memory] = []
    for group in groups:
        cost = sum(map(tokens_of, group))
        if cost <= tokens and (not served or len(served) + len(group) <= limit):
            served, tokens = served + group, tokens - cost
    return Recalled(
        memories=served,
        needs_review=[memory for answer in answers for memory in answer.needs_review],
        left_out=sum(map(len, groups)) - len(served) + sum(each.left_out for each in answers),
        unexamined=sum(each.unexamined for each in answers),
        notice=next(filter(None, (each.notice for each in answers)), None),
        team=answers[0].team if answers else None,
    )


def _served_together(memories: list[Memory]) -> list[list[Memory]]:
    """Group each match with the other sides of its conflicts, which have no explanation."""
    groups: list[list[Memory]] = []
    for memory in memories:
        if memory.explanation or not groups:
            groups.append([])
        groups[-1].append(memory)
    return groups
