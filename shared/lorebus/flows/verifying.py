"""Check memories against the working tree, and gather what that gives the log to record."""

from msgspec.structs import replace

from lorebus.domain.commands import Command, Use
from lorebus.domain.decide import decide, use_id
from lorebus.domain.events import Event
from lorebus.domain.expiry import live_revisions
from lorebus.domain.state import Entry
from lorebus.evidence.sharing import anchors_to_share, check_to_share
from lorebus.evidence.verifier import Ruling
from lorebus.flows import presenting
from lorebus.flows.workspace import Inspection, Workspace
from lorebus.results import Memory
from lorebus.view.questions import Relay


class Verification:
    """Blocking, but for `record`."""

    def __init__(self, workspace: Workspace, *, search_seconds: float | None) -> None:
        self.now = workspace.now()
        self._workspace, self._here = workspace, Inspection(workspace, search_seconds)
        self._events: list[Event] = []

    def judge(self, entry: Entry) -> list[Ruling]:
        """One ruling, or several where rival corrections of the memory all hold here."""
        live = live_revisions(entry.memory, self.now)
        ruling = self._here.verifier.judge(live)
        self._share(entry, ruling)
        if not (entry.conflicts and ruling.is_served):
            return [ruling]
        pairs = [{side.revision_id for side in conflict.sides} for conflict in entry.conflicts]
        rivals = (each for each in live if {each.id, ruling.revision.id} in pairs)
        return [ruling, *(r for r in map(self._here.verifier.rule_on, rivals) if r.is_served)]

    def present(self, entry: Entry, ruling: Ruling) -> Memory:
        return presenting.checked(entry, ruling, self.now, self._here.history)

    def note_use(self, entry: Entry, ruling: Ruling) -> None:
        event_id = use_id(ruling.revision, self._workspace.stamp(None))
        if event_id not in self._workspace.recorded_uses:
            self._workspace.recorded_uses.add(event_id)
            self._decide(Use(revision=ruling.revision), entry)

    async def record(self) -> None:
        """The node publishes these, so that the caller does not wait for the disk."""
        if self._events:
            await self._workspace.view.ask(Relay(self._workspace.repo, tuple(self._events)))

    def _share(self, entry: Entry, ruling: Ruling) -> None:
        for anchor, commit in anchors_to_share(ruling):
            stamp = replace(self._workspace.stamp(None), commit=commit)
            self._events += decide(anchor, entry.memory, stamp)
        if check := check_to_share(entry.memory, ruling, self._here.history, self._here.collector):
            self._decide(check, entry)

    def _decide(self, command: Command, entry: Entry) -> None:
        self._events += decide(command, entry.memory, self._workspace.stamp(self._here.history))
