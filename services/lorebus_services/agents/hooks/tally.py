"""What one hook has to report to the log. It recalls more than it has room to tell."""

from collections.abc import Callable, Iterable, Iterator, Sequence

from lorebus.hook_lore import HookLore
from lorebus.results import Memory, Recalled


class Tally:
    def __init__(self) -> None:
        self._found: list[Memory] = []
        self.for_task: set[str] = set()
        self.withheld: list[Memory] = []
        self.warned: list[str] = []
        # The rules with the files that they find left behind, and the files that were checked.
        self._omissions: set[tuple[str, str]] = set()
        self.checked: Sequence[str] = ()

    def note_recall(self, found: Recalled) -> None:
        self._found += found.memories
        self.withheld += found.needs_review

    def note_omissions(self, rule: str, paths: Iterable[str]) -> None:
        self._omissions.update((rule, path) for path in paths)

    async def record(
        self, lore: HookLore, text: str, briefed: Sequence[Memory], has: Callable[[Memory], bool]
    ) -> None:
        """Report as used what bore on the work, if the agent `has` it from any hook."""
        size = len(text.encode())
        if briefed:
            await lore.record_briefing(briefed, size=size)
        await lore.record_told(
            list(filter(has, self._found)),
            for_task=self.for_task,
            withheld=self.withheld,
            warned=self.warned,
            size=0 if briefed else size,
        )
        behind = {path for each in self.withheld if each.sync for path in _unchanged(each)}
        await lore.record_omissions(self._omissions, set(self.checked) - behind)


def _unchanged(rule: Memory) -> Iterator[str]:
    """Yield the files of a broken rule that have not followed, whatever else was edited there."""
    has_value = any(each.value for each in rule.citations)
    for each in rule.citations:
        if each.old == each.new or (has_value and (each.value or "") in (each.old or "")):
            yield each.path
