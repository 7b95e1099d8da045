"""What a checkout may tell everyone about a memory that it has checked.

A failed check belongs to the checkout that ran it. It is shared only if the files are committed,
HEAD is on the default branch, and HEAD descends from the last check that was recorded there.
"""

from lorebus.domain.commands import Captured, ShareAnchor, ShareCheck
from lorebus.domain.state import MemoryState
from lorebus.errors import Refused
from lorebus.evidence.collect import Collector
from lorebus.evidence.history import History
from lorebus.evidence.parsing import Parsed
from lorebus.evidence.verifier import Examined, Ruling


def anchors_to_share(ruling: Ruling) -> list[tuple[ShareAnchor, str | None]]:
    """Each with the commit at which it was captured."""
    return [
        (
            ShareAnchor(revision=ruling.revision, evidence_id=e.evidence.id, captured=e.anchored),
            e.evidence.commit,
        )
        for e in ruling.examined
        if e.anchored
    ]


def check_to_share(
    memory: MemoryState, ruling: Ruling, history: History, collector: Collector
) -> ShareCheck | None:
    decisive = ruling.decisive
    if decisive is None or decisive.anchored or not _is_news(memory, ruling, decisive):
        return None
    if not speaks_for_default(memory, ruling, decisive, history):
        return None
    captured = Captured(default_commit=history.head)
    if ruling.verdict == "valid" and _has_moved(decisive):
        places = tuple(each.place for each in decisive.finding.located)
        try:
            captured = collector.collect(Parsed(places, ()), sync=_keeps_value(decisive))
        except Refused:
            # It moved to where it cannot be cited. It is still found from its old place.
            return None
    return ShareCheck(
        revision=ruling.revision,
        evidence_id=decisive.evidence.id,
        holds=ruling.verdict == "valid",
        captured=captured,
    )


def _is_news(memory: MemoryState, ruling: Ruling, decisive: Examined) -> bool:
    is_recorded = memory.default_revision == ruling.revision.id
    if ruling.verdict == "stale":
        return decisive.finding.sure and not (is_recorded and ruling.revision.stale)
    if ruling.verdict != "valid":
        return False
    is_known = is_recorded and not ruling.revision.stale and decisive.evidence.default_commit
    return not is_known or _has_moved(decisive)


def _has_moved(decisive: Examined) -> bool:
    """A line that gained a comment is left alone, so that the comment stays free to change."""
    statuses = {each.status for each in decisive.finding.located}
    return "moved" in statuses and "changed" not in statuses and not decisive.evidence.replaced_by


def _keeps_value(decisive: Examined) -> bool:
    return decisive.finding.located[0].value is not None


def speaks_for_default(
    memory: MemoryState, ruling: Ruling, decisive: Examined, history: History
) -> bool:
    if not history.is_on_default:
        return False
    if not history.descends(history.head, ancestor=memory.default_commit):
        return False
    paths = (path for each in (decisive, *ruling.examined) for path in each.evidence.paths)
    return history.is_committed(tuple(dict.fromkeys((*paths, *decisive.finding.paths))))
