"""Whether a fact says that its places must change together."""

import re

from lorebus.patterns import pattern

_SAYS_SO = pattern(
    r"\b(?:in (?:sync|step|lock-?step)|synchroni[sz]ed"
    r"|(?:must|should|ha(?:s|ve) to|needs? to)(?: all| always| both)? "
    r"(?:match|agree|(?:be|stay|remain)(?: kept)? (?:the same|identical|equal|consistent)"
    r"|(?:use|have|hold) the same)"
    r"|(?:chang|updat|bump|mov|edit)\w*(?: \w+){0,3} "
    r"(?:together|in (?:both|all)|at the same time|everywhere))\b",
    re.IGNORECASE,
)
_DENIES = pattern(r"\b(?:not|never|no need|independent\w*)\b|n't\b", re.IGNORECASE)
_CLAUSE_END = pattern(r"[.;,:]\s")


def says_together(fact: str) -> bool:
    clauses = _CLAUSE_END.split(fact)
    return any(_SAYS_SO.search(each) and not _DENIES.search(each) for each in clauses)
