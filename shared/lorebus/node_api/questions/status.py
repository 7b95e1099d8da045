"""Questions about how the node, a view and a team's bus stand."""

from datetime import datetime

import msgspec

from lorebus.base.version import Build
from lorebus.domain.overlay import Mistake
from lorebus.log.address import BusAddress
from lorebus.node_api.protocol import Question


class NodeInfo(msgspec.Struct, frozen=True, kw_only=True):
    pid: int
    build: Build
    bus: BusAddress
    bus_pid: int
    bus_version: tuple[int, int, int]


class GetNodeInfo(Question[NodeInfo], frozen=True, tag="hello"):
    """Which code the node runs, and where its bus is."""


class ListRepositories(Question[list[str]], frozen=True, tag="repositories"):
    """The names of all that this home has a log of, or a team for."""


class LoadModels(Question[str], frozen=True, tag="model-trouble"):
    """Load the model. The answer is why it cannot be, and empty if it is loaded."""


class TeamState(msgspec.Struct, frozen=True, kw_only=True):
    """How this machine stands with a team's bus."""

    online: bool
    trouble: str | None
    # When the view was last level with it.
    synced_at: datetime | None
    may_read: bool
    may_write: bool
    # Writes that wait for it, and writes that it refused.
    queued: int
    refused: int


class SyncStatus(msgspec.Struct, frozen=True):
    """What may make an answer less than whole."""

    team: TeamState | None = None
    # Events that the log has lost. The view holds them, and they count.
    lost_events: int = 0
    # The files of the checkout's shared folder that give no memory.
    mistakes: tuple[Mistake, ...] = ()


class GetSyncStatus(Question[SyncStatus], frozen=True, tag="how-it-stands"):
    """How the view stood at the last answer. The bus is not asked."""

    repo: str
    overlay: str = ""


class ViewStatus(msgspec.Struct, frozen=True, kw_only=True):
    path: str
    lag: int
    # Memories that wait for their vectors, and are searched by keyword until then.
    unembedded: int
    position: int
    events: int
    set_aside: int
    # Positions at which the log holds no message, less the events that were restored.
    gaps: int
    memories: dict[str, int]
    # The file that holds the events which the log has lost, and how many they are.
    replaced: str | None
    lost_events: int = 0
    # Messages of erased memories that the stream's administrator has yet to delete.
    erasure_pending: int = 0
    team: TeamState | None = None


class GetViewStatus(Question[ViewStatus], frozen=True, tag="describe"):
    repo: str
    now: datetime
    overlay: str = ""
