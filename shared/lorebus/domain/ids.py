"""Scopes, and ids that derive from what they name, so that two writers arrive at the same one."""

import hashlib
import unicodedata
from collections.abc import Iterable
from datetime import datetime
from typing import Literal

ID_CHARS = 20
SHORT_ID_CHARS = 8
MAX_ID_CHARS = 128
COPY_SUFFIX = ".r"

Scope = Literal["repo", "user", "session"]

# The ids of the sessions in which `doctor` tries the hooks start so.
TRIAL_SESSION = "doctor-"
# The log in which `lorebus doctor` tries a store. It is no repository of the user's.
TRIAL_REPO = "lorebus/doctor"

# User memories have a log like a repository's, under this name. It is always on the local bus.
USER_LOG = "@user"


def derived_id(*parts: str) -> str:
    return hashlib.sha256("\0".join(parts).encode(errors="surrogatepass")).hexdigest()[:ID_CHARS]


def copy_id(original: str) -> str:
    """Return the id of an event or memory that was rewritten. The original's id is its start."""
    return original[: MAX_ID_CHARS - len(COPY_SUFFIX)] + COPY_SUFFIX


def original_id(given: str) -> str:
    while given.endswith(COPY_SUFFIX):
        given = given.removesuffix(COPY_SUFFIX)
    return given


def short_id(given: str) -> str:
    """Return an id as people read it. One that another program chose may need all of its length."""
    return given[:SHORT_ID_CHARS] if len(original_id(given)) == ID_CHARS else given


def conflict_id(one_revision_id: str, other_revision_id: str) -> str:
    return derived_id("conflict", *sorted((one_revision_id, other_revision_id)))


def text_key(fact: str, paths: Iterable[str], happened_at: datetime | None = None) -> str:
    """Return a key that is equal for identical text about the same files.

    Case and signs count; spacing does not. What happened on two days is two episodes, in whatever
    words.
    """
    day = [happened_at.date().isoformat()] if happened_at else []
    text = " ".join(unicodedata.normalize("NFC", fact).split())
    return derived_id(text, *sorted(set(paths)), *day)
