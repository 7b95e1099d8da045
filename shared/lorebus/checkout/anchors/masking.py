"""Reduce lines that nobody cited to what an anchor may hash: their names, and little else.

Each word of a line gets a mask. A name is its own mask, and a value has none. Free text has no
names, so there each run of characters between spaces counts for two bits. Every hash of uncited
lines is made from these masks, so that no number of anchors tells more than the masks do.

Anchors are stored, so no mask may change within an anchor version.
"""

from zlib import crc32

from lorebus.base.text import pattern
from lorebus.checkout.anchors.hashing import words_of
from lorebus.checkout.anchors.lexing import CLOSE, OPEN, OPEN_PROSE
from lorebus.checkout.anchors.syntax import Syntax

# Words such as "the", "und" and "for" tell texts apart, and are too short for a secret.
MAX_PLAIN_LETTERS = 3
# No word is one of these, so a name is never taken for one.
CODES = ("+", "-", "*", "/")

_LETTER = r"[0-9A-Za-z_\x80-\U0010ffff]"
_STRING = rf"{OPEN}[^{CLOSE}\n]*+{CLOSE}?"
_DEFINES = "def|class|function|fn|func|fun|struct|enum|interface|trait|impl|namespace|import"
_KEYWORDS = frozenset(
    f"{_DEFINES}|return|else|elif|while|switch|case|break|continue|raise|throw|yield|await|async|"
    "const|static|public|private|export|from|with|self|this|type|void|template".split("|")
)
# A word is a name by its place: it is defined, called, assigned, indexed or a member.
_NAME = (
    rf"(?:(?<=\.)|(?<=->)|(?<=::)|(?P<keyword>{_DEFINES}) ++)(?P<named>(?!\d){_LETTER}++)"
    rf"|(?P<used>(?!\d){_LETTER}++)(?=[(\[:]|[^\S\n]*+=[^=\n])"
)
_CODE_PART = pattern(rf"(?P<string>{_STRING})|{_NAME}|{_LETTER}++")
_TITLE = pattern(rf"\s*+[\w.]++\({OPEN}[^{CLOSE} ]*+ .*(?:=>|function).*\{{\s*$")
_KEY = pattern(
    r"\s*+(?:- ++)?(?:export ++)?(?P<key>[A-Za-z_][\w.-]*+)\s*+"
    r"(?:[:?+]?=(?!=*+\s*$)|:(?!\S))"
)
_QUOTED_KEY = pattern(rf"(?:^|[{{,])\s*+(?P<key>{_STRING})\s*+[:=]")
_SECTION = pattern(r"\[\[?[A-Za-z][\w.: -]*+\]\]?\s*$")
_CHUNK = pattern(r"[^\s\u3001\u3002\uff0c\uff1a\uff1b]++")
_MARKUP_PART = pattern(r"</?(?P<tag>[A-Za-z][\w:.-]*+)|[^\s<>]++")
_DIGITS = dict.fromkeys(map(ord, "0123456789"))


def is_program(syntax: Syntax) -> bool:
    """Whether its values are quoted. In a shell script or an unknown file any word may be one."""
    return syntax.sort == "code" and syntax.family != "other"


def masks_of(line: str, syntax: Syntax) -> list[str]:
    """One for each word of a line of code, in order. That of a value is empty."""
    if is_program(syntax):
        return _program(line)
    if syntax.family == "markup":
        parts = _MARKUP_PART.finditer(line)
        return [m for part in parts for m in (words_of(part[0]) if part["tag"] else _text(part[0]))]
    return _text(line) if syntax.sort == "prose" else _setting(line)


def names_in(program: str) -> list[str]:
    """The names of a whole program, which is quicker than its masks."""
    names = (named or used for _, _, named, used in _CODE_PART.findall(program))
    return words_of(" ".join(names))


def is_name(mask: str) -> bool:
    return len(mask) > MAX_PLAIN_LETTERS and mask not in _KEYWORDS


def _program(line: str) -> list[str]:
    masks: list[str] = []
    # The title of a test is all that tells it from the next one.
    has_title = bool(_TITLE.match(line))
    for part in _CODE_PART.finditer(line):
        words = words_of(part[0])
        if part["string"]:
            is_text = has_title or part[0].startswith(OPEN_PROSE)
            masks += _text(part[0].strip(OPEN + CLOSE)) if is_text else [""] * len(words)
            has_title = False
        elif part["named"] or part["used"] or part[0] in _KEYWORDS:
            masks += words
        else:
            masks += [""] * len(words) if part[0][0].isdigit() else _text(part[0])
    return masks


def _setting(line: str) -> list[str]:
    if _SECTION.match(line):
        return words_of(line)
    if found := _KEY.match(line):
        value = line[found.end() :]
        return words_of(found[0]) + _value(found["key"], value)
    masks: list[str] = []
    key, done = "", 0
    for found in _QUOTED_KEY.finditer(line):
        masks += _value(key, line[done : found.start("key")]) + words_of(found["key"])
        key, done = found["key"].strip(OPEN + CLOSE), found.end("key")
    return masks + _value(key, line[done:]) if done else _text(line)


def _value(key: str, text: str) -> list[str]:
    """The items of a list all have the same keys, and are known by their `name`."""
    if key != "name":
        return [""] * len(words_of(text))
    text = text.strip(f" :,{OPEN}{CLOSE}")
    return _text(text) if " " in text else words_of(text)


def _text(text: str) -> list[str]:
    """The first word of a chunk stands for it. Digits, and what follows `=`, are left out."""
    masks: list[str] = []
    for chunk in _CHUNK.findall(text):
        bare = chunk.rstrip(".,")
        if len(bare) <= MAX_PLAIN_LETTERS and bare.isascii() and bare.isalpha():
            masks.append(bare.lower())
        elif words := words_of(chunk):
            head = words_of(chunk.partition("=")[0]) if "=" in chunk else words
            code = crc32("".join(head).translate(_DIGITS).encode(errors="replace"))
            masks += [CODES[code % len(CODES)], *[""] * (len(words) - 1)]
    return masks
