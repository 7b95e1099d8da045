"""Find the sessions behind a commit, and what each had been told.

A session is behind a commit that it made, and behind the first commit that has one of its edits,
whoever made that. An edit is known by its fingerprints, so it is found in any clone and after a
rebase or a squash. Where an amend or a conflict has changed its lines, this worktree's reflog tells
which commit this one used to be.
"""

import asyncio
from collections import defaultdict
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime, timedelta
from functools import cache, partial
from itertools import pairwise
from pathlib import Path

from lorebus.checkout.edit_watch import changes_of, reflog
from lorebus.checkout.fingerprints import file_key
from lorebus.checkout.git import OFFLINE, ask_git
from lorebus.checkout.history import History
from lorebus.domain.events import BriefingGiven, Edit, Event, MemoryVerified, SessionReported
from lorebus.domain.state import MemoryState, Revision
from lorebus.errors import Refused
from lorebus.log.codec import Unknown, log_entry
from lorebus.memory.present import unchecked
from lorebus.memory.workspace import Inspection, Workspace
from lorebus.node_api.questions.log import LogFilter, ReadLog
from lorebus.node_api.questions.lookup import Lookup
from lorebus.results import Memory, Provenance, SessionBehind

# An edit that has lain uncommitted for longer is taken to have been given up.
LONGEST_WAIT = timedelta(days=90)
CLOCK_SLACK = timedelta(seconds=60)
MAX_REFLOG_ENTRIES = 5_000
MAX_VERSIONS = 20
MAX_EARLIER_COMMITS = 20
# For a larger commit, every report of those days is read.
MAX_SOUGHT_HASHES = 1_000
MAX_ECHOED_CHARS = 100

_TELLING = ("briefing-given", "session-reported", "memory-verified")

# With its author.
_Logged = tuple[str, Event]


async def why(workspace: Workspace, name: str) -> Provenance:
    history = Inspection(workspace).history
    versions = await asyncio.to_thread(_versions, history, name)
    hashes = {each for version in versions for each in (version.id, *version.paths)}
    hashes = hashes if len(hashes) <= MAX_SOUGHT_HASHES else set()
    since = min(each.written_at for each in versions) - LONGEST_WAIT
    wanted = LogFilter(types=("session-reported",), hashes=tuple(hashes), since=since)
    candidates = await _read(workspace, wanted)
    last = await asyncio.to_thread(_last_part_of_each, versions, candidates)
    sessions = tuple({str(report.session) for _, report in last})
    events = await _read(workspace, LogFilter(types=_TELLING, sessions=sessions)) if last else []
    behind = []
    for author, report in last:
        own = [e for who, e in events if (who, e.session) == (author, report.session)]
        told = [each for each in own if _came_before(each, report)]
        behind.append(
            SessionBehind(
                id=str(report.session),
                agent=report.agent,
                author=author,
                committed=bool(report.commits),
                memories=await _memories(workspace, told),
            )
        )
    return Provenance(sessions=behind, commit=versions[0].id)


class _Commit:
    def __init__(self, history: History, commit: str) -> None:
        self.id, self._history, self._root = commit, history, history.checkout.root
        self._changes_of = cache(partial(changes_of, self._root))
        # By their keys.
        self.paths = {file_key(path): path for path in self._changes_of(commit)}
        header = ("log", "-1", "--no-show-signature", "--format=%at %ct", commit, "--")
        stamps = (ask_git(self._root, *OFFLINE, *header) or "").split() or ["0"]
        times = [datetime.fromtimestamp(min(int(each), 2**33), UTC) for each in stamps]
        self.written_at, self._committed_at = min(times), max(times)

    def has_work_of(self, report: SessionReported) -> bool:
        if self.id in report.commits:
            return True
        if report.at > self._committed_at + CLOCK_SLACK:
            return False
        edits = [each for each in report.edits if self._holds(self.id, each)]
        if not edits or self._history.descends(report.commit, ancestor=self.id):
            return False
        return not all(self._was_committed_before(each, report) for each in edits)

    def _holds(self, commit: str, edit: Edit) -> bool:
        change = self._changes_of(commit).get(self.paths.get(edit.file, ""))
        return bool(change and change.holds(edit))

    def _was_committed_before(self, edit: Edit, report: SessionReported) -> bool:
        """Whether an earlier commit took the edit, so that this one only has the same lines."""
        options = ("--first-parent", f"--max-count={MAX_EARLIER_COMMITS}", "--ignore-missing")
        since = f"--since=@{int((report.at - CLOCK_SLACK).timestamp())} +0000"
        # A report of a commit stands at that commit, and one of an edit at the commit before.
        start = [f"^{report.commit}{'^' * bool(report.commits)}"] if report.commit else []
        span = (since, f"{self.id}^", *start, "--", self.paths[edit.file])
        earlier = ask_git(self._root, *OFFLINE, "--literal-pathspecs", "rev-list", *options, *span)
        return any(self._holds(each, edit) for each in (earlier or "").split())


def _versions(history: History, name: str) -> list[_Commit]:
    """Return a commit, and those that it was made from by an amend, a rebase or a cherry-pick."""
    root = history.checkout.root
    found, entries = [_resolved(root, name)], reflog(root, MAX_REFLOG_ENTRIES)
    for number, (entry, before) in enumerate(pairwise(entries)):
        if entry.commit not in found or entry.commit == before.commit:
            continue
        if entry.action.startswith("commit (amend)"):
            found.append(before.commit)
        elif entry.action.startswith(("rebase", "pull", "cherry-pick")):
            same = (e for e in entries[number + 1 :] if e.authorship == entry.authorship)
            found += [
                commit
                for commit in dict.fromkeys(each.commit for each in same)
                if commit not in found and not _are_in_line(history, commit, entry.commit)
            ]
    return [_Commit(history, each) for each in list(dict.fromkeys(found))[:MAX_VERSIONS]]


def _are_in_line(history: History, one: str, other: str) -> bool:
    return history.descends(one, ancestor=other) or history.descends(other, ancestor=one)


def _resolved(root: Path, name: str) -> str:
    asking = ("rev-parse", "--verify", "--quiet", "--end-of-options", f"{name}^{{commit}}")
    if "\0" in name or not (commit := ask_git(root, *OFFLINE, *asking)) or "\n" in commit:
        raise Refused(
            f"This clone has no commit '{name[:MAX_ECHOED_CHARS]}'.\n"
            "Give one commit's id or name, or run `git fetch`."
        )
    has_parent = (
        "\nparent " in str(ask_git(root, "cat-file", "commit", commit)).partition("\n\n")[0]
    )
    if has_parent and not ask_git(root, "rev-parse", "--verify", "--quiet", f"{commit}^"):
        raise Refused(
            "This clone is shallow, and cannot tell what that commit changed.\n"
            "Run `git fetch --deepen=1`."
        )
    return commit


async def _read(workspace: Workspace, wanted: LogFilter) -> list[_Logged]:
    page = await workspace.view.ask(ReadLog(workspace.repo, wanted))
    applied = (each.message for each in page.rows if each.disposition == "applied")
    entries = filter(None, (log_entry(each, workspace.repo) for each in applied))
    return [(each.author, each.event) for each in entries if not isinstance(each.event, Unknown)]


def _last_part_of_each(
    versions: Sequence[_Commit], candidates: Sequence[_Logged]
) -> list[tuple[str, SessionReported]]:
    """Return, for each session behind the commit, the last report of its work on that."""
    reports = defaultdict[tuple[str, str], list[SessionReported]](list)
    for author, each in candidates:
        if isinstance(each, SessionReported) and each.session:
            reports[author, each.session].append(each)
    found = []
    for (author, _), own in reports.items():
        newest_first = sorted(own, key=lambda each: each.at, reverse=True)
        parts = (each for each in newest_first if any(v.has_work_of(each) for v in versions))
        found += [(author, last)] if (last := next(parts, None)) else []
    return sorted(found, key=lambda each: each[1].at)


def _came_before(event: Event, last: SessionReported) -> bool:
    """Whether it was told before the commit. After an edit, that is until HEAD moved."""
    return event.at <= last.at or (event.commit == last.commit and not last.commits)


async def _memories(workspace: Workspace, events: Sequence[Event]) -> list[Memory]:
    """Return each revision as it read, in the order of telling. An erased one is left out."""
    told = [each for event in sorted(events, key=lambda e: e.at) for each in _told(event)]
    ids, now = tuple({memory_id for memory_id, *_ in told}), workspace.now()
    answers = await workspace.unfollowed.view.ask(Lookup(workspace.repo, now, ids, is_exact=True))
    entries = {memory_id: found[0] for memory_id, found in zip(ids, answers, strict=True) if found}
    memories = {}
    for memory_id, revision_id, at in told:
        if entry := entries.get(memory_id):
            revision = revision_meant(entry.memory, revision_id, at)
            memories[revision.id] = unchecked(entry, now, revision)
    return list(memories.values())


def _told(event: Event) -> Iterator[tuple[str, str | None, datetime]]:
    if isinstance(event, BriefingGiven):
        revisions = dict(zip(event.memory_ids, event.revision_ids, strict=False))
        yield from ((each, revisions.get(each), event.at) for each in event.memory_ids)
    elif isinstance(event, SessionReported):
        yield from ((each.memory_id, each.revision, event.at) for each in event.used)
        yield from ((each, None, event.at) for each in event.warned)
    elif isinstance(event, MemoryVerified) and event.cause == "used" and event.holds:
        yield event.memory_id, event.revision_id, event.at


def revision_meant(memory: MemoryState, revision_id: str | None, at: datetime) -> Revision:
    """Return the revision that is named, or else the newest of that time."""
    revisions = memory.revisions
    by_then = (each for each in reversed(revisions) if each.created_at <= at)
    return (revision_id and memory.revision(revision_id)) or next(by_then, revisions[0])
