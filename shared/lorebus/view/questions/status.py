"""Questions about how the node, a view and a team's bus stand."""

from datetime import datetime

import msgspec

from lorebus.bus.address import BusAddress
from lorebus.version import Build
from lorebus.view.questions.asking import Question

API_VERSION = 1


class NodeInfo(msgspec.Struct, frozen=True, kw_only=True):
    api: int = API_VERSION
    pid: int
    build: Build
    bus: BusAddress
    bus_pid: int
    bus_version: tuple[int, int, int]


class Hello(Question[NodeInfo], frozen=True, tag="hello"):
    pass


class ModelTrouble(Question[str], frozen=True, tag="model-trouble"):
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


class Standing(msgspec.Struct, frozen=True):
    """What may make an answer less than whole."""

    team: TeamState | None = None
    # Events that the log has lost. The view holds them, and they count.
    lost_events: int = 0


class HowItStands(Question[Standing], frozen=True, tag="how-it-stands"):
    """As of the last answer. It does not ask the bus."""

    repo: str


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


class Describe(Question[ViewStatus], frozen=True, tag="describe"):
    repo: str
    now: datetime
