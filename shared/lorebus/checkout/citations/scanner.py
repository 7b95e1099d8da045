"""Cut citation text into tokens, and join those of a path such as `docs/Release Notes.md`.

Every pattern either consumes what it scanned or gives up within a bounded distance, so the
time grows in line with the text. Only the end of a user's words may be looked for in all the
rest, so their number is limited.
"""

import re
from collections.abc import Iterator, Sequence
from enum import Enum, auto
from typing import NamedTuple

from lorebus.base.text import pattern
from lorebus.checkout.citations.resolver import Resolver
from lorebus.checkout.citations.spelling import (
    ENDS_HERE,
    RANGE,
    RANGES,
    SUFFIX,
    WORDED,
    Spelling,
    has_extension,
    has_slash,
    may_have_lines,
    spelling_of,
)
from lorebus.errors import Refused
from lorebus.limits import MAX_NOTES, MAX_PATH_CHARS

_MAX_TOKENS_IN_A_PATH = 8
_OPENING_QUOTES = "`\"'“‘"
_PLAIN = pattern(r"[\w./\\:-]*+")
_NEVER_IN_A_PATH = pattern(r"[:`\"“”\n]")


class Kind(Enum):
    WORD = auto()  # Perhaps a path.
    PATH = auto()  # A path by its markup.
    LINK = auto()  # A URL, or a Markdown link.
    REFERENCE = auto()  # A pull request, an issue or a commit.
    SAID = auto()  # A user's own words.
    LINES = auto()  # `lines 3-9`, apart from any path.
    NUMBERS = auto()  # `3-9`, which may go on with the last path.
    COMMA = auto()
    STOP = auto()  # Ends a remark too.
    BULLET = auto()  # Ends a note too.
    OPEN = auto()
    CLOSE = auto()
    ASIDE = auto()  # A dash or a colon: a remark follows.


class Token(NamedTuple):
    kind: Kind
    start: int
    end: int
    text: str = ""
    lines: str = ""


_LETTER = r"[^\s,;:#|()\[\]{}<>`\"'“”‘’«»【】（）「」，、；：。†–—→!?]"
# Web frameworks name routes `(group)` and `[id]`; `cart.ts(12,5)` and `(tax.py)` are not such.
_INSIDE = r"[^\s()\[\]{}/\\:]{0,80}+"
_GROUP = rf"(?:\({_INSIDE}\)|\[\[{_INSIDE}\]\]|\[{_INSIDE}\]|\{{{_INSIDE}\}})"
_WORD = pattern(
    rf"(?:(?:[/\\]{{2}}\?[/\\]|/)?[a-z]:(?=[/\\]))?(?:{_LETTER}++|(?<=[/\\.]){_GROUP}"
    rf"|{_GROUP}(?=[/\\]|[.-]?\w)|(?<=\w)['’](?!s\b(?![/\\.]\w))(?=\w)|(?<=\w)\#(?=[/\\]|\.\w))++",
    re.IGNORECASE,
)
_SYMBOL = pattern(
    r"(?:::?|\#)(?!L?[0-9])[^\W\d][\w$-]*+(?:(?:::|\.)\w[\w$-]*+)*+(?:\[[^\]\n]{0,200}+\]|\(\))?",
    re.IGNORECASE,
)
_NEXT_CITATION = r"`?[\w./\\-]{1,200}+(?<![0-9])(?::|\#L)[0-9]"
_URL = (
    r"(?:[a-z][a-z0-9+-]{1,20}+://|file:/|www\.|git(?:hub|lab)\.com/(?=[\w./-]{3,200}/blob/))"
    r"(?:[^\s<>\"`“”()\[\]，、；。【】（）,;]++|\([^\s()]{0,200}+\)|\[[^\s\[\]]{0,200}+\]"
    rf"|[,;](?!https?://|{_NEXT_CITATION}))++"
)
_MARKDOWN = (
    r"!?\[(?P<label>(?:[^\[\]\n]|\[[^\[\]\n]{0,80}+\]){0,300}+)\]\("
    r"(?:<(?P<angled>[^<>\n]++)>|(?P<target>(?:[^()\[\]\n\"]|\([^()\n]{0,80}+\)"
    r"|\[[^()\[\]\n]{0,80}+\](?!\())++))(?:\s?\"[^\"\n]{0,200}+\")?\)"
)
_SPEAKER = (
    r"(?:(?:from|per) )?(?:the )?(?:user|human)(?:'s)?(?:[ _-](?:input|said|says|stated|asked|wrote"
    r"|message|request|instruction|preference|feedback|quote|prompt|correction|confirmed)s?){0,2}"
    r"(?: \([^()\n]{0,60}+\))?\**(?:[:：](?![0-9])\**| (?=[\"“]))[ \t]*+"
)
_QUOTES = {'"': '"', "“": "”", "'": "'", "‘": "’", "«": "»", "「": "」", "`": "`"}
_AFTER_QUOTE = (
    rf"\.?(?: \([^()\n]{{0,80}}+\))?"
    rf"(?=[ \t]*+(?:$|[\r\n,;，、；|)\]]|and |https?:|{_NEXT_CITATION}))"
)
_AFTER_UNQUOTED = pattern(
    rf"[\r\n]|[,;] ?(?={_NEXT_CITATION}[0-9,L–-]*+{ENDS_HERE})", re.IGNORECASE
)
_REFERENCE = (
    r"(?:(?:PR|MR|pull request|merge request|issue|ticket) ?[#!]?[0-9]++"
    r"|(?:[\w-]{1,60}+/[\w-]{1,100}+)?\#[0-9]++|commit:? [0-9a-f]{7,64}+)(?![\w/-]|\.\w)"
)
_MARKER = r"(?:[-*+•]|[0-9]{1,3}[.)])[ \t]"
_TOKEN = pattern(
    "|".join(
        (
            rf"(?P<BULLET>(?:^|[\r\n]\s*+){_MARKER}|[\r\n]\s*+(?<=\n\n))",
            r"(?P<COMMA>[,，、|]|\r?\n[ \t]++(?=\S)|[.。](?=[ \t])|。)",
            r"(?P<STOP>[;；]|[\r\n]\s*+)",
            r"(?P<fence>```)",
            rf"(?P<speaker>{_SPEAKER})",
            r"【F:(?P<tagged>[^†【】\n]++)(?:†(?P<tagged_lines>[^【】\n]*+))?】",
            r"(?P<first>[0-9]++):(?P<last>[0-9]++):(?=[^\s0-9]|[0-9]++[^\s:0-9])",
            rf"(?P<markdown>{_MARKDOWN})",
            rf"(?P<url>{_URL})",
            rf"(?P<REFERENCE>{_REFERENCE})",
            rf"{WORDED}(?P<LINES>{RANGES})(?![\w/\\]|\.\w)(?:, in [\w<>.]++(?=[\r\n]|$))?",
            rf":?(?P<NUMBERS>{RANGE}){ENDS_HERE}",
            r"(?P<ASIDE>[:：–—→]|(?:-{1,2}>?|=>|//|\#)(?=\s))",
            r"(?P<skip>[ \t]++|\*++(?![./*])|\*\*(?=\./))",
        )
    ),
    re.IGNORECASE,
)
_LABEL_LINES = pattern(rf"(?:(?<=\w)[:#]|\b{WORDED})({RANGES})[`)]*+$", re.IGNORECASE)
_NEXT_SPEAKER = pattern(rf"(?<=[\n,;]) ?{_SPEAKER}", re.IGNORECASE)
_CITING_FENCE = pattern(r"`++(?:\w++ )?([0-9]++):([0-9]++):([^\r\n`]++)")
_FENCE = pattern(r"`++(?:[\w+-]*+(?=[\r\n]))?")
# Most citations are just this, and compiling the patterns above takes longer than a whole store.
_PATH_AND_LINES = pattern(
    r"(?i)(?!www\.)((?:[a-z_][\w-]*+/)*+\w[\w-]*+\.[a-z]\w*+):([0-9]++(?:-[0-9]++)?)"
)
_BRACKETS = {"(": Kind.OPEN, "（": Kind.OPEN, ")": Kind.CLOSE, "）": Kind.CLOSE}


def tokenise(text: str, root: str) -> Iterator[Token]:
    """Yield the tokens. `root` is part of one word, whatever spaces and brackets it holds."""
    if plain := _PATH_AND_LINES.fullmatch(text):
        yield Token(Kind.WORD, 0, len(text), plain[1], plain[2])
        return
    position, has_cited, quotations = 0, False, 0
    while position < len(text):
        token, position = _next(text, position, root, has_cited)
        if token is not None:
            has_cited = has_cited or bool(token.lines and token.text) or token.kind is Kind.PATH
            quotations += token.kind is Kind.SAID
            if quotations > MAX_NOTES:
                raise Refused(
                    f"The citations quote the user over {MAX_NOTES} times.\n"
                    "Keep the words that show the fact."
                )
            yield token


def _next(text: str, start: int, root: str, has_cited: bool) -> tuple[Token | None, int]:
    found = _TOKEN.match(text, start)
    if found is None:
        token = _word(text, start, root)
    elif found["fence"]:
        return _fence(text, start, has_cited)
    elif found["skip"]:
        return None, found.end()
    else:
        token = _marked_up(found, root)
    if token is None and text[start] in _BRACKETS:
        token = Token(_BRACKETS[text[start]], start, start + 1)
    return token, start + 1 if token is None else token.end


def _marked_up(found: re.Match[str], root: str) -> Token | None:
    text, (start, end) = found.string, found.span()
    if found["speaker"]:
        return Token(Kind.SAID, start, _end_of_quotation(text, end))
    if found["tagged"]:
        return Token(Kind.PATH, start, end, found["tagged"], found["tagged_lines"] or "")
    if found["first"]:
        return _lines_first(found, root)
    if found["markdown"]:
        target = (found["angled"] or found["target"]).strip()
        return Token(Kind.LINK, start, end, target, _label_lines(found["label"]))
    if found["url"]:
        address = found["url"].rstrip(".,;:!?'*’")
        return Token(Kind.LINK, start, start + len(address), address)
    name = found.lastgroup or ""
    return Token(Kind[name], start, end, lines=found[name] if name in ("LINES", "NUMBERS") else "")


def _lines_first(found: re.Match[str], root: str) -> Token | None:
    """Read `12:15:src/cart.ts`, as Cursor writes it."""
    word = _word(found.string, found.end(), root)
    if word is None:
        return Token(Kind.WORD, *found.span(), found[0])
    return word._replace(start=found.start(), lines=f"{found['first']}-{found['last']}")


def _label_lines(label: str) -> str:
    found = _LABEL_LINES.search(label)
    return found[1] if found else ""


def _word(text: str, start: int, root: str) -> Token | None:
    prefix = _root_pattern(root).match(text, start) if root else None
    found = _WORD.match(text, prefix.end() if prefix else start)
    if found is None:
        return None
    written = text[start : found.end()]
    word = _without_closing_marks(written)
    if word != written and not word.strip("."):
        return Token(Kind.WORD, start, found.end(), written)
    return _with_suffix(Token(Kind.WORD, start, start + len(word), word), text)


def _without_closing_marks(word: str) -> str:
    """Strip a full stop or the stars of bold text, but not those of `..` or `src/*`."""
    bare = word.rstrip(".*")
    return word if bare.endswith(("/", "\\")) and word[len(bare) :] != "." else bare


def _root_pattern(root: str) -> re.Pattern[str]:
    folders = re.escape(root.lstrip("/")).replace("/", r"[/\\]++")
    return re.compile(rf"/?{folders}(?=[/\\])", re.IGNORECASE)


def _with_suffix(word: Token, text: str) -> Token:
    end = word.end
    symbol = _SYMBOL.match(text, end)
    lines = SUFFIX.match(text, end)
    if (
        symbol
        and not lines
        and (has_extension(word.text) or spelling_of(word.text) > Spelling.WORD)
    ):
        end = symbol.end()
        lines = SUFFIX.match(text, end)
    if lines and (lines["plain"] or may_have_lines(word.text)):
        return word._replace(end=lines.end(), lines=lines[lines.lastgroup or 0])
    return word._replace(end=end)


def _fence(text: str, start: int, has_cited: bool) -> tuple[Token | None, int]:
    """Read a code fence. It quotes the citation in or before it; alone, it lists citations."""
    header = _CITING_FENCE.match(text, start)
    opening = header or _FENCE.match(text, start)
    body = opening.end() if opening else start + 3
    is_block = text.startswith(("\r", "\n"), body)
    closing = text.find("```", body) if is_block and (header or has_cited) else -1
    end = body if closing < 0 else closing + 3
    if header is None:
        return None, end
    return Token(Kind.PATH, start, end, header[3].strip(), f"{header[1]}-{header[2]}"), end


def _end_of_quotation(text: str, start: int) -> int:
    """Find where a user's words end: at the quote that ends the item, not an inner one."""
    following = _NEXT_SPEAKER.search(text, start)
    limit = following.start() if following else len(text)
    closer = _QUOTES.get(text[start : start + 1])
    if closer and (end := _end_of_quote(text, closer, start + 1, limit)):
        return end
    unquoted = _AFTER_UNQUOTED.search(text, start, limit)
    return unquoted.start() if unquoted else start + len(text[start:limit].rstrip(",; "))


def _end_of_quote(text: str, closer: str, start: int, limit: int) -> int | None:
    first, inner_quotes = None, 0
    closing = re.compile(rf"(?<!\\){closer}{_AFTER_QUOTE}", re.IGNORECASE)
    for found in closing.finditer(text, start, limit):
        inner_quotes += text.count('"', start, found.start())
        if closer != '"' or inner_quotes % 2 == 0:
            return found.end()
        first, start = first or found.end(), found.start()
    return first


_BOUNDARIES = (Kind.STOP, Kind.BULLET, Kind.COMMA, Kind.LINK, Kind.SAID, Kind.PATH)


def as_one_path(text: str, resolver: Resolver) -> Token | None:
    """Return the text as one token if it names a file, whose name may hold any punctuation."""
    text = text.strip("`")
    if len(text) > MAX_PATH_CHARS or _PLAIN.fullmatch(text):
        return None
    path, colon, _ = text.partition(":")
    lines = SUFFIX.fullmatch(text, len(path))
    if (colon and not lines) or not (has_slash(path) or has_extension(path)):
        return None
    numbers = (lines["plain"] or "") if lines else ""
    return Token(Kind.PATH, 0, len(text), path, numbers) if resolver.exists(path) else None


def join_spaced_paths(tokens: Sequence[Token], text: str, resolver: Resolver) -> Iterator[Token]:
    index = 0
    while index < len(tokens):
        first = tokens[index]
        last_index = _end_of_path(tokens, index) if _may_begin_a_path(first) else index
        last = tokens[last_index]
        path = text[first.start : last.start] + last.text
        if last_index > index and _is_one_path(first, last, path, text, resolver):
            yield Token(Kind.PATH, first.start, last.end, path, last.lines)
            index = last_index + 1
        else:
            yield first
            index += 1


def _may_begin_a_path(token: Token) -> bool:
    return token.kind is Kind.WORD and not token.lines and not has_extension(token.text)


def _end_of_path(tokens: Sequence[Token], first: int) -> int:
    for index in range(first + 1, min(first + _MAX_TOKENS_IN_A_PATH, len(tokens))):
        token = tokens[index]
        if token.kind in _BOUNDARIES:
            break
        if token.kind is Kind.WORD and spelling_of(token.text) is Spelling.PATH:
            return index
    return first


def _is_one_path(first: Token, last: Token, path: str, text: str, resolver: Resolver) -> bool:
    if _NEVER_IN_A_PATH.search(path, 2):
        return False
    is_quoted = first.start > 0 and text[first.start - 1] in _OPENING_QUOTES
    if not is_quoted and not has_slash(first.text) and resolver.exists(last.text):
        return False
    if resolver.exists(path) or (is_quoted and resolver.matches(path)):
        return True
    # Quotes hold commands as well: `scripts/lint src/tax.py`.
    is_cut_short = has_slash(first.text) and not first.text.endswith("/") and " -" not in path
    return is_quoted and is_cut_short and not resolver.exists(first.text)
