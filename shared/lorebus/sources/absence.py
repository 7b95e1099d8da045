"""Whether a rule says of a file that it is not there, is not to be made, or was taken away.

Only the words around the name count: "Never edit `a.py`" still needs the file.
"""

import re

from lorebus.sources.names import names_in

# In the text that is matched, \0 stands for the name that is asked about and \1 for any other.
_KIND = r"(?:file|folder|director(?:y|ie)|config|script)s?"
# A comma before "and" more often begins a clause than ends a list.
_NEXT = r"(?:,|,? n?or| and) (?:an? )?"
_BEFORE = re.compile(
    r"(?:\b(?:no|neither|lacks?|absence of|former|removed|deleted|dropped|retired|got rid of)"
    r"|(?:\b(?:not|cannot|never|avoid|no longer|no need to)|n['’]t) (?:(?:ever|yet|currently) )?"
    r"(?:(?:re-?)?(?:creat|add|introduc)(?:e|ing)?|commit(?:ting)?|check in|restore|bring back"
    r"|have|has|(?:ship|contain|include|keep|need|use)s?)|\b(?:is|are)(?: not|n['’]t) (?=an?\b)"
    r") ?(?:(?:an?|the|any|such|new|old|legacy|separate|root|top-level|called|named"
    rf"|{_KIND}) ){{0,4}}(?:\x01{_NEXT}){{0,10}}\x00",
    re.IGNORECASE,
)
_AFTER = re.compile(
    rf"\x00(?:{_NEXT}\x01){{0,10}}(?: {_KIND})?(?:,? which)? (?:"
    r"(?:is|are|was|were|ha(?:s|ve) been) (?:(?:now|long|\w+ly) )?"
    r"(?:absent|gone|missing(?! (?:an?|the|its|some)\b)|removed|deleted|dropped|retired|no more)"
    r"|(?:is|are)(?: \w+ly)?(?: not|n['’]t| never| no longer) "
    r"(?:present|there|committed|checked in|tracked|shipped|in th(?:e|is) repo)"
    r"|(?:do(?:es)?(?: not|n['’]t)|no longer|never) exist|used to\b"
    r"|(?:must|should|may)(?: not|n['’]t| never) "
    r"(?:exist|come back|be (?:(?:re-?)?(?:created|added)|committed|restored|checked in)))",
    re.IGNORECASE,
)


def says_absent(text: str, path: str) -> bool:
    """The text may give only the end of the path."""
    text = text.replace("\0", "").replace("\1", "")
    for name in sorted({each.path for each in names_in(text)}, key=len, reverse=True):
        is_asked = f"/{path}".rstrip("/").endswith(f"/{name.removeprefix('./')}".rstrip("/"))
        text = text.replace(name, "\0" if is_asked else "\1")
    text = " ".join(re.sub(r"[`*\"“”]", "", text).split())
    return bool(_BEFORE.search(text) or _AFTER.search(text))
