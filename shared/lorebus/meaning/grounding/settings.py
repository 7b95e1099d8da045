"""Find a setting that the fact gives one value and the cited lines another.

The fact's value may well be in the cited lines, as that of the setting next door.
"""

import re
from collections.abc import Sequence
from typing import NamedTuple

from lorebus.meaning.grounding.numbers import shows, stated_numbers
from lorebus.meaning.grounding.quantities import Quantity, in_code, in_prose
from lorebus.meaning.grounding.statement import Statement, clauses, vocabulary
from lorebus.meaning.tokens import stems
from lorebus.patterns import pattern

MAX_BARE_VALUE_WORDS = 2  # A number and its unit.

_ASSIGNMENT = pattern(
    r"""(?<![\w-])([A-Za-z_][\w-]{0,60})["']?\]?
    (?::\ ?[A-Za-z][\w.\[\]|\ ]{0,40}?(?==))?\ {0,40}(?::=|[:=])\ {0,40}  # With a type, perhaps.
    (?=(?:[\w.?]{1,40}\ (?:\?\?|\|\||or)\ )?  # As a fallback.
    (?:[\w.]{1,30}\((?:\w{1,20}=)?(?=\d))?  # As in timedelta(days=3).
    (true\b|false\b|"[^"\n]{1,80}"|'[^'\n]{1,80}'
        |\d[\w.]{0,24}+(?:\ ?[*<]{1,2}\ ?\d[\w.]{0,24}+){0,6}+)
    (?!\ ?[-+*/%?]\ |\ if\ ))""",
    re.IGNORECASE | re.VERBOSE,
)
# Parts of a name that prose leaves out or words differently.
_FILLER = frozenset(stems("default max min num size count limit enable enabled use allow"))
# What to do, or what happens if, is not what the value is now.
_HYPOTHETICAL = pattern(
    r"\b(?:if|when|unless|until|once|only|pass\w*|must|should|can|may|needs?|requires?"
    r"|setting(?! is\b| defaults)|overrid\w+|opt|with \W?\w+ ?[=:] ?\w+)\b"
    r"|^\W*(?:then |always |or )?(?:set|use|call|run|turn|switch|give)\b"
    r"|\bto (?:enable|disable|get|turn)\b|\bin (?:prod\w*|tests?|dev\w*|staging|CI)\b",
    re.IGNORECASE,
)
_BOOLEAN = pattern(r"\b(?:true|false)\b", re.IGNORECASE)
_OFF = pattern(
    r"\b(?:not|no|never|off|disabled|without|refus\w+|reject\w*)\b|n['’]t\b", re.IGNORECASE
)


class Setting(NamedTuple):
    name: str
    parts: set[str]
    value: str


def wrong_setting(statement: Statement, text: str) -> str | None:
    found = _ASSIGNMENT.findall(text)
    settings = [Setting(name, stems(name), value) for name, value in found]
    for clause, asserted in clauses(statement) if settings else ():
        named = _named(clause, settings) if asserted.strip() else []
        if named and not _HYPOTHETICAL.search(clause):
            wrong = _wrong_switch(clause, named, statement) or _wrong_amount(
                asserted, named, settings, statement
            )
            if wrong:
                return wrong
    return None


def _named(clause: str, settings: Sequence[Setting]) -> list[Setting]:
    """The settings that the clause is about: all of the name is there, and no longer name is."""
    said = vocabulary(clause)
    found = [s for s in settings if (core := s.parts - _FILLER) and core <= said]
    matched = {frozenset(setting.parts & said) for setting in found}
    widest = {parts for parts in matched if not any(parts < other for other in matched)}
    return [setting for setting in found if setting.parts & said in widest]


def _wrong_switch(clause: str, named: Sequence[Setting], statement: Statement) -> str | None:
    if not all(_BOOLEAN.fullmatch(setting.value) for setting in named):
        return None
    shown = {setting.value.lower() for setting in named}
    if said := _BOOLEAN.findall(clause):
        is_silent = not any(value in statement.text.lower() for value in shown)
        is_alone = len(said) == 1 and len(_BOOLEAN.findall(statement.text)) > 1
        is_wrong = said[0].lower() not in shown and (is_silent or is_alone)
        return str(said[0]) if is_wrong and not _OFF.search(clause) else None
    return None


def _wrong_amount(
    clause: str, named: Sequence[Setting], settings: Sequence[Setting], statement: Statement
) -> str | None:
    """Only a number given to a setting by its exact name, or one that is another setting's."""
    stated = [number for number in stated_numbers(clause) if number.text.lower() != "one"]
    shown = [number for setting in named for number in in_code(setting.value)]
    if not stated or not shown or any(shows(shown, number) for number in stated):
        return None
    if _is_listed_apart(shown, statement):
        return None
    if any(len(setting.parts) > 1 and setting.name in clause for setting in named):
        return stated[0].text
    owners = [setting for setting in settings if shows(in_code(setting.value), stated[0])]
    said = vocabulary(clause)
    could_be_meant = any(owner.parts & said - _FILLER for owner in owners) and any(
        not owner.parts & said < named[0].parts & said for owner in owners
    )
    return stated[0].text if owners and not could_be_meant else None


def _is_listed_apart(shown: Sequence[Quantity], statement: Statement) -> bool:
    """In "A and B are 1 and 2", B's clause holds A's value."""
    texts = [clause for clause, _ in clauses(statement)]
    bare = [clause for clause in texts if len(stems(clause)) <= MAX_BARE_VALUE_WORDS]
    is_listed = any(shows(shown, number) for clause in bare for number in in_prose(clause))
    return is_listed and not in_prose(texts[0])
