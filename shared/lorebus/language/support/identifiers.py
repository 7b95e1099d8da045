"""Find a name, a literal or a setting's value where the cited lines show another of its kind.

A name that is merely absent proves nothing: it may be a command, or live in another file. And a
value that is present proves nothing either: it may be that of a neighbouring setting.
"""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from lorebus.base.text import pattern
from lorebus.language.support.assertions import QUOTED, Assertion, clauses, vocabulary
from lorebus.language.support.cited_code import CitedCode, cited_lines, cited_text, headings
from lorebus.language.support.quantities import Quantity, in_code, in_prose, shows, stated_numbers
from lorebus.language.words import stems

MAX_NAMES = 12
NEARBY_LINES = 3
# In a longer citation some name is always alike.
MAX_COMPARED_LINES = 40
MAX_ANY_LITERAL_LINES = 15

_TOKEN = pattern(r"(?<![\w-])-{0,2}[A-Za-z_][A-Za-z0-9_]*(?:-[A-Za-z0-9]+)*", re.ASCII)
_SHAPES = pattern(
    r"(_*[A-Z][A-Z0-9]*(?:_[A-Z0-9]+)+)"  # A_CONSTANT
    r"|(_*[a-z][a-z0-9]*(?:_[a-z0-9]+)+)"  # a_function
    r"|([a-z]{2,}[0-9]*[A-Z]\w+)"  # aMethod
    r"|((?=\w*[a-z]{2})[A-Z]\w+?[A-Z][a-z]{2}\w*)"  # AClass
    r"|([A-Z][A-Za-z]*(?:-[A-Z][A-Za-z]*)+)"  # A-Header
    r"|(--[a-z][\w-]+)"  # --a-flag
)
_NAMING_STYLE = pattern(r"(?:snake|camel|pascal|kebab|upper)\w*case", re.IGNORECASE)
_ELSEWHERE = pattern(r"\b(?:in|from|by|[Rr]un|[Uu]pdate|[Ee]dit|match\w*|with) `?$")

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
_NEGATION = pattern(
    r"\b(?:not|no|never|off|disabled|without|refus\w+|reject\w*)\b|n['’]t\b", re.IGNORECASE
)


def names(text: str) -> list[str]:
    """The words that are spelt as only identifiers are."""
    found = dict.fromkeys(token for token in _TOKEN.findall(text) if not _is_plain(token))
    return [name for name in found if _shape(name) and not _NAMING_STYLE.search(name)]


def wrong_name(assertion: Assertion, citations: Sequence[CitedCode]) -> str | None:
    """Return a name or literal of the fact in whose place the cited lines show another."""
    focused = [code for code in citations if len(cited_lines(code)) <= MAX_COMPARED_LINES]
    text, said = cited_text(focused), _normalised(assertion.text)
    for candidates, is_shown in (
        (_similar_names(assertion, text), is_in_file),
        (_literals(assertion, focused), _is_near),
    ):
        for name, alternatives in candidates:
            if _has_unmentioned(alternatives, said) and not is_shown(name, citations):
                return name
    return None


def _similar_names(assertion: Assertion, text: str) -> Iterator[tuple[str, list[str]]]:
    for name in names(assertion.asserted)[:MAX_NAMES]:
        if name not in text and (name.isupper() or not _is_placed_elsewhere(name, assertion)):
            yield name, [other for other in names(text) if _are_alike(name, other)]


def _literals(
    assertion: Assertion, citations: Sequence[CitedCode]
) -> Iterator[tuple[str, list[str]]]:
    # Quoted words with spaces are as often a paraphrase or a command as a literal.
    literals = [text for text in _quoted(assertion.asserted) if " " not in text.strip()]
    lines = [line for code in citations for line in cited_lines(code)] if literals else []
    for literal in literals[:MAX_NAMES]:
        # One that the file has elsewhere needs an alternative in a line on the fact's own topic.
        is_any_line = len(lines) <= MAX_ANY_LITERAL_LINES and not is_in_file(literal, citations)
        places = [line for line in lines if is_any_line or stems(line) & assertion.stems]
        yield (
            literal,
            [text for line in places for text in _quoted(line) if _could_be(literal, text)],
        )


def _could_be(literal: str, other: str) -> bool:
    is_same_sort = literal.isupper() == other.isupper() and ("://" in literal) == ("://" in other)
    return is_same_sort and " " not in other


def _are_alike(name: str, other: str) -> bool:
    """Whether two names are spelt in one style, with at least half of their parts in common."""
    if _shape(name) != _shape(other):
        return False
    ours, theirs = stems(name), stems(other)
    return 2 * len(ours & theirs) >= max(len(ours), len(theirs)) and not theirs <= ours


def _has_unmentioned(alternatives: Sequence[str], said: str) -> bool:
    return any(_normalised(alternative) not in said for alternative in alternatives)


def _is_placed_elsewhere(name: str, assertion: Assertion) -> bool:
    return bool(_ELSEWHERE.search(assertion.asserted.partition(name)[0][-20:]))


def _is_near(name: str, citations: Sequence[CitedCode]) -> bool:
    around = [line for code in citations for line in (code.path, *headings(code))]
    nearby = "\n".join([cited_text(citations, NEARBY_LINES), *around])
    return _normalised(name) in _normalised(nearby)


def is_in_file(name: str, citations: Sequence[CitedCode]) -> bool:
    files = {code.path: code.lines for code in citations}
    return any(
        _normalised(name) in _normalised("\n".join([path, *lines])) for path, lines in files.items()
    )


def _quoted(text: str) -> list[str]:
    return ["".join(groups) for groups in QUOTED.findall(text)]


def _is_plain(word: str) -> bool:
    return word.isalpha() and word[1:].islower()


def _shape(name: str) -> int | None:
    match = _SHAPES.fullmatch(name)
    return match.lastindex if match else None


def _normalised(text: str) -> str:
    """Drop case and separators, so that maxAge, max_age and Max-Age are one name."""
    return text.lower().replace("_", "").replace("-", "")


class Setting(NamedTuple):
    name: str
    parts: set[str]
    value: str


def wrong_setting(assertion: Assertion, text: str) -> str | None:
    """Return a value that the fact gives a setting, where the cited lines assign another."""
    settings = [Setting(name, stems(name), value) for name, value in _ASSIGNMENT.findall(text)]
    for clause, asserted in clauses(assertion) if settings else ():
        named = _named(clause, settings) if asserted.strip() else []
        if not named or _HYPOTHETICAL.search(clause):
            continue
        if wrong := _wrong_boolean(clause, named, assertion):
            return wrong
        if wrong := _wrong_amount(asserted, named, settings, assertion):
            return wrong
    return None


def _named(clause: str, settings: Sequence[Setting]) -> list[Setting]:
    """The settings that the clause is about: all of the name is there, and no longer name is."""
    said = vocabulary(clause)
    found = [s for s in settings if (core := s.parts - _FILLER) and core <= said]
    matched = {frozenset(setting.parts & said) for setting in found}
    widest = {parts for parts in matched if not any(parts < other for other in matched)}
    return [setting for setting in found if setting.parts & said in widest]


def _wrong_boolean(clause: str, named: Sequence[Setting], assertion: Assertion) -> str | None:
    if not all(_BOOLEAN.fullmatch(setting.value) for setting in named):
        return None
    shown = {setting.value.lower() for setting in named}
    if said := _BOOLEAN.findall(clause):
        omits_shown = not any(value in assertion.text.lower() for value in shown)
        is_alone = len(said) == 1 and len(_BOOLEAN.findall(assertion.text)) > 1
        is_wrong = said[0].lower() not in shown and (omits_shown or is_alone)
        return str(said[0]) if is_wrong and not _NEGATION.search(clause) else None
    return None


def _wrong_amount(
    clause: str, named: Sequence[Setting], settings: Sequence[Setting], assertion: Assertion
) -> str | None:
    """Return a wrong number, if the setting is named exactly or the number is another's."""
    stated = [number for number in stated_numbers(clause) if number.text.lower() != "one"]
    shown = [number for setting in named for number in in_code(setting.value)]
    if not stated or not shown or any(shows(shown, number) for number in stated):
        return None
    if _is_listed_apart(shown, assertion):
        return None
    if any(len(setting.parts) > 1 and setting.name in clause for setting in named):
        return stated[0].text
    owners = [setting for setting in settings if shows(in_code(setting.value), stated[0])]
    said = vocabulary(clause)
    could_be_meant = any(owner.parts & said - _FILLER for owner in owners) and any(
        not owner.parts & said < named[0].parts & said for owner in owners
    )
    return stated[0].text if owners and not could_be_meant else None


def _is_listed_apart(shown: Sequence[Quantity], assertion: Assertion) -> bool:
    """Whether the values are listed after the names, as in "A and B are 1 and 2"."""
    texts = [clause for clause, _ in clauses(assertion)]
    bare = [clause for clause in texts if len(stems(clause)) <= MAX_BARE_VALUE_WORDS]
    is_listed = any(shows(shown, number) for clause in bare for number in in_prose(clause))
    return is_listed and not in_prose(texts[0])
