"""Write docs/events.schema.json from the event structs. `make schema` runs it."""

import json
from pathlib import Path
from typing import Any

import msgspec

from lorebus.domain.events import SCHEMA_VERSION, Event
from lorebus.log.codec import Unknown

PUBLISHED = Path(__file__).resolve().parent.parent / "docs" / "events.schema.json"

# Python's `$` passes a final newline, which this stops. Go and Rust have no lookahead.
_NO_FINAL_NEWLINE = r"(?!\n)"


def event_schema() -> dict[str, Any]:
    """Only a known type of this version must match its struct, so a later event still passes."""
    (events, _), structs = msgspec.json.schema_components([Event, Unknown])
    any_event = structs.pop(Unknown.__name__)
    this_version = {"type": "integer", "maximum": SCHEMA_VERSION}
    return {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        **any_event,
        "title": "lorebus event",
        "description": "One message of a repository's log. Unknown fields and types are allowed.",
        "allOf": [
            {
                "if": {"properties": {"type": {"const": tag}, "schema": this_version}},
                "then": {"$ref": struct},
            }
            for tag, struct in events["discriminator"]["mapping"].items()
        ],
        "$defs": structs,
    }


def schema_text() -> str:
    portable = json.loads(json.dumps(event_schema()), object_hook=_without_lookahead)
    return json.dumps(portable, indent=2) + "\n"


def _without_lookahead(node: dict[str, Any]) -> dict[str, Any]:
    pattern = node.get("pattern")
    if isinstance(pattern, str) and pattern.endswith(_NO_FINAL_NEWLINE):
        plain = pattern.removesuffix(_NO_FINAL_NEWLINE)
        return node | {"pattern": plain, "not": {"pattern": r"\n"}}
    return node


if __name__ == "__main__":
    PUBLISHED.write_text(schema_text(), encoding="utf-8")
