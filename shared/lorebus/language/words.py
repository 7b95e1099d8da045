"""Split text into search terms, and read numbers that are spelled out, such as "twenty-five".

The index and queries share one tokeniser. A query is data: it has no operators.
"""

import functools
import re
import unicodedata
from typing import NamedTuple

import Stemmer

from lorebus.base.text import pattern

# Thai, Lao, Myanmar, Khmer, kana, Han and Hangul: no spaces to split at, so they go in pairs.
_UNSPACED = (
    "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u4dbf\u4e00-\u9fff"
    "\uac00-\ud7af\U00020000-\U0003134f"
)
# `\w` leaves out the vowel signs of Indic scripts, which belong to their words.
_LETTER = rf"(?:[^\W_{_UNSPACED}]|[\u0900-\u0963\u0966-\u0dff])"
_WORD = pattern(rf"([{_UNSPACED}]+)|{_LETTER}+(?:(?:_+|[-.']){_LETTER}+)*(?:\+\+|#(?!\w))?")
# The same for most text, several times quicker to compile and to run.
_ASCII_WORD = pattern(r"[A-Za-z0-9]+(?:(?:_+|[-.'])[A-Za-z0-9]+)*(?:\+\+|#(?!\w))?")
_CHARACTER = pattern(f"[{_UNSPACED}]")
_JOINT = pattern(r"[-_.]+|(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z]{2})(?=[A-Z][a-z]{2})")
_ACCENT = pattern("[\u0300-\u036f\u0591-\u05bd\u064b-\u065f]")
_PLAIN_LETTERS = str.maketrans(
    {"ø": "o", "ł": "l", "đ": "d", "ı": "i", "æ": "ae", "œ": "oe", "'": None}
)

STOP_WORDS = frozenset(
    "a about all am an and any are as at be been but by can could did do does for from had has "  # noqa: SIM905
    "have how i if in into is it its me my no not of on or our should so than that the their them "
    "then there these they this those to us was we were what when where which while who why will "
    "with would you your".split()
)

_stemmer = Stemmer.Stemmer("english", 0)

_ONES = "one two three four five six seven eight nine"
_TEENS = "ten eleven twelve thirteen fourteen fifteen sixteen seventeen eighteen nineteen"
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety"

NUMBER_WORDS = {word: value for value, word in enumerate(f"zero {_ONES} {_TEENS}".split())} | {
    word: 10 * tens for tens, word in enumerate(_TENS.split(), 2)
}
SCALES = {"hundred": 100, "thousand": 10**3, "million": 10**6, "billion": 10**9}


class Word(NamedTuple):
    """A search term. A text holds it if it holds the whole, or all of its parts."""

    whole: str
    parts: tuple[str, ...] = ()
    common: bool = False


def words(text: str) -> list[Word]:
    """Split a text into stemmed words, without case or accents."""
    if text.isascii():
        return list(map(_word, _ASCII_WORD.findall(text)))
    found: list[Word] = []
    for match in _WORD.finditer(_without_accents(text)):
        found += _pairs(match[0]) if match[1] else [_word(match[0])]
    return found


def index_terms(text: str) -> list[str]:
    """List the terms to index. Unspaced scripts add single characters, for queries of one."""
    terms = [term for word in words(text) for term in (word.whole, *word.parts)]
    return terms if text.isascii() else terms + _CHARACTER.findall(_without_accents(text))


def query_words(text: str) -> list[Word]:
    """List the words to search for. Common words count only in a query that has no others."""
    found = list(dict.fromkeys(words(text)))
    return [word for word in found if not word.common] or found


def stems(text: str) -> set[str]:
    """Return the stems of a text's content words, with identifiers in their parts."""
    return {stem for word in words(text) if not word.common for stem in word.parts or (word.whole,)}


def _without_accents(text: str) -> str:
    if text.isascii():
        return text
    bare = _ACCENT.sub("", unicodedata.normalize("NFKD", text.replace("’", "'")))
    return unicodedata.normalize("NFC", bare)


def _pairs(run: str) -> list[Word]:
    return [Word(run[i : i + 2]) for i in range(max(len(run) - 1, 1))]


@functools.lru_cache(maxsize=2**16)
def _word(text: str) -> Word:
    if text.isascii() and text.isalpha() and text[1:].islower():  # As most are: it has no parts.
        return Word(_stemmer.stemWord(whole := text.lower()), (), whole in STOP_WORDS)
    parts = [_folded(part) for part in _JOINT.split(text.removesuffix("'s")) if part]
    whole = "".join(parts)
    stems = tuple(map(_stemmer.stemWord, parts)) if len(parts) > 1 else ()
    return Word(_stemmer.stemWord(whole), stems, whole in STOP_WORDS and not stems)


def _folded(text: str) -> str:
    return text.casefold().translate(_PLAIN_LETTERS)


def _any_of(words: str) -> str:
    return rf"(?:{words.replace(' ', '|')})\b"


# "Twenty one-second waits" are twenty.
_BELOW_100 = (
    rf"(?:{_any_of(_TENS)}(?:-{_any_of(_ONES)}| {_any_of(_ONES)}(?!-))?"
    rf"|{_any_of(f'zero {_ONES} {_TEENS}')})"
)
# "Between two hundred and three hundred" has two numbers.
_BELOW_1000 = rf"{_BELOW_100}(?:[ -]hundred\b(?:(?: and)? (?>{_BELOW_100})(?!-| hundred))?)?"
SPELLED = pattern(
    rf"(?<![\w-]){_BELOW_1000}"
    rf"(?:[ -](?:thousand|[mb]illion)\b(?: (?>{_BELOW_1000})(?!-| thousand| [mb]illion))?)?",
    re.IGNORECASE | re.ASCII,
)


def value_of(spelled: str) -> int:
    """Return the value of a number that `SPELLED` matched."""
    total = group = 0
    for word in spelled.lower().replace("-", " ").split():
        if word == "hundred":
            group *= SCALES[word]
        elif word in SCALES:
            total, group = group * SCALES[word], 0
        elif word != "and":
            group += NUMBER_WORDS[word]
    return total + group
