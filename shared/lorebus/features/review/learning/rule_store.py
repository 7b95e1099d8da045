"""Publish learnt rules, so that the log holds each once however many learn it.

* A new rule's id derives from its files, and a correction's from the revision that it replaces. Of
  two that are published at once, the log applies one.
* Two members at different commits can still learn one rule with different files. Those are merged.
* Rules are never compared by their words, which are all alike.
"""

import asyncio
import logging
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import count

from msgspec.structs import replace

from lorebus.checkout.citations import Parsed
from lorebus.checkout.repository import note_name
from lorebus.domain.commands import Correct, Remember, Stamp
from lorebus.domain.decide import created, decide, merged
from lorebus.domain.events import Event
from lorebus.domain.expiry import live_revisions
from lorebus.domain.ids import derived_id
from lorebus.domain.retractions import Retractions, fingerprint
from lorebus.domain.state import Entry, MemoryState, RevisionRef
from lorebus.draft import statement_of
from lorebus.errors import Refused, Unavailable
from lorebus.features.review.learning.value_rules import LearntRule
from lorebus.log.codec import encode
from lorebus.memory.evidence import for_memory
from lorebus.memory.learnt_rules import LocatedRule, located_rules
from lorebus.memory.present import checked, unstored
from lorebus.memory.revise import still_held
from lorebus.memory.workspace import Inspection, Workspace
from lorebus.node_api.questions.log import GetRetractions
from lorebus.node_api.questions.lookup import ListMemories, Lookup
from lorebus.node_api.questions.search import WarmUp
from lorebus.results import Cited, Memory

log = logging.getLogger(__name__)


class RuleStore:
    """Stores rules that cite one commit's files, or with no commit the working tree's."""

    def __init__(self, workspace: Workspace, here: Inspection, commit: str | None) -> None:
        self._workspace, self._here, self._commit = workspace, here, commit
        self.tree = here.history.tree(commit) if commit else here.tree
        self._verifier = here.verifier_of(self.tree) if commit else here.verifier
        self.known: list[Entry] = []

    @classmethod
    async def open(cls, workspace: Workspace, here: Inspection, commit: str | None) -> "RuleStore":
        store = cls(workspace, here, commit)
        await store._read()
        return store

    async def merge_duplicates(self) -> None:
        if events := await asyncio.to_thread(lambda: list(self._merges())):
            await self._workspace.publish(list(map(encode, events)))
            await self._read()

    async def store(self, rules: Sequence[LearntRule], *, is_from_history: bool) -> list[Memory]:
        """Publish each rule as soon as its lines are captured, and return the memories.

        A rule that is corrected from one change keeps its reason, which the history gave it.
        """
        workspace, ids, refusals = self._workspace, list[str](), []
        erased = await workspace.view.ask(GetRetractions(workspace.repo))
        for rule in rules:
            memory_id = rule.corrects or self._new_id(rule, ids)
            if _was_erased(rule, memory_id, erased) or self._is_behind(rule):
                continue
            try:
                event = await asyncio.to_thread(
                    self._event, rule, memory_id, is_from_history=is_from_history
                )
                outgoing = encode(event)
            except Refused as refusal:
                refusals.append(f"The rule for {rule.places[0]} could not be stored. {refusal}")
                continue
            await workspace.publish([outgoing])
            ids.append(memory_id)
        if refusals and not ids:
            raise Refused(refusals[0])
        for each in refusals:
            log.warning("%s", each)
        return await self._stored(ids) if ids else []

    def preview(self, rules: Sequence[LearntRule]) -> list[Memory]:
        """Return what a dry run shows. A rule has an id only if it would correct a memory."""

        def shown(rule: LearntRule) -> Memory:
            cited = tuple(Cited(p.path, p.start, p.end, "intact") for p in rule.places)
            return replace(unstored(self._workspace, rule.draft, cited), id=rule.corrects or "")

        return list(map(shown, rules))

    async def _read(self) -> None:
        question = ListMemories(self._workspace.repo, self._workspace.now(), dead_rules_too=True)
        self.known = await self._workspace.view.ask(question)

    async def _stored(self, ids: Sequence[str]) -> list[Memory]:
        workspace, now = self._workspace, self._workspace.now()
        if workspace.repository.given_name is None:
            note_name(workspace.checkout, workspace.repo)
        with suppress(Unavailable):
            await workspace.view.ask(WarmUp(workspace.repo))
        await self._read()
        await self.merge_duplicates()  # Another may have learnt meanwhile.
        found = await workspace.view.ask(Lookup(workspace.repo, now, tuple(ids)))

        def verdict_on(entry: Entry) -> Memory:
            ruling = self._verifier.rule_on(entry.memory.revisions[-1])
            return checked(entry, ruling, now, self._here)

        return await asyncio.to_thread(lambda: [verdict_on(each[0]) for each in found if each])

    def _new_id(self, rule: LearntRule, used: Sequence[str]) -> str:
        taken = {*used, *(each.memory.id for each in self.known)}
        # The same files may hold several values, which their subjects tell apart.
        subject = rule.draft.subject if rule.places[0].start else ""
        about = (*rule.draft.tags, subject, *sorted({place.path for place in rule.places}))
        return next(new for n in count() if (new := derived_id(*about, str(n))) not in taken)

    def _is_behind(self, rule: LearntRule) -> bool:
        """Whether the rule to correct was last seen at a commit that this one does not contain."""
        if not (self._commit and rule.corrects):
            return False
        seen_at = self._memory(rule.corrects).default_commit
        return not self._here.history.descends(self._commit, ancestor=seen_at)

    def _event(self, rule: LearntRule, memory_id: str, *, is_from_history: bool) -> Event:
        here, statement = self._here, statement_of(rule.draft, self._workspace.now())
        parsed = Parsed(tuple(rule.places), ())
        captured = here.collector.collect(
            parsed, sync=True, tree=self.tree if self._commit else None
        )
        if not rule.corrects:
            new = Remember(statement=statement, captured=captured, mergeable=False, compared=False)
            return created(new, self._stamp(memory_id))
        memory = self._memory(memory_id)
        old = memory.revisions[-1]
        correction = Correct(
            revision=old,
            statement=replace(
                statement,
                reason=statement.reason if is_from_history else old.reason,
                tags=old.tags,
                paths=old.paths,
            ),
            captured=for_memory(captured, memory, here.history),
            still_held=still_held(self._verifier.rule_on(old)),
        )
        return decide(correction, memory, self._stamp(derived_id("relearnt", old.id)))[0]

    def _merges(self) -> Iterator[Event]:
        now, kept = self._workspace.now(), list[LocatedRule]()
        live = (each.memory for each in self.known if live_revisions(each.memory, now))
        for rule in located_rules(live, self.tree):
            if rule.memory.is_as_learnt and (same := next(filter(rule.is_same, kept), None)):
                yield merged(_newest(rule.memory), _newest(same.memory), self._stamp(""))
            else:
                kept.append(rule)

    def _memory(self, memory_id: str) -> MemoryState:
        return next(each.memory for each in self.known if each.memory.id == memory_id)

    def _stamp(self, event_id: str) -> Stamp:
        stamp = replace(self._workspace.stamp(self._here.history), id=event_id)
        return replace(stamp, commit=self._commit, branch=None) if self._commit else stamp


def _was_erased(rule: LearntRule, memory_id: str, retractions: Retractions) -> bool:
    said = (each.event.fingerprints for each in retractions.tombstones.values())
    return memory_id in retractions.erased or any(fingerprint(rule.draft.fact) in s for s in said)


def _newest(memory: MemoryState) -> RevisionRef:
    return RevisionRef(memory.id, memory.revisions[-1].id)
