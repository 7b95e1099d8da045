"""A memory as a writer gives it, and the checks that a caller's words must pass."""

from collections.abc import Sequence
from datetime import UTC, datetime
from typing import TypeVar, cast, get_args

import msgspec

from lorebus import limits
from lorebus.domain.commands import Statement
from lorebus.domain.events import Kind
from lorebus.domain.ids import Scope
from lorebus.domain.state import Selection
from lorebus.domain.tags import plain_tags
from lorebus.errors import Refused
from lorebus.language.patterns import Pattern
from lorebus.language.refusals import refuse_broken_text, refuse_secret

Text = TypeVar("Text", bound=str)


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
    scope: Scope = "repo"
    # When an episode took place. Without it, now.
    happened_at: datetime | None = None
    # The rest is for a memory that is brought in from elsewhere. Notes are evidence that is no
    # code, and are not read as citations.
    notes: Sequence[str] = ()
    origin: str = ""
    stated_at: datetime | None = None
    memory_id: str | None = None
    # Of a convention: a regular expression that no new line in `paths` may match.
    forbid: str = ""


def one_or_several(given: Sequence[Text]) -> tuple[Text, ...]:
    """Return the strings as a tuple. One string stands for itself, and not for its characters."""
    return (cast(Text, given),) if isinstance(given, str) else tuple(given)


def statement_of(draft: Draft, now: datetime) -> Statement:
    fact = checked_text("fact", draft.fact, limits.MAX_FACT_CHARS)
    if not any(each.isprintable() and not each.isspace() for each in fact):
        raise Refused("The fact is empty.\nSay in a sentence what is true of this repository.")
    checked_choice("kind", draft.kind, Kind)
    checked_choice("scope", draft.scope, Scope)
    if draft.happened_at and draft.kind != "episodic":
        raise Refused("Only an episode has a time.\nGive it the kind `episodic`, or no time.")
    happened_at = checked_time("happened_at", draft.happened_at) or now
    return Statement(
        fact=fact,
        subject=checked_text("subject", draft.subject, limits.MAX_SUBJECT_CHARS),
        reason=checked_text("reason", draft.reason, limits.MAX_REASON_CHARS),
        paths=_checked_list("path glob", draft.paths, limits.MAX_GLOBS, limits.MAX_PATH_CHARS),
        tags=_checked_list("tag", _tags(draft.tags), limits.MAX_TAGS, limits.MAX_LABEL_CHARS),
        kind=draft.kind,
        sync=draft.sync,
        forbid=_checked_pattern(draft),
        happened_at=happened_at if draft.kind == "episodic" else None,
        origin=checked_text("origin", draft.origin, limits.MAX_LABEL_CHARS),
        stated_at=checked_time("stated_at", draft.stated_at),
    )


def _checked_pattern(draft: Draft) -> str:
    """Return the pattern as it was given: a space at its end counts."""
    if not draft.forbid:
        return ""
    if draft.scope != "repo":
        raise Refused("Only a repository's memory can forbid a pattern.\nUse the scope `repo`.")
    if len(draft.forbid) > limits.MAX_PATTERN_CHARS:
        raise Refused(
            f"The pattern is over {limits.MAX_PATTERN_CHARS:,} characters.\n"
            "Shorten it, or split it into several memories."
        )
    refuse_broken_text("pattern", draft.forbid)
    refuse_secret("pattern", draft.forbid)
    Pattern(draft.forbid)
    return draft.forbid


def notes_of(draft: Draft) -> tuple[str, ...]:
    """Return its notes. Outside a repository nothing can be checked, so citations are notes too."""
    cited = () if draft.scope == "repo" else one_or_several(draft.citations)
    notes = (*cited, *one_or_several(draft.notes))
    return _checked_list("note", notes, limits.MAX_NOTES, limits.MAX_NOTE_CHARS)


def selection_of(
    kinds: Sequence[Kind], tags: Sequence[str], since: datetime | None, until: datetime | None
) -> Selection:
    for kind in one_or_several(kinds):
        checked_choice("kind", kind, Kind)
    return Selection(
        kinds=one_or_several(kinds),
        tags=_tags(tags),
        since=checked_time("since", since),
        until=checked_time("until", until),
    )


def _tags(given: Sequence[str]) -> tuple[str, ...]:
    return plain_tags(one_or_several(given))


def checked_choice(field: str, given: str, choices: object) -> None:
    if given not in get_args(choices):
        raise Refused(f"That {field} is unknown.\nChoose one of {', '.join(get_args(choices))}.")


def checked_time(field: str, time: datetime | None) -> datetime | None:
    if time and time.tzinfo is None:
        raise Refused(f"`{field}` has no time zone.\nGive one, such as datetime.UTC.")
    try:
        return time and time.astimezone(UTC)
    except OverflowError:
        raise Refused(f"`{field}` is out of range.\nGive a time in the years 1 to 9999.") from None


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
    items = one_or_several(items)
    if len(items) > most:
        raise Refused(f"There are {len(items):,} {field}s; the limit is {most}.\nGive fewer.")
    return tuple(dict.fromkeys(filter(None, (checked_text(field, i, most_chars) for i in items))))
