"""Turn what the view found about a revision into the conflicts to raise."""

from collections.abc import Sequence

from lorebus.domain.commands import RaiseConflict
from lorebus.domain.state import RevisionRef
from lorebus.view.questions import Related

# A vague fact can seem to contradict many. The nearest few are enough to get it looked at.
MAX_CONFLICTS_RAISED = 3


def conflicts_with(later: RevisionRef, related: Sequence[Related]) -> list[RaiseConflict]:
    rivals = [each for each in related if each.kind == "conflict"][:MAX_CONFLICTS_RAISED]
    return [RaiseConflict(later=later, earlier=each.ref, reason=each.why) for each in rivals]
