"""A memory as a writer gives it, and the checks that its own words must pass."""

from collections.abc import Sequence
from typing import get_args

import msgspec

from lorebus import limits
from lorebus.domain.commands import Statement
from lorebus.domain.events import Kind
from lorebus.errors import Refused
from lorebus.evidence.collect import refuse_broken_text, refuse_secret


class Draft(msgspec.Struct, frozen=True):
    fact: str
    subject: str = ""
    citations: str | Sequence[str] = ()
    reason: str = ""
    sync: bool = False
    pin: bool = False
    paths: Sequence[str] = ()
    tags: Sequence[str] = ()
    kind: Kind = "semantic"


def statement_of(draft: Draft) -> Statement:
    fact = checked_text("fact", draft.fact, limits.MAX_FACT_CHARS)
    if not any(each.isprintable() and not each.isspace() for each in fact):
        raise Refused("The fact is empty.\nSay in a sentence what is true of this repository.")
    if draft.kind not in get_args(Kind):
        raise Refused(f"That kind is unknown.\nChoose one of {', '.join(get_args(Kind))}.")
    return Statement(
        fact=fact,
        subject=checked_text("subject", draft.subject, limits.MAX_SUBJECT_CHARS),
        reason=checked_text("reason", draft.reason, limits.MAX_REASON_CHARS),
        paths=_checked_list("path glob", draft.paths, limits.MAX_GLOBS, limits.MAX_PATH_CHARS),
        tags=_checked_list("tag", draft.tags, limits.MAX_TAGS, limits.MAX_LABEL_CHARS),
        kind=draft.kind,
        sync=draft.sync,
    )


def checked_text(field: str, text: str, most_chars: int) -> str:
    text = text.strip().replace("\r\n", "\n")
    if len(text) > most_chars:
        raise Refused(
            f"The {field} has {len(text):,} characters; the limit is {most_chars:,}.\n"
            "Shorten it, or split it into several memories."
        )
    refuse_broken_text(field, text)
    refuse_secret(field, text)
    return text


def _checked_list(field: str, items: Sequence[str], most: int, most_chars: int) -> tuple[str, ...]:
    items = [items] if isinstance(items, str) else items
    if len(items) > most:
        raise Refused(f"There are {len(items):,} {field}s; the limit is {most}.\nGive fewer.")
    return tuple(dict.fromkeys(filter(None, (checked_text(field, i, most_chars) for i in items))))
