"""Evidence fails here. Was it ever true here, or does it belong to code that is elsewhere?

Only the first makes a memory stale. The second is an unmerged branch, a checkout that is behind,
or someone else's uncommitted work, and says nothing against the fact.
"""

from lorebus.domain.state import EvidenceSet
from lorebus.evidence.findings import examine
from lorebus.evidence.history import History


def was_true_here(history: History, evidence: EvidenceSet, fact: str) -> bool:
    if history.contains(evidence.default_commit):
        return True
    if not evidence.uncommitted and history.contains(evidence.commit):
        return True
    return (
        _is_out_of_sight(history, evidence.default_commit)
        or _was_reworked_here(history, evidence)
        or any(_holds_at(history, c, evidence, fact) for c in _versions(history, evidence))
    )


def breaking_commit(history: History, evidence: EvidenceSet, fact: str) -> str | None:
    """The commit since which the evidence has failed, if the history shows it."""
    versions = _versions(history, evidence)
    for newer, older in zip([None, *versions], versions, strict=False):
        if _holds_at(history, older, evidence, fact):
            return newer
    return None


def _is_out_of_sight(history: History, default_commit: str | None) -> bool:
    """It held on the default branch, and this clone lacks the history to say where that was."""
    if default_commit is None or history.is_behind(default_commit):
        return False
    return history.is_shallow or not (history.has_remote_refs or history.knows(default_commit))


def _was_reworked_here(history: History, evidence: EvidenceSet) -> bool:
    """It was captured in this very working tree, in a state that no commit of HEAD's keeps."""
    if evidence.checkout != history.checkout.id or history.is_behind(evidence.commit):
        return False
    if evidence.branch == history.branch:
        if history.edits(evidence.paths, since=history.fork_point(evidence.commit)):
            return True
    elif not (evidence.uncommitted and history.contains(evidence.commit)):
        return False
    return not history.is_committed(evidence.paths)


def _versions(history: History, evidence: EvidenceSet) -> list[str]:
    """The states that the cited files had here since the capture, newest first."""
    fork = history.fork_point(evidence.commit)
    return [*history.edits(evidence.paths, since=fork), *([fork] if fork else [])]


def _holds_at(history: History, commit: str, evidence: EvidenceSet, fact: str) -> bool:
    return examine(history.tree(commit), evidence.citations, fact, search=False).holds
