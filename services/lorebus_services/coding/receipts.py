"""How a write to working memory reaches its session, when the writer did not know the session.

The answer names what was written. The session's after-tool hook sees that answer, and claims it.
"""

import re

_RECEIPT = re.compile(
    r"(?:Saved|Noted|Finished|Picked up), with id ([0-9a-f]{20})\b"
    r"|(?:Offloaded|Put off), with pointer ((?:out|own)-[0-9a-f]{12})\b"
)


def receipts_in(answer: str) -> tuple[str, ...]:
    """Only our own words count, and those come before the frame."""
    own_words = answer.partition("lorebus-memory")[0]
    return tuple(dict.fromkeys(found[1] or found[2] for found in _RECEIPT.finditer(own_words)))
