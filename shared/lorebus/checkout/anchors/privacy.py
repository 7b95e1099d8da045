"""What an anchor may show or hash of a file, so that it gives no secret away.

* A line that holds a secret is never shown, and neither is too much text.
* A short secret on a cited line is replaced before the line is hashed, or it could be guessed.
* Lines that nobody cited are hashed only by their masks, so that no number of anchors tells more
  than those. Each word has a mask: a name is its own, and a value has none. Free text has no names,
  so there each run of characters between spaces counts for two bits.

Anchors are stored, so no mask may change within an anchor version.
"""

from zlib import crc32

from lorebus.base.text import pattern
from lorebus.checkout.anchors.source import Source, Span
from lorebus.checkout.anchors.syntax import CLOSE, OPEN, OPEN_PROSE, Syntax
from lorebus.checkout.anchors.tokens import short_hash, words_of
from lorebus.domain.anchor import HIDDEN
from lorebus.domain.citation import Citation
from lorebus.language.secrets import MASK, mask_secrets

MAX_SHOWN_LINES = 40
MAX_SHOWN_LINE_CHARS = 200
MAX_SHOWN_BYTES = 2_400
# A secret may begin in the part of a line that is shown, and be recognised only further on.
SCANNED_LINE_CHARS = 4_000
MAX_KEY_LINES = 120

_CONTROLS = dict.fromkeys(set(range(32)) - {9} | {127}, " ")

# From this length on, a secret is hashed with its line: nobody can try all the values.
LONG_SECRET_CHARS = 20
# A shorter one becomes one of these, so one guess in sixteen fits.
_STAND_INS = tuple(f"secret{letter}" for letter in "abcdefghijklmnop")
# A value may follow its name on the next line.
_MARGIN_ROWS = 2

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
# The same parts, with what lies between them skipped in one step, which halves the time.
_NEXT_CODE_PART = pattern(rf"[^{OPEN}{_LETTER[1:-1]}]*+(?:{_STRING}|{_NAME}|{_LETTER}++|\Z)")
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


def cited_text(citation: Citation) -> str:
    """Return the cited lines as they were captured, safe to print."""
    if citation.anchor is None:
        return ""
    # Another program may have written the anchor.
    lines = mask_secrets(citation.anchor.text).split("\n")
    return "\n".join(line.translate(_CONTROLS) for line in lines)


def open_lines(source: Source, span: Span) -> dict[int, str]:
    """Return the first lines of a span by row, cut to size, less those that hold a secret."""
    span = Span(span.first, min(span.last, span.first + MAX_SHOWN_LINES - 1))
    window = [source.lines[row][:SCANNED_LINE_CHARS] for row in _scanned(source, span).rows]
    untouched = set(mask_secrets("\n".join(window)).split("\n"))
    return {
        row: source.lines[row][:MAX_SHOWN_LINE_CHARS]
        for row in span.rows
        if source.lines[row][:SCANNED_LINE_CHARS] in untouched
    }


def shown(source: Source, span: Span) -> str:
    lines = open_lines(source, span)
    kept: list[str] = []
    size = 0
    for row in span.rows[:MAX_SHOWN_LINES]:
        line = lines.get(row, HIDDEN).translate(_CONTROLS)
        is_cut = row in lines and len(source.lines[row]) > MAX_SHOWN_LINE_CHARS
        size += len(line.encode())
        if size > MAX_SHOWN_BYTES:
            break
        kept.append(line + "…" * is_cut)
    left_out = len(span.rows) - len(kept)
    return "\n".join([*kept, f"… and {left_out} more"] if left_out else kept)


def _scanned(source: Source, span: Span) -> Span:
    """Widen a span to where its secrets may be named: the next line, or a key's header."""
    first, last = span.first - 2, span.last + 2
    for row in range(span.last, max(-1, span.first - MAX_KEY_LINES), -1):
        if "PRIVATE KEY" in source.lines[row][:SCANNED_LINE_CHARS]:
            first, last = min(first, row), span.last + MAX_KEY_LINES
    return source.clamp(first, last)


def has_short_secret(source: Source, span: Span) -> bool:
    wide = source.clamp(span.first - _MARGIN_ROWS, span.last + _MARGIN_ROWS)
    lines = _without_secrets(source.lines[wide.first : wide.last + 1])
    return any(lines[row - wide.first] != source.lines[row] for row in span.rows)


def concealed(source: Source) -> Source:
    if concealed not in source.variants:
        text = "\n".join(_without_secrets(source.lines)) + "\n"
        source.variants[concealed] = source.with_text(text)
    return source.variants[concealed]


def _without_secrets(lines: list[str]) -> list[str]:
    masked = mask_secrets("\n".join(lines)).split("\n")
    return [
        line if line == safe else _with_stand_in(line, safe)
        for line, safe in zip(lines, masked, strict=True)
    ]


def _with_stand_in(line: str, masked: str) -> str:
    parts = masked.split(MASK)
    secret = line[len(parts[0]) : len(line) - len(parts[-1])]
    if len(parts) == 2 and len(secret) >= LONG_SECRET_CHARS:
        return line
    return _STAND_INS[short_hash(secret) % len(_STAND_INS)].join(parts)


def is_program(syntax: Syntax) -> bool:
    """Whether its values are quoted. In a shell script or an unknown file any word may be one."""
    return syntax.sort == "code" and syntax.family != "other"


def masks_of(line: str, syntax: Syntax) -> list[str]:
    """Return a mask for each word of a line, in order. That of a value is empty."""
    if is_program(syntax):
        return _program(line)
    if syntax.family == "markup":
        parts = _MARKUP_PART.finditer(line)
        return [m for part in parts for m in (words_of(part[0]) if part["tag"] else _text(part[0]))]
    return _text(line) if syntax.sort == "prose" else _setting(line)


def names_in(program: str) -> list[str]:
    """Return the names of a whole program, which is quicker than its masks."""
    names = [named or used for _, named, used in _NEXT_CODE_PART.findall(program)]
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
    """Mask the value of a key. A `name` is kept: only that tells the items of a list apart."""
    if key != "name":
        return [""] * len(words_of(text))
    text = text.strip(f" :,{OPEN}{CLOSE}")
    return _text(text) if " " in text else words_of(text)


def _text(text: str) -> list[str]:
    """Mask free text, each chunk at its first word. Digits and what follows `=` are left out."""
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
