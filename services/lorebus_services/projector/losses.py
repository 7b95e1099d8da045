"""Find the events that a view holds and the log has lost, by comparing them during a replay.

An event is lost if no message has its id, or if the first that has it says something else. The
events of erased memories are not lost: the fold leaves them out.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator

from msgspec.structs import replace

from lorebus.domain.retractions import Retractions
from lorebus.log.codec import SetAside, Unknown, read_event, trimmed_event
from lorebus_services.projector.rows import KEPT, Held, LogRow


class Comparison:
    def __init__(self) -> None:
        # By event id, until the log shows the same: a hash of its payload, and its `order_ns`.
        self._awaited: dict[str, tuple[int, int]] = {}
        # By event id: the positions of the messages that have its id, if the first one differs.
        self._altered: dict[str, list[int]] = {}
        # By memory id: the old and the new `order_ns` of events that the log now has later.
        self._moved: defaultdict[str, list[tuple[int, int]]] = defaultdict(list)

    def expect(self, events: Iterable[Held]) -> None:
        for each in events:
            content = _hashed(each.message.data.decode()), each.message.order_ns or 0
            self._awaited.setdefault(each.id, content)

    def see(self, rows: Iterable[LogRow]) -> None:
        """Give it the rows that the log folds to."""
        for row in rows:
            if row.id is None or (awaited := self._awaited.get(row.id)) is None:
                continue
            if row.id in self._altered or _hashed(row.payload) != awaited[0]:
                self._altered.setdefault(row.id, []).append(row.position)
            elif row.disposition in KEPT:
                del self._awaited[row.id]
                if row.order_ns > awaited[1] and row.memory_id:
                    self._moved[row.memory_id].append((awaited[1], row.order_ns))

    @property
    def is_whole(self) -> bool:
        return not self._awaited

    def lost_among(self, events: Iterable[Held], retractions: Retractions) -> Iterator[Held]:
        """Give it the expected events again, once the log is read."""
        for each in events:
            if self._awaited.pop(each.id, None) and not _is_erased(each, retractions):
                message = replace(each.message, order_ns=self._order_of(each))
                yield replace(each, lost=True, message=message)

    def altered(self, lost: Iterable[Held]) -> set[int]:
        """The positions of the messages that stand in the way of these."""
        return {position for each in lost for position in self._altered.get(each.id, ())}

    def _order_of(self, held: Held) -> int:
        """It must still follow its memory's earlier events, if those were published anew."""
        own = held.message.order_ns or 0
        moves = (move for each in held.memory_ids for move in self._moved.get(each, ()))
        return max([own, *(new + 1 for old, new in moves if old < own)])


def _hashed(payload: str) -> int:
    """Hash what a backup and a restore leave of it: no line breaks, and no uncited words."""
    payload = trimmed_event(payload.encode()).decode()
    return hash(payload.strip().replace("\n", " ").replace("\r", " "))


def _is_erased(held: Held, retractions: Retractions) -> bool:
    event = read_event(held.message.data)
    if isinstance(event, Unknown):
        return event.about in retractions.erased
    return isinstance(event, SetAside) or retractions.erases(
        event, held.message.receipt.time_of(event)
    )
