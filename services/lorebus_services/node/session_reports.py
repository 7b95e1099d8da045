"""Gather what callers report of a session into few events, in which each use stands once."""

import asyncio
from collections import OrderedDict, defaultdict
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime, time

from msgspec.structs import replace

from lorebus.base.lru import Lru, keep_recent
from lorebus.domain import usage
from lorebus.domain.commands import Stamp, Use
from lorebus.domain.decide import decide
from lorebus.domain.events import Event, SessionReported, Told
from lorebus.domain.ledger import Ledger
from lorebus.domain.state import RevisionRef
from lorebus.node_api.questions.log import LogFilter

# Of one that was dropped and goes on, the log is asked again.
MAX_OPEN_OCCASIONS = 64
MAX_RENEWALS_BYTES = 2 * 2**20

# Gives a repository's reports that are in the log already.
ReadReports = Callable[[str, LogFilter], Awaitable[list[SessionReported]]]


@dataclass
class _Occasion:
    """The revisions that were reported for one session, or for one agent's day without one."""

    used: set[str] = field(default_factory=set)
    # Those that an earlier node published, once the log has been asked.
    in_the_log: set[str] | None = None


class SessionReports:
    def __init__(self, read_reports: ReadReports) -> None:
        self._read_reports = read_reports
        # By repository, one for each session and each commit at which it stood.
        self._held: defaultdict[str, dict[object, SessionReported]] = defaultdict(dict)
        self._occasions: OrderedDict[tuple[str, str, str], _Occasion] = OrderedDict()
        # The renewals that the view may not have yet.
        self._renewed = Lru[bool](MAX_RENEWALS_BYTES)
        self._turn = asyncio.Lock()

    @property
    def repos(self) -> list[str]:
        return list(self._held)

    def add(self, report: SessionReported, ledger: Ledger | None) -> list[Event]:
        """Hold a report. Return the renewals that it calls for, which take their uses' place."""
        known, renewals, used = self._occasion(report).used, list[Event](), list[Told]()
        for told in report.used:
            is_logged = ledger and usage.use_id(told.revision, report) in ledger.event_ids
            if not (told.revision in known or is_logged):
                known.add(told.revision)
                renewal = self._renewal(report, told, ledger)
                renewals += renewal
                used += [] if renewal else [told]
        report = replace(report, used=tuple(used))
        has_no_log = ledger is not None and not ledger.memories and not report.edits
        if not usage.is_empty(report) and (report.commits or not has_no_log):
            held, key = self._held[report.repo], (*_whose(report), report.commit, report.commits)
            held[key] = usage.joined(held[key], report) if key in held else report
        return renewals

    async def take(self, repo: str, *, of_sessions: bool) -> Sequence[Event]:
        """Return what is held and let go of it: all, or only what came without a session."""
        held = self._held.pop(repo, {})
        if not of_sessions and (kept := {k: each for k, each in held.items() if each.session}):
            self._held[repo] = kept
        due = [each for each in held.values() if of_sessions or not each.session]
        async with self._turn:
            return [part for each in due for part in usage.within_limits(await self._new(each))]

    async def _new(self, report: SessionReported) -> SessionReported:
        """Leave out the uses that were published before this node began."""
        occasion = self._occasion(report)
        if report.used and occasion.in_the_log is None:
            earlier = await self._read_reports(report.repo, _same_occasion(report))
            same = (each for each in earlier if _whose(each) == _whose(report))
            occasion.in_the_log = {told.revision for each in same for told in each.used}
        logged = occasion.in_the_log or ()
        return replace(report, used=tuple(t for t in report.used if t.revision not in logged))

    def _renewal(self, report: SessionReported, told: Told, ledger: Ledger | None) -> list[Event]:
        side = ledger and ledger.find(RevisionRef(told.memory_id, told.revision))
        day = (report.repo, told.revision, report.at.date())
        if not side or side[0].forgotten or self._renewed.get(day):
            return []
        if not usage.needs_renewal(*side, report.at):
            return []
        self._renewed.keep(day, True)
        stamp = Stamp(**{name: getattr(report, name) for name in Stamp.__struct_fields__})
        return decide(Use(revision=side[1], for_task=told.for_task), side[0], stamp)

    def _occasion(self, report: SessionReported) -> _Occasion:
        key = _whose(report)
        occasion = self._occasions.get(key) or _Occasion()
        return keep_recent(self._occasions, key, occasion, most=MAX_OPEN_OCCASIONS)


def _whose(report: SessionReported) -> tuple[str, str, str]:
    return report.repo, report.agent, usage.occasion(report)


def _same_occasion(report: SessionReported) -> LogFilter:
    wanted = LogFilter(types=("session-reported",), agents=(report.agent,))
    if report.session:
        return replace(wanted, sessions=(report.session,))
    midnight = datetime.combine(min(report.at, datetime.now(UTC)), time(), UTC)
    return replace(wanted, since=midnight)
