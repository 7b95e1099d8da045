"""Separate what a fact asserts about the cited code from what it only mentions."""

import re
from typing import NamedTuple

from lorebus.base.text import pattern
from lorebus.language.words import words

# What a fact is about is clear long before this.
MAX_READ_CHARS = 1_000

QUOTED = pattern(r"""(?<!\w)(?:"([^"\n]{1,80})"|'([^'\n]{1,80})'|“([^”\n]{1,80})”)(?!\w)""")
_VERBATIM = pattern(rf"{QUOTED.pattern}|`[^`\n]{{1,200}}`|\b[ei]\.[ge]\.")

# What is ruled out, history, an example, a reason or a pointer need not be in the code.
_ASIDE = pattern(
    r"""(?<![\w.-])(?:
        (?:not|never|no|cannot|\w+n['’]t)(?!(?:\ \w+)?\ (?:exceed|more\ than|longer\ than))
        |nor|neither|avoid\w*|without|instead\ of|rather\ than|unlike|except
        |(?:prefer|favou?r)\ \S+\ over
        |was|were|used\ to|formerly|previously|replace[sd]|(?:up|down|changed|renamed)\ from
        |such\ as|like|for\ example|e\.g|because|since|see|would|otherwise|so
        |nicht|kein\w*|nie|statt|pas|jamais|nunca|não|niet|non|не
    )(?![\w-])
    .*?(?=[;:.!?](?:\s|$)|[)—]|\bbut\b|,\ (?:and|use|it|which|while|then)\b|$)""",
    re.IGNORECASE | re.VERBOSE | re.DOTALL,
)
_OBSOLETE = pattern(
    r"\b(?:is|are|was|were|been) (?:deprecated|forbidden|banned|removed|obsolete|gone|too)\b"
    r"|\b(?:is|are) (?:(?:not|no longer) (?:supported|allowed|used)|unsupported)\b"
    r"|\b(?:broke|breaks|caused)\b"
)
_PHRASAL = pattern(r"\b([a-z]{2,9}?)(?:s|ed)? (out|off|up|back|alive)\b")
_SENTENCE_END = pattern(r"[;.!?](?:\s|$)|[。；]")
_CLAUSE_END = pattern(r"[;,.!?](?:\s|$)|[。；、，—]|\s(?:and|but|while|whereas|so)\s")

_MUST_MATCH = pattern(
    r"\b(?:in (?:sync|step|lock-?step)|synchroni[sz]ed"
    r"|(?:must|should|ha(?:s|ve) to|needs? to)(?: all| always| both)? "
    r"(?:match|agree|(?:be|stay|remain)(?: kept)? (?:the same|identical|equal|consistent)"
    r"|(?:use|have|hold) the same)"
    r"|(?:chang|updat|bump|mov|edit)\w*(?: \w+){0,3} "
    r"(?:together|in (?:both|all)|at the same time|everywhere))\b",
    re.IGNORECASE,
)
_DENIES = pattern(r"\b(?:not|never|no need|independent\w*)\b|n't\b", re.IGNORECASE)
_PUNCTUATION = pattern(r"[.;,:]\s")


class Assertion(NamedTuple):
    """A fact, and the part of it that the cited code has to show."""

    subject: str
    text: str
    asserted: str  # The text with its asides blanked, so that places in the two agree.
    stems: set[str]  # The vocabulary of the subject and the text.


def read_assertion(subject: str, fact: str) -> Assertion:
    """Blank a fact's asides, and collect its vocabulary."""
    text = fact[:MAX_READ_CHARS]
    if text != fact:  # Leave out the word that was cut, in a script that has spaces.
        text = text.rpartition(" ")[0] or text
    prose = _prose(text)
    asides = [match.span() for match in _ASIDE.finditer(prose)]
    asides += [span for span in _between(_SENTENCE_END, prose) if _OBSOLETE.search(prose, *span)]
    asserted = text
    for start, end in asides:
        asserted = asserted[:start] + " " * (end - start) + asserted[end:]
    subject = subject[:MAX_READ_CHARS]
    return Assertion(subject, text, asserted, vocabulary(f"{subject} {text}"))


def vocabulary(text: str) -> set[str]:
    """Return a text's stems, also joined as code has them: "time out" gives "timeout"."""
    found = words(text + " " + " ".join(map("".join, _PHRASAL.findall(text))))
    return {stem for word in found if not word.common for stem in (word.whole, *word.parts)}


def clauses(assertion: Assertion) -> list[tuple[str, str]]:
    """Return each clause as written, and as asserted."""
    spans = _between(_CLAUSE_END, _prose(assertion.text))
    return [(assertion.text[a:b], assertion.asserted[a:b]) for a, b in spans if a < b]


def _prose(text: str) -> str:
    """Mask quoted text, whose words and stops are not the fact's own grammar."""
    return _VERBATIM.sub(lambda m: "e.g " if m[0] == "e.g." else "_" * len(m[0]), text)


def _between(separator: re.Pattern[str], text: str) -> list[tuple[int, int]]:
    cuts = [0, *(cut for match in separator.finditer(text) for cut in match.span()), len(text)]
    return list(zip(cuts[::2], cuts[1::2], strict=True))


def says_together(fact: str) -> bool:
    """Whether a fact says that its places must change together."""
    clauses = _PUNCTUATION.split(fact)
    return any(_MUST_MATCH.search(each) and not _DENIES.search(each) for each in clauses)
