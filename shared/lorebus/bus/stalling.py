"""Notice that we read from a replica which has fallen behind. Its heartbeats do not say so."""

from lorebus.bus.link import Interrupted, Link
from lorebus.bus.streams import stream_state

# A log that stays quiet is asked about ever more seldom, down to once in so many.
MAX_HEARTBEATS_BETWEEN_CHECKS = 16


class StallCheck:
    def __init__(self, link: Link, repo: str, position: int, *, is_replicated: bool) -> None:
        self._link, self._repo, self._is_replicated = link, repo, is_replicated
        self.reached(position)

    def reached(self, position: int) -> None:
        self._position, self._is_behind = position, False
        self._heartbeats, self._next_check = 0, 1

    async def on_heartbeat(self) -> None:
        """Raise if the leader had more at the last heartbeat, and none of it has come since."""
        if self._is_behind:
            raise Interrupted("the replica that was being read has fallen behind")
        self._heartbeats += 1
        if self._is_replicated and self._heartbeats >= self._next_check:
            self._next_check += min(self._heartbeats, MAX_HEARTBEATS_BETWEEN_CHECKS)
            stream = await stream_state(self._link, self._repo)
            self._is_behind = stream.last_position > self._position
