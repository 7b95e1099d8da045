"""Names on the bus. Users' text never reaches a subject: it is hashed or reduced to a token."""

import functools
import getpass
import re
import unicodedata
from contextlib import suppress

from lorebus.domain.ids import derived_id

MAX_PRINCIPAL_CHARS = 64
MAX_CACHED_SUBJECTS = 4_096


@functools.lru_cache(maxsize=1024)
def repo_key(repo: str) -> str:
    """Return the first 20 hex digits of the SHA-256 of the name."""
    return derived_id(repo)


def stream_name(repo: str) -> str:
    return f"LOREBUS_{repo_key(repo)}"


def all_subjects(repo: str) -> str:
    return f"lorebus.{repo_key(repo)}.>"


def event_subject(repo: str, principal: str, event_type: str) -> str:
    return f"lorebus.{repo_key(repo)}.{principal}.{event_type}"


@functools.lru_cache(maxsize=MAX_CACHED_SUBJECTS)
def author_in(subject: str) -> str:
    tokens = subject.split(".")
    return tokens[2] if len(tokens) > 2 else ""


@functools.lru_cache(maxsize=MAX_CACHED_SUBJECTS)
def type_in(subject: str, repo: str) -> str | None:
    """Return the type of event that a subject names, if it is one of this repository's."""
    tokens = subject.split(".")
    return tokens[3] if len(tokens) == 4 and tokens[1] == repo_key(repo) else None


def principal_for(person: str) -> str:
    """Return a person's name as a subject can hold it: without accents, or else empty."""
    name = unicodedata.normalize("NFKD", person).encode("ascii", "ignore").decode()
    return as_principal(name) if any(map(str.isalnum, name)) else ""


def system_principal() -> str:
    """Return the name to publish under if neither a team nor git gives one."""
    with suppress(KeyError, OSError):  # A container's user may have no name.
        return as_principal(getpass.getuser())
    return as_principal("")


def as_principal(name: str) -> str:
    return re.sub(r"[^a-z0-9_-]+", "-", name.lower()).strip("-")[:MAX_PRINCIPAL_CHARS] or "user"
