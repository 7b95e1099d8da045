"""Requests that the node publish on a caller's behalf."""

import msgspec

from lorebus.domain.events import Event
from lorebus.view.questions.asking import Question


class Relay(Question[None], frozen=True, tag="relay"):
    """Publish these off the caller's critical path. They record use and checks, never text."""

    repo: str
    events: tuple[Event, ...]
    # How often each verdict was given, for the metrics.
    verdicts: dict[str, int] = msgspec.field(default_factory=dict)


class Deliver(Question[None], frozen=True, tag="deliver"):
    """Send what the outbox holds. The answer comes once it is empty, or the time is up."""

    repo: str
    wait_seconds: float = 0
