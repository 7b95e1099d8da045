"""The checks that every reader makes of a fact, made before a model's words are stored.

A person's unsupported fact is stored and withheld, for that person to settle. A model's is refused.
"""

import secrets
from collections.abc import Sequence
from datetime import datetime

from lorebus.domain.citation import Citation
from lorebus.domain.state import EvidenceSet, Revision
from lorebus.errors import Refused
from lorebus.evidence.verifier import Verifier
from lorebus.meaning.words import query_words

# Of the shorter one's words, a fact and its correction share at least so many.
MIN_KEPT_WORDS = 1 / 3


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
