"""Work that the node does for a caller, and goes on with after its answer."""

import msgspec

from lorebus.domain.events import Event
from lorebus.node_api.protocol import Question


class Record(Question[None], frozen=True, tag="relay"):
    """Publish these off the caller's critical path. They are uses, checks or shared files."""

    repo: str
    events: tuple[Event, ...]
    # How often each verdict was given, for the metrics.
    verdicts: dict[str, int] = msgspec.field(default_factory=dict)
    # Answer only when all that the node holds back has been published.
    sends_all: bool = False


class SendOutbox(Question[None], frozen=True, tag="deliver"):
    """Send what the outbox holds. The answer comes once it is empty, or the time is up."""

    repo: str
    wait_seconds: float = 0


class Learning(msgspec.Struct, frozen=True):
    """How learning from a clone's history stands."""

    is_done: bool
    # The facts of the rules that it stored or corrected, or why it failed.
    facts: tuple[str, ...] = ()
    error: str | None = None


class Learn(Question[Learning], frozen=True, tag="learn"):
    """Follow a clone's default branch, and learn from its new commits.

    The answer comes when that is done, or has been going on for `wait_seconds`.
    """

    # A path need not be valid Unicode.
    root: bytes
    given_name: str | None
    wait_seconds: float
    # Learn from HEAD's history now, whatever has been learnt and whichever branch it is on.
    from_head: bool
