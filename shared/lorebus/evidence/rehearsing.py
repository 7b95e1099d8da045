"""Judge memories before anyone asks for them, so that a recall finds their support judged.

This serves nothing and shares nothing. A recall still reads and verifies every citation.
"""

from collections.abc import Iterable

from lorebus.domain.state import INSTRUCTION, Revision
from lorebus.evidence.anchoring import Tree
from lorebus.evidence.findings import examine
from lorebus.evidence.support import MAX_EXCERPTS, Support
from lorebus.evidence.verifier import Examined, Ruling


def rehearse(tree: Tree, support: Support, revisions: Iterable[Revision]) -> None:
    """What does not hold where it was is passed over, as that would take git and a search."""
    # An imported rule is its own evidence, and has no excerpt.
    for revision in (each for each in revisions if each.origin != INSTRUCTION):
        examined = [
            Examined(each, examine(tree, each.citations, revision.fact, search=False))
            for each in revision.current_evidence
            if each.anchored
        ]
        if examined and all(each.finding.holds for each in examined):
            cited = Ruling(revision, "valid", examined[0], examined=examined).cited
            support.doubt(revision, cited)
            for _, located in cited[:MAX_EXCERPTS]:
                support.excerpt(revision, located.place)
