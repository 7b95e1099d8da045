"""Take out of an event what its anchors of version 1 hold of lines that nobody cited."""

from typing import Any

import msgspec

from lorebus.bus.codec import read_event
from lorebus.domain.anchor import without_uncited
from lorebus.domain.citation import Citation
from lorebus.domain.events import Citing

_CURRENT_ANCHOR = b'"anchor":{"version":2,'


def trimmed_citation(citation: Citation) -> Citation:
    anchor = citation.anchor and without_uncited(citation.anchor)
    return msgspec.structs.replace(citation, anchor=anchor)


def trimmed_event(data: bytes) -> bytes:
    """The same bytes if there is nothing to take out. Unknown fields of the event are kept."""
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
