"""What the hooks of coding agents need beyond the documented API."""

from collections.abc import Collection, Sequence

from lorebus.domain.events import Edit
from lorebus.lore import Lore, file_rules
from lorebus.memory import recall, reports
from lorebus.memory.workspace import Inspection
from lorebus.results import Finding, Memory


class HookLore(Lore):
    """A `Lore` for the few calls of one hook, which look at the shared folder only once.

    It shares the connections of the `Lore` that it is made from, so only that one is closed.
    """

    def __init__(self, lore: Lore) -> None:
        vars(self).update(vars(lore))
        self._workspace = self._workspace.following()

    async def outdated_instructions(self) -> list[Finding]:
        """Return the dead references in the instruction files that this agent loads by itself."""
        return await file_rules(self._workspace, Inspection(self._workspace)).outdated()

    async def has_moved_code(self, paths: Sequence[str]) -> bool:
        """Whether cited code has moved into these files, given from the checkout's root.

        After a large pull the first call can take seconds. So can a recall that follows moves.
        """
        return await recall.has_moved_code(await self._ready(), paths)

    async def record_told(
        self,
        memories: Sequence[Memory],
        *,
        for_task: Collection[str] = (),
        withheld: Sequence[Memory] = (),
        warned: Sequence[str] = (),
        size: int = 0,
    ) -> None:
        """Log the use of these, of which a query brought those whose ids are in `for_task`.

        `withheld` is what the recalls had in `needs_review`, and `warned` has the ids of the rules
        that the session was told it had broken. `size` is the bytes that were injected.
        """
        await reports.record_told(await self._ready(), memories, for_task, withheld, warned, size)

    async def record_edits(self, edits: Sequence[Edit], commits: Sequence[str] = ()) -> None:
        """Log the fingerprints of what this session has changed, and its commits, for `why`."""
        await reports.record_edits(await self._ready(), edits, commits)

    async def record_omissions(
        self, found: Collection[tuple[str, str]], changed: Collection[str]
    ) -> None:
        """Log each rule's id with a file that it finds left behind, once `changed` were checked."""
        await reports.record_omissions(await self._ready(), found, changed)
