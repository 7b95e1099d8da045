"""What a fact speaks of, as far as words can tell.

Shared words cannot show that an edit leaves a fact true. They only pick the edits that an agent
should look at, so every doubt here leans toward a match.
"""

import re
from collections import Counter
from functools import lru_cache

from lorebus.base.text import pattern
from lorebus.language.support.assertions import MAX_READ_CHARS
from lorebus.language.support.cited_code import MAX_LINE_CHARS
from lorebus.language.words import NUMBER_WORDS, STOP_WORDS, words

# Code shortens words, as in `max`, `bool` and `EUR`.
MIN_ABBREVIATION_CHARS = 3

_SOURCE_FOLDERS = ("src", "lib")
# These stand in any code, and in a fact they are mostly its grammar.
_KEYWORDS = frozenset(
    word.whole
    for word in words(
        "def class function fn func const let var self this return import export else elif "
        "except catch new pub str int none null use get set only"
    )
)
_ABSOLUTE = pattern(
    r"\b(?:only|never|none|nothing|no other|sole(?:ly)?|single|just|exactly"
    r"|nur|nie(?:mals)?|seul\w*|jamais|s[oó]lo|nunca|только|никогда)\b|[只仅]|从不|のみ|だけ",
    re.IGNORECASE,
)
_DENIES = pattern(
    r"\b(?:not?|non|nor|neither|cannot|without|nicht|kein\w*|pas|não|не)\b|n['’]t\b|[不没]|ない",
    re.IGNORECASE,
)
_COVERS = pattern(
    r"\b(?:all|every\w*|each|always|both|first|last|order (?:of|matters)|in (?:\w+ )?order|sorted"
    r"|alle|tous|toutes|tod[oa]s|все)\b"
    r"|所有|全部|すべて|全て",
    re.IGNORECASE,
)
_COUNTS = pattern(
    r"(?<![\w.-])(one|two|three|four|five|six|seven|eight|nine|ten|eleven|twelve|\d\d?) "
    r"(?!(?:(?:milli|micro)?second|minute|hour|day|week|month|year|byte|bit|time|character|column"
    r"|space|digit|m|percent)s?\b)(?:[\w-]+ )??[a-z]{2,}s\b|\b(?:has|have|is) one\b",
    re.IGNORECASE,
)
_NUMBER = pattern(r"(\d++)[a-z]{0,3}")
_OF_A_PLACE = pattern(
    r"\b(?:lives?|resides?|belongs?|located|(?:is|are) (?:\w+ed |kept )?(?:in|under) \S*[/.]\w)",
    re.IGNORECASE,
)
_DURATION = pattern(r"\b(?:(?:milli)?second|minute|hour|day|week|month|year)s?\b", re.IGNORECASE)
_OF_ORDER = pattern(
    r"\b(?:before|after\w*|first|last|then|vor|bevor|nach\w*|avant|après|antes|después|перед|после)\b"
    r"|[之の][前后後]",
    re.IGNORECASE,
)
_OF_TYPES = pattern(r"\b(?:annotat\w*|type[ -]hint\w*|(?:un)?typed)\b", re.IGNORECASE)
_OF_COMMENTS = pattern(r"\b(?:comment\w*|docstring\w*|jsdoc|(?:un)?documented)\b", re.IGNORECASE)


class FactWords:
    """A fact, read for comparing it with the file at `path`, of which it cited these lines."""

    def __init__(self, fact: str, path: str, cited: str = "") -> None:
        text = self._text = fact[:MAX_READ_CHARS]
        # The name of the project fits any of its lines. It is mostly that of the top folder.
        folders = [name for name in path.split("/")[:-1] if name not in _SOURCE_FOLDERS]
        self._terms = frozenset(_terms(text)).difference(*map(_terms, folders[:1]))
        # New code anywhere can make "only", "never" or "there are four" untrue.
        self.is_absolute = bool(_ABSOLUTE.search(text)) or _has_count(text, cited)
        self.excludes = self.is_absolute or bool(_DENIES.search(text))
        # So can any entry of a list, if the fact is about all of them or their order.
        self.is_exhaustive = self.excludes or bool(_COVERS.search(text))
        self.is_about_a_place = bool(_OF_A_PLACE.search(text))
        self.is_about_order = bool(_OF_ORDER.search(text))
        self.is_about_types = bool(_OF_TYPES.search(text))
        self.is_about_comments = bool(_OF_COMMENTS.search(text))
        self._matches: dict[str, str] = {}

    def words_in(self, *lines: str) -> Counter[str]:
        """Count the fact's words in some lines of code."""
        found = (self._match(term) for line in lines for term in _terms(line[:MAX_LINE_CHARS]))
        return Counter(filter(None, found))

    def words_lacking_in(self, *lines: str) -> set[str]:
        return set(self._terms.difference(self.words_in(*lines)))

    def has_a_number_beyond(self, *lines: str) -> bool:
        """Whether the fact states a number or a duration that these lines do not show."""
        is_shown = any(map(str.isdigit, self.words_in(*lines)))
        lacks = any(map(str.isdigit, self.words_lacking_in(*lines)))
        return lacks or (not is_shown and bool(_DURATION.search(self._text)))

    def quotes(self, value: str) -> bool:
        """Whether the fact has a value letter for letter. A plain word may be only a key."""
        return len(value) > 1 and not value.isalpha() and value in self._text

    def _match(self, term: str) -> str:
        if term not in self._matches:
            is_word = len(term) >= MIN_ABBREVIATION_CHARS and term.isalpha()
            longer = (each for each in self._terms if is_word and each.startswith(term))
            self._matches[term] = term if term in self._terms else min(longer, default="")
        return self._matches[term]


def _has_count(text: str, cited: str) -> bool:
    """Whether a fact counts things. A number that the cited lines have is only a value."""
    numbers = (NUMBER_WORDS.get(each.lower(), each) for each in _COUNTS.findall(text))
    return any(str(number) not in _terms(cited) for number in numbers)


@lru_cache(maxsize=2**14)
def _terms(text: str) -> tuple[str, ...]:
    """Return the stems of a text, with names in their parts, and numbers without a unit."""
    found: list[str] = []
    for word in words(text):
        if word.common:
            continue
        number = _NUMBER.fullmatch(word.whole)
        found += [number[1]] if number else word.parts or [word.whole]
    spelled = (str(NUMBER_WORDS[term]) if NUMBER_WORDS.get(term, 0) > 1 else term for term in found)
    return tuple(term for term in spelled if term not in _KEYWORDS and term not in STOP_WORDS)
