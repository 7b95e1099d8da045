"""Numbers that English spells out, such as "twenty-five" and "two hundred and fifty"."""

import re

from lorebus.patterns import pattern

_ONES = "one two three four five six seven eight nine"
_TEENS = "ten eleven twelve thirteen fourteen fifteen sixteen seventeen eighteen nineteen"
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety"

NUMBER_WORDS = {word: value for value, word in enumerate(f"zero {_ONES} {_TEENS}".split())} | {
    word: 10 * tens for tens, word in enumerate(_TENS.split(), 2)
}
SCALES = {"hundred": 100, "thousand": 10**3, "million": 10**6, "billion": 10**9}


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
    """Of what `SPELLED` matched."""
    total = group = 0
    for word in spelled.lower().replace("-", " ").split():
        if word == "hundred":
            group *= SCALES[word]
        elif word in SCALES:
            total, group = group * SCALES[word], 0
        elif word != "and":
            group += NUMBER_WORDS[word]
    return total + group
