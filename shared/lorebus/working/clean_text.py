"""Text as working memory keeps it: no secrets, and no terminal codes that could hide one."""

import re
from collections.abc import Iterable, Iterator

from lorebus.errors import Refused
from lorebus.language.secrets import mask_secrets

# More than the longest secret, which is a private key.
REACH_CHARS = 8_192
PIECE_CHARS = 2**18
_TERMINAL_CODE = re.compile(
    r"\x1b(?:\[[0-?]{0,64}[ -/]{0,4}[@-~]|\][^\a\x1b\n]{0,2000}(?:\a|\x1b\\)|\([0B])"
)


def cleaned(text: str) -> str:
    """Mask secrets and drop terminal codes. Every line stays where it was."""
    return mask_secrets(_without_codes(text))


def checked(field: str, text: str, most_chars: int) -> str:
    if len(text) > most_chars:
        raise Refused(
            f"The {field} has {len(text):,} characters; the limit is {most_chars:,}.\n"
            "Shorten it, or offload it and keep the pointer."
        )
    return cleaned(text.replace("\r\n", "\n")).strip()


def cleaned_pieces(blocks: Iterable[str]) -> Iterator[str]:
    """Clean a stream of any length, in memory that does not grow with it."""
    waiting = ""
    for block in blocks:
        waiting = _without_codes(waiting + block)
        if len(waiting) >= PIECE_CHARS:
            cut = _safe_cut(waiting)
            yield mask_secrets(waiting[:cut])
            waiting = waiting[cut:]
    yield mask_secrets(waiting)


def _safe_cut(text: str) -> int:
    """Find a place near the end that splits no secret, and parts none from its name."""
    for near in range(len(text) - REACH_CHARS, 2 * REACH_CHARS, -REACH_CHARS // 4):
        breaks = (text.rfind(sign, near - REACH_CHARS // 4, near) + 1 for sign in "\n ,")
        cut = next(filter(None, breaks), near)
        before, after = text[cut - REACH_CHARS : cut], text[cut : cut + REACH_CHARS]
        if mask_secrets(before) + mask_secrets(after) == mask_secrets(before + after):
            return cut
    return len(text) - REACH_CHARS


def _without_codes(text: str) -> str:
    text = text.replace("\0", "").encode(errors="replace").decode()
    return _TERMINAL_CODE.sub("", text) if "\x1b" in text else text
