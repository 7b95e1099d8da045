"""The records of the MCP reference server, of mem0 and of OpenMemory."""

from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any

from lorebus.draft import Draft
from lorebus.limits import MAX_SUBJECT_CHARS
from lorebus.sources.results import Skip

Fact = Draft | Skip | str

# It is copied into each of the entity's facts.
MAX_NAME_CHARS = 1_000

_LISTS = ("results", "memories", "entities", "relations")


def listed_in(document: dict[str, Any]) -> list[object] | None:
    """The records of a document that wraps them."""
    lists = [document[key] for key in _LISTS if isinstance(document.get(key), list)]
    return [each for some in lists for each in some] if lists and "fact" not in document else None


def foreign_facts(record: dict[str, Any]) -> list[Fact] | None:
    """None if it is no record of theirs."""
    if "fact" in record:
        return None
    if record.get("type") == "entity" or "observations" in record:
        return list(_observations(record))
    if record.get("type") == "relation" or "relationType" in record:
        return [_relation(record.get("from"), record.get("relationType"), record.get("to"))]
    if "relationship" in record:
        target = record.get("target") or record.get("destination")
        return [_relation(record.get("source"), record["relationship"], target, "mem0")]
    if "memory" in record:
        return [_remembered(record, record["memory"], "mem0")]
    if "content" in record and not {"state", "created_at", "id"}.isdisjoint(record):
        return [_remembered(record, record["content"], "openmemory")]
    return None


def _observations(entity: dict[str, Any]) -> Iterator[Fact]:
    """Each names its entity, since two entities may be observed to do the same."""
    name, observations = _text(entity.get("name")), entity.get("observations")
    if len(name) > MAX_NAME_CHARS:
        yield f"The entity's name has over {MAX_NAME_CHARS:,} characters. Shorten it."
        return
    if not observations:
        yield Skip("The entity has no observations.")
    for each in observations if isinstance(observations, list) else filter(None, [observations]):
        if text := _text(each):
            fact = text if name.lower() in text.lower() else f"{name}: {text}"
            yield Draft(fact, name[:MAX_SUBJECT_CHARS], origin="server-memory")
        else:
            yield Skip("An observation is empty, or is no text.")


def _relation(source: object, verb: object, target: object, origin: str = "server-memory") -> Fact:
    parts = _text(source), _text(verb).replace("_", " "), _text(target)
    if not all(parts):
        return "The relation lacks one of its ends, or its type. Mend the line."
    return Draft(" ".join(parts), parts[0][:MAX_SUBJECT_CHARS], origin=origin)


def _remembered(record: dict[str, Any], memory: object, origin: str) -> Fact:
    state = "deleted" if record.get("deleted_at") else _text(record.get("state")).lower()
    if state in ("paused", "archived", "deleted"):
        return Skip(f"The memory is {state}.")
    if not _text(memory):
        return Skip("The memory is empty.")
    if (end := time_in(record.get("expiration_date"))) and end < datetime.now(UTC):
        return Skip("The memory has expired.")
    categories = record.get("categories")
    tags = [*filter(None, map(_text, categories))] if isinstance(categories, list) else []
    stated_at = time_in(record.get("updated_at")) or time_in(record.get("created_at"))
    return Draft(_text(memory), tags=tags, origin=origin, stated_at=stated_at)


def time_in(value: object) -> datetime | None:
    """Without an offset it is in UTC. One that cannot be read costs only the date."""
    with suppress(ValueError, OverflowError, OSError):
        if isinstance(value, int | float):
            return datetime.fromtimestamp(value, UTC)
        time = datetime.fromisoformat(_text(value))
        return time.astimezone(UTC) if time.tzinfo else time.replace(tzinfo=UTC)
    return None


def _text(value: object) -> str:
    return value.strip() if isinstance(value, str) else ""
