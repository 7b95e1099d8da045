"""Decide what the log is told of a check.

A failed check belongs to the checkout that ran it. It is shared only if the files are committed,
HEAD is on the default branch, and HEAD descends from the last check that was recorded there.
"""

from datetime import datetime

from lorebus.checkout.citations import Parsed
from lorebus.checkout.collector import Collector
from lorebus.checkout.history import History
from lorebus.checkout.verifier import Examined, Ruling
from lorebus.domain.commands import Captured, ShareAnchor, ShareCheck
from lorebus.domain.expiry import shown_revision
from lorebus.domain.state import MemoryState
from lorebus.errors import Refused
from lorebus.limits import MAX_CITATIONS


def anchors_to_share(ruling: Ruling) -> list[tuple[ShareAnchor, str | None]]:
    """Return the anchors that this check captured, each with the commit that it used."""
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
    if not speaks_for_default(memory, ruling, history):
        return None
    captured = Captured(default_commit=history.head)
    if ruling.verdict == "valid" and _has_moved(decisive):
        places = tuple(each.place for each in decisive.examination.standing)
        sync = decisive.examination.value is not None
        try:
            captured = collector.collect(Parsed(places, ()), sync=sync)
        except Refused:
            # It moved to where it cannot be cited. It is still found from its old place.
            return None
    return ShareCheck(
        revision=ruling.revision,
        evidence_id=decisive.evidence.id,
        holds=ruling.verdict == "valid",
        captured=captured,
    )


def file_check_to_share(
    logged: MemoryState, ruling: Ruling, history: History, now: datetime
) -> ShareCheck | None:
    """Tell the log which wording of a shared file the default branch has, and whether it holds.

    No checkout needs that, but SQL and `stats` read the log alone.
    """
    revision, decisive = logged.revision(ruling.revision.id), ruling.decisive
    if not (revision and ruling.revision.filed) or logged.is_dropped:
        return None
    holds = ruling.is_served
    is_sure = holds or (ruling.verdict == "stale" and decisive and decisive.examination.sure)
    if not is_sure or (revision is shown_revision(logged, now) and revision.stale != holds):
        return None
    if not history.is_committed((ruling.revision.filed.path,)):
        return None
    if not speaks_for_default(logged, ruling, history):
        return None
    evidence_id = decisive.evidence.id if decisive else revision.id
    captured = Captured(default_commit=history.head)
    return ShareCheck(revision=revision, evidence_id=evidence_id, holds=holds, captured=captured)


def _is_news(memory: MemoryState, ruling: Ruling, decisive: Examined) -> bool:
    is_recorded = memory.default_revision == ruling.revision.id
    if ruling.verdict == "stale":
        return decisive.examination.sure and not (is_recorded and ruling.revision.stale)
    if ruling.verdict != "valid":
        return False
    is_known = is_recorded and not ruling.revision.stale and decisive.evidence.default_commit
    return not is_known or _has_moved(decisive)


def _has_moved(decisive: Examined) -> bool:
    """Whether to capture anew. Lines that gained a comment are not, so that it may change."""
    if len(decisive.examination.located) > MAX_CITATIONS:  # That would take a recall seconds.
        return False
    statuses = {each.status for each in decisive.examination.located}
    return "moved" in statuses and "changed" not in statuses and not decisive.evidence.replaced_by


def speaks_for_default(memory: MemoryState, ruling: Ruling, history: History) -> bool:
    """Return whether this check may be shared as that of the default branch."""
    if not history.is_on_default:
        return False
    if not history.descends(history.head, ancestor=memory.default_commit):
        return False
    paths = [path for each in ruling.examined for path in each.evidence.paths]
    if ruling.decisive:
        paths += (*ruling.decisive.evidence.paths, *ruling.decisive.examination.paths)
    return history.is_committed(tuple(dict.fromkeys(paths)))
