"""Events to bytes and back. The log is untrusted input, so each message is checked alone."""

from datetime import UTC, datetime, timedelta
from typing import Any

import msgspec

from lorebus.domain.anchor import without_uncited
from lorebus.domain.citation import Citation
from lorebus.domain.events import SCHEMA_VERSION, TYPES, Citing, Event, Id, Receipt, type_of
from lorebus.domain.retractions import Retractions
from lorebus.errors import Refused
from lorebus.limits import MAX_EVENT_BYTES
from lorebus.log.subjects import author_in, type_in

# On an event that is copied from another log: when that one recorded it, in nanoseconds.
FIRST_RECORDED_HEADER = "Lorebus-Recorded"
# On an event that is restored: where it belongs in the log's order. See `Order`.
RESTORED_HEADER = "Lorebus-Restored"

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_UNDECODABLE = (msgspec.DecodeError, UnicodeDecodeError, RecursionError)

_CURRENT_ANCHOR = b'"anchor":{"version":2,'


def time_of(nanoseconds: int) -> datetime:
    return _EPOCH + timedelta(0, 0, nanoseconds // 1000)


class Mark(msgspec.Struct, frozen=True, gc=False):
    """How far a reader got. The time tells that message from one in a log that replaced it."""

    position: int = 0
    recorded_ns: int | None = None


class Message(msgspec.Struct, frozen=True, gc=False):
    """One message of a stream, as the server delivered it."""

    position: int
    recorded_ns: int
    subject: str
    data: bytes
    first_recorded_ns: int | None = None
    # Where it belongs in the log's order, if it was restored or is read from a view.
    order_ns: int | None = None

    @property
    def mark(self) -> Mark:
        return Mark(self.position, self.recorded_ns)

    @property
    def dated_ns(self) -> int:
        """When it was first recorded. A copy can claim an earlier time, but never a later one."""
        first = self.first_recorded_ns
        return first if first and first < self.recorded_ns else self.recorded_ns

    @property
    def recorded_at(self) -> datetime:
        return time_of(self.dated_ns)

    @property
    def author(self) -> str:
        return author_in(self.subject)

    @property
    def receipt(self) -> Receipt:
        return Receipt(self.author, self.recorded_at)


class Outgoing(msgspec.Struct, frozen=True):
    """An event that is ready to be published."""

    id: str
    type: str
    data: bytes
    # For a copy: when it was first recorded, and its author if that is not the publisher.
    first_recorded_ns: int | None = None
    author: str | None = None
    # For an event that is restored: where it belongs in the log's order.
    order_ns: int | None = None

    @property
    def headers(self) -> dict[str, str]:
        first = {FIRST_RECORDED_HEADER: str(self.first_recorded_ns)}
        # Given its id, the server could drop a restored event as a repeat of the one that it lost.
        own = {RESTORED_HEADER: str(self.order_ns)} if self.order_ns else {"Nats-Msg-Id": self.id}
        return own | (first if self.first_recorded_ns else {})


class Unknown(msgspec.Struct, frozen=True):
    """An event of a later version. It is kept, and applied once this code knows its type."""

    type: str
    id: Id
    repo: str
    schema: int = SCHEMA_VERSION
    # So that an erasure reaches it too.
    memory_id: Any = None

    @property
    def about(self) -> str | None:
        return self.memory_id if isinstance(self.memory_id, str) else None


class SetAside(msgspec.Struct, frozen=True):
    """A message that is no event of this repository."""

    problem: str


class LogEntry(msgspec.Struct, frozen=True, kw_only=True):
    """An event and its place in the log."""

    position: int
    recorded_at: datetime
    author: str
    event: Event | Unknown
    # The event as it was published, with any fields that this version does not know.
    fields: dict[str, Any]

    @property
    def type(self) -> str:
        return str(self.fields["type"])

    def as_json(self) -> dict[str, Any]:
        known = {"position": self.position, "recorded_at": self.recorded_at, "author": self.author}
        return self.fields | known


_decode_event = msgspec.json.Decoder(Event).decode
_decode_unknown = msgspec.json.Decoder(Unknown).decode


def type_name(event: Event | Unknown) -> str:
    return event.type if isinstance(event, Unknown) else TYPES[type(event)]


def encode(event: Event) -> Outgoing:
    """Encode an event, and decode it again: only that checks it, and the log keeps it forever."""
    try:
        data = msgspec.json.encode(event)
        _decode_event(data)
    except (msgspec.ValidationError, UnicodeEncodeError) as error:
        raise Refused(f"This cannot be stored: {error}.\nMend that field and try again.") from error
    if len(data) > MAX_EVENT_BYTES:
        raise Refused(
            f"The memory and its evidence take {len(data):,} bytes; the limit is "
            f"{MAX_EVENT_BYTES:,}.\nCite fewer lines, or split it into several memories."
        )
    return Outgoing(event.id, type_of(event), data)


def decode(message: Message, repo: str) -> Event | Unknown | SetAside:
    event = read_event(message.data)
    if isinstance(event, SetAside):
        return event
    if type_in(message.subject, repo) != type_name(event):
        return SetAside("its subject does not name this repository and its type")
    if event.repo != repo:
        return SetAside("it names another repository")
    return event


def read_event(data: bytes) -> Event | Unknown | SetAside:
    problem = ""
    try:
        event: Event = _decode_event(data)
        if event.schema <= SCHEMA_VERSION:
            return event
    except _UNDECODABLE as error:
        problem = str(error)
    try:
        unknown = _decode_unknown(data)
    except _UNDECODABLE as error:
        return SetAside(str(error))
    is_later = unknown.type not in TYPES.values() or unknown.schema > SCHEMA_VERSION
    return unknown if is_later else SetAside(problem)


def log_entry(message: Message, repo: str) -> LogEntry | None:
    """Decode a message with its place in the log. Return None for one that is set aside."""
    event = decode(message, repo)
    if isinstance(event, SetAside):
        return None
    try:
        fields = msgspec.json.decode(message.data)
    except _UNDECODABLE:  # In a field that the event's own decoder skipped.
        fields = msgspec.to_builtins(event)
    return LogEntry(
        position=message.position,
        recorded_at=message.recorded_at,
        author=message.author,
        event=event,
        fields=fields,
    )


def survives(data: bytes, recorded_ns: int | None, retractions: Retractions) -> bool:
    """Return whether it is an event that no erasure covers. Ask in the log's order."""
    event = read_event(data)
    if isinstance(event, SetAside):
        return False
    if isinstance(event, Unknown):
        return event.about not in retractions.erased
    time = min(event.at, time_of(recorded_ns)) if recorded_ns else event.at
    return not retractions.erases(event, time)


def trimmed_citation(citation: Citation) -> Citation:
    anchor = citation.anchor and without_uncited(citation.anchor)
    return msgspec.structs.replace(citation, anchor=anchor)


def trimmed_event(data: bytes) -> bytes:
    """Take out of an event what its anchors of version 1 hold of lines that nobody cited.

    Return the same bytes if there is nothing. Unknown fields of the event are kept.
    """
    may_be_old = data.count(b'"anchor"') > data.count(_CURRENT_ANCHOR)
    event = read_event(data) if may_be_old else None
    if not isinstance(event, Citing):
        return data
    citations = tuple(
        trimmed_citation(c) if isinstance(c, Citation) else c for c in event.citations
    )
    if citations == event.citations:
        return data
    fields: dict[str, Any] = msgspec.json.decode(data, type=dict[str, msgspec.Raw])
    return msgspec.json.encode(fields | {"citations": citations})


class Order(msgspec.Struct):
    """The order in which events count: the stream's, with restored events back in place.

    Give it a stream's messages in turn. Each gets an `order_ns`, which is about when the server got
    it. A restored event lands at the stream's end, and its header gives the `order_ns` that it had.
    """

    position: int = 0
    last_ns: int = 0

    def of(self, message: Message) -> int:
        if message.order_ns:
            order_ns = min(message.order_ns, message.recorded_ns)
        else:
            # If the server's clock steps back, this leaves room for the messages that are missing.
            order_ns = max(message.recorded_ns, self.last_ns + message.position - self.position)
        self.position, self.last_ns = message.position, max(self.last_ns, order_ns)
        return order_ns
