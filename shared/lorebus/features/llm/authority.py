"""What a language model may do to a memory with nobody watching, and why it may not."""

import secrets
from collections.abc import Sequence
from datetime import datetime

import msgspec

from lorebus.checkout.anchors import Tree
from lorebus.checkout.history import History
from lorebus.checkout.verifier import Ruling, Verifier, secret_in, speaks_for_default
from lorebus.domain.citation import Citation
from lorebus.domain.events import MemoryPinned, MemoryVerified, Stating
from lorebus.domain.expiry import LIFETIME, live_revisions
from lorebus.domain.state import INSTRUCTION, EvidenceSet, MemoryState, Revision
from lorebus.errors import Refused
from lorebus.features.llm.endpoint import AGENT_PREFIX
from lorebus.features.llm.opinion import Question, question_on
from lorebus.features.llm.results import Action
from lorebus.language.words import query_words
from lorebus.log.codec import LogEntry

# A model that disputes more than so many valid memories, and more than half, is not believed.
MAX_DISPUTED_ALONE = 3

_RENEWING = ("used", "confirmed", "restated")

# Of the shorter one's words, a fact and its correction share at least so many.
MIN_KEPT_WORDS = 1 / 3


class Case(msgspec.Struct, frozen=True):
    memory: MemoryState
    ruling: Ruling
    question: Question

    @classmethod
    def of(cls, memory: MemoryState, ruling: Ruling, tree: Tree) -> "Case":
        return cls(memory, ruling, question_on(ruling, tree))

    @property
    def is_valid(self) -> bool:
        return self.ruling.verdict == "valid"

    @property
    def may_live_on_a_model(self) -> bool:
        """Whether a model has ever written or renewed it."""
        revision = self.ruling.revision
        witnessed = any(f"/{AGENT_PREFIX}" in each for each in revision.witnesses)
        return not self.memory.is_lasting and (witnessed or revision.agent.startswith(AGENT_PREFIX))


def why_not_asked(case: Case, tree: Tree) -> str | None:
    revision, decisive = case.ruling.revision, case.ruling.decisive
    if revision.origin == INSTRUCTION:
        return "It is an imported instruction, which follows its file."
    if revision.kind == "episodic":
        return "It tells of what happened, which today's code cannot settle."
    if decisive is None or secret_in(revision):
        return "Its words hold a secret, so it is not sent."
    if decisive.finding.disagrees:
        return "Its places disagree. It is the code that needs mending."
    located = decisive.finding.located
    if any(each.status != "missing" and tree.is_ignored(each.place.path) for each in located):
        return "git ignores a file that it cites, so it is not sent."
    if any(each.out_of_sight for each in located):
        return "This checkout leaves out a file that it cites."
    if case.is_valid and not any(each.now for each in case.question.places):
        return "It cites no text to read."
    return None


def is_unused(events: Sequence[LogEntry], now: datetime) -> bool:
    """Whether it would have expired, had no model renewed it. One that a model made gets a life."""
    renewals = (
        min(entry.recorded_at, event.at)
        for number, entry in enumerate(events)
        if isinstance(event := entry.event, Stating | MemoryPinned | MemoryVerified)
        if not isinstance(event, MemoryVerified) or event.cause in _RENEWING
        if number == 0 or not event.agent.startswith(AGENT_PREFIX)
    )
    return all(now >= time + LIFETIME for time in renewals)


def why_not_done(case: Case, action: Action, history: History, now: datetime) -> str | None:
    """Mending a stale memory keeps it as it was for other checkouts. All else reaches everyone."""
    memory, ruling, decisive = case.memory, case.ruling, case.ruling.decisive
    if decisive is None or (ruling.verdict == "stale" and action != "retire"):
        return None
    if not speaks_for_default(memory, ruling, decisive, history):
        return "That reaches everyone, so it waits for committed code on the default branch."
    if action == "confirm":
        return None
    if memory.pinned and (action == "retire" or case.is_valid):
        return "It is pinned, so that is for a person to decide."
    if case.question.is_partial or not decisive.finding.sure:
        return "The model may not have seen the code that shows it."
    if action == "retire" and live_revisions(memory, now)[0].id != ruling.revision.id:
        return "A newer revision of it belongs to another branch."
    return None


def overrules(case: Case, action: Action) -> bool:
    """Whether only the model's word is behind a change that cannot be undone."""
    if action == "retire":
        return any(each.status != "missing" for each in case.question.places)
    return action == "correct" and case.is_valid


def is_believable(*, disputed: int, upheld: int) -> bool:
    return disputed <= max(MAX_DISPUTED_ALONE, upheld)


# The checks that every reader makes of a fact, made before a model's words are stored.
#
# A person's unsupported fact is stored and withheld, for that person to settle.
# A model's is refused.


def require_same_topic(fact: str, correction: str) -> None:
    """Vague words contradict no code, and so would pass every other check."""
    old, new = ({word.whole for word in query_words(each)} for each in (fact, correction))
    if len(old & new) < max(1, MIN_KEPT_WORDS * min(len(old), len(new))):
        raise Refused("That is another fact, not a correction of this one.")


def require_support(
    verifier: Verifier, subject: str, fact: str, citations: Sequence[Citation], now: datetime
) -> None:
    evidence = (EvidenceSet(id="", citations=tuple(citations)),) if citations else ()
    proposed = Revision(
        id=secrets.token_hex(),  # Doubts are remembered by id, whichever verifier had them.
        number=0,
        fact=fact,
        subject=subject,
        reason="",
        kind="semantic",
        author="",
        agent="",
        created_at=now,
        renewed_at=now,
        evidence=evidence,
    )
    if not (ruling := verifier.rule_on(proposed)).is_served:
        raise Refused(f"The code does not bear it out: {ruling.why}.")
