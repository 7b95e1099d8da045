"""Decide which words of a text are citations, and which clauses are notes.

The less a word looks like a path, the more it must stand alone to be taken for one. The prose
of a clause that cites code only describes that code, and is dropped, but for its links and
references. Any other clause is a note.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field

from lorebus.checkout.citations.resolver import Resolver, read_link
from lorebus.checkout.citations.scanner import Kind, Token, as_one_path, join_spaced_paths, tokenise
from lorebus.checkout.citations.spelling import (
    Spelling,
    has_slash,
    is_bare_file_name,
    may_have_lines,
    read_ranges,
    spelling_of,
)
from lorebus.domain.citation import Place

_JOINERS = frozenset({"and", "&", "+", "plus", "or"})
_LEAD_INS = _JOINERS | {
    *("see", "also", "in", "at", "from", "of", "cf", "e.g", "i.e", "etc", "file", "files"),
    *("folder", "source", "sources", "citation", "citations", "ref", "refs", "evidence", "none"),
}
_BETWEEN_LINES_AND_PATH = frozenset({"of", "in", "from", "the", "file"})
_SEPARATORS = (Kind.COMMA, Kind.STOP, Kind.BULLET)


@dataclass
class _Mention:
    path: str
    lines: list[str]


@dataclass
class _Clause:
    start: int
    tokens: list[Token] = field(default_factory=list)  # Those that cite nothing.
    cites: bool = False

    def has_prose(self) -> bool:
        return any(_is_prose(token) for token in self.tokens)


class CitationReader:
    """Reads the places and notes of one text. Call `read` once, then ask for them."""

    def __init__(self, text: str, resolver: Resolver, repo: str) -> None:
        self.notes: list[str] = []
        self._text, self._resolver, self._repo = text, resolver, repo
        self._tokens: list[Token] = []
        self._mentions: list[_Mention] = []
        self._clause = _Clause(start=0)
        self._note: tuple[int, int] | None = None  # Grows until something else comes.
        self._last: _Mention | None = None  # What loose line numbers belong to.
        self._waiting_lines = ""  # From `lines 3-9 of`.
        self._cited_at = -2  # The index of the last token that cited.
        self._in_remark = False
        self._open_brackets = 0  # Within a remark.

    def read(self) -> None:
        if whole := as_one_path(self._text, self._resolver):
            self._tokens = [whole]
        else:
            tokens = list(tokenise(self._text, self._resolver.root))
            self._tokens = list(join_spaced_paths(tokens, self._text, self._resolver))
        for index, token in enumerate(self._tokens):
            self._take(index, token)
        self._end_clause(len(self._text), len(self._text))
        self._end_note()

    def places(self) -> Iterator[Place]:
        for mention in self._mentions:
            ranges = [span for text in mention.lines for span in read_ranges(text, mention.path)]
            yield from [Place(mention.path, *span) for span in ranges] or [Place(mention.path)]

    def _take(self, index: int, token: Token) -> None:
        if token.kind in _SEPARATORS:
            self._separate(token)
        elif token.kind is Kind.SAID:
            self._keep_quotation(token)
        elif token.kind in (Kind.OPEN, Kind.CLOSE):
            self._bracket(token)
        elif self._cite(index, token):
            self._clause.cites, self._cited_at = True, index
        elif token.text.lower() == "and" and self._cited_at == index - 1:
            self._end_clause(token.start, token.end)
        else:
            self._clause.tokens.append(token)
            is_remark = _is_prose(token) or token.kind is Kind.ASIDE
            self._in_remark |= self._clause.cites and is_remark and not self._open_brackets

    def _separate(self, token: Token) -> None:
        is_new_line = "\n" in self._text[token.start : token.end]
        if self._open_brackets and not is_new_line:
            return
        self._end_clause(token.start + self._text.startswith(".", token.start), token.end)
        self._open_brackets = 0
        if token.kind is not Kind.COMMA:
            self._in_remark = False
        if token.kind is Kind.BULLET:
            self._end_note()

    def _bracket(self, token: Token) -> None:
        if token.kind is Kind.CLOSE:
            self._open_brackets = max(self._open_brackets - 1, 0)
        elif self._clause.cites or self._in_remark:
            self._open_brackets += 1

    def _keep_quotation(self, token: Token) -> None:
        self._end_clause(token.start, token.end)
        self._end_note()
        self.notes.append(self._text[token.start : token.end].strip())
        self._in_remark, self._last = False, None

    def _cite(self, index: int, token: Token) -> bool:
        if token.kind in (Kind.LINES, Kind.NUMBERS):
            return self._add_lines(index, token)
        if token.kind is Kind.LINK:
            link = read_link(token.text, self._repo, self._resolver)
            if link is not None:
                self._mention(link.path, link.lines or token.lines, from_root=link.from_root)
            return link is not None
        if token.kind is Kind.PATH or (token.kind is Kind.WORD and self._is_path(index, token)):
            self._mention(token.text, token.lines)
            return True
        return False

    def _mention(self, written: str, lines: str, *, from_root: bool = False) -> None:
        clause = self._clause
        if not clause.cites and clause.tokens and clause.tokens[-1].text.lower() == "and":
            joiner = clause.tokens.pop()
            self._end_clause(joiner.start, joiner.end)
        path = self._resolver.resolve(written, from_root=from_root)
        self._last = _Mention(path, [text for text in (self._waiting_lines, lines) if text])
        self._mentions.append(self._last)
        self._waiting_lines, self._in_remark = "", False

    def _add_lines(self, index: int, token: Token) -> bool:
        if token.kind is Kind.LINES and self._comes_before_its_path(index):
            self._waiting_lines = token.lines
            return False
        if self._last is None:
            return False
        in_remark = self._in_remark or self._open_brackets > 0
        if token.kind is Kind.LINES:
            belongs = not (in_remark and self._clause.cites and self._last.lines)
        else:
            follows = self._cited_at == index - 1 and not self._last.lines
            goes_on = bool(self._last.lines) and not (self._clause.tokens or self._clause.cites)
            belongs = (follows or goes_on) and not in_remark
        if belongs:
            self._last.lines.append(token.lines)
        return belongs

    def _comes_before_its_path(self, index: int) -> bool:
        for token in self._tokens[index + 1 : index + 5]:
            if token.kind is Kind.WORD and token.text.lower() in _BETWEEN_LINES_AND_PATH:
                continue
            if token.kind is Kind.ASIDE and self._last is None:
                continue
            is_word = token.kind is Kind.WORD and may_have_lines(token.text)
            is_bound = token is not self._tokens[index + 1] or self._last is None
            return is_bound and (is_word or token.kind is Kind.PATH)
        return False

    def _is_path(self, index: int, token: Token) -> bool:
        word = token.text
        if self._waiting_lines or token.lines or self._lines_follow(index):
            if may_have_lines(word):
                return True
            if token.lines:
                return self._is_unusual_file(token)
        if self._open_brackets:
            return False
        if self._stands_alone(index):
            return self._is_path_alone(word)
        if self._in_remark:
            return (
                has_slash(word) and spelling_of(word) is Spelling.PATH and not self._after_aside()
            )
        return self._is_path_in_prose(word)

    def _lines_follow(self, index: int) -> bool:
        if self._kind_at(index + 2) is Kind.LINES:
            return self._tokens[index + 1].text in ("at", "on", "")
        return self._kind_at(index + 1) is Kind.LINES

    def _is_unusual_file(self, token: Token) -> bool:
        """Whether `configure:12` is a file and no `localhost:80`.

        No port is a range or has an L.
        """
        if not any(map(str.isalpha, token.text)) or self._in_remark or self._open_brackets:
            return False
        return not token.lines.isdigit() or self._resolver.exists(token.text)

    def _is_path_alone(self, word: str) -> bool:
        spelling = spelling_of(word)
        if spelling is Spelling.PATH or (spelling is Spelling.DOUBTFUL and not self._in_remark):
            return True
        if spelling is Spelling.WORD and (
            self._in_remark or self._note or word.lower() in _LEAD_INS
        ):
            return False
        if word == "..":
            return word == self._text
        return self._resolver.exists(word) or ("." in word and bool(self._resolver.matches(word)))

    def _is_path_in_prose(self, word: str) -> bool:
        spelling = spelling_of(word)
        if spelling is not Spelling.DOUBTFUL:
            return spelling is Spelling.PATH or (has_slash(word) and self._resolver.exists(word))
        if word.istitle() and word.isalpha() and not word.endswith("file"):
            return False  # A sentence may begin with "License".
        # A path under a folder that exists is a typo, not a turn of phrase.
        folder = word.replace("\\", "/").rpartition("/")[0]
        if self._resolver.exists(word) or (folder and self._resolver.exists(folder)):
            return True
        return is_bare_file_name(word) and len(self._resolver.matches(word)) == 1

    def _stands_alone(self, index: int) -> bool:
        before = self._tokens[index - 1] if index else None
        opens = before is None or self._cited_at == index - 1 or not _is_prose(before)
        if not opens or (self._in_remark and self._after_aside() and self._clause.tokens):
            return False
        after = self._tokens[index + 1] if index + 1 < len(self._tokens) else None
        if spelling_of(self._tokens[index].text) is Spelling.WORD:
            # `tests: all green` and `tests and linters pass` do not cite the folder `tests`.
            ends = after is None or after.kind in _SEPARATORS
            return ends and not self._clause.tokens
        if after is None or after.kind is not Kind.WORD:
            return True
        return after.text.lower() in _JOINERS or spelling_of(after.text) is Spelling.PATH

    def _after_aside(self) -> bool:
        """Whether this follows `path:12:`, and so is the line's own code, which cites nothing."""
        return self._kind_at(self._cited_at + 1) is Kind.ASIDE

    def _kind_at(self, index: int) -> Kind | None:
        return self._tokens[index].kind if 0 <= index < len(self._tokens) else None

    def _end_clause(self, end: int, next_start: int) -> None:
        clause, self._clause = self._clause, _Clause(start=next_start)
        kept = [token for token in clause.tokens if token.kind in (Kind.LINK, Kind.REFERENCE)]
        links = sum(token.kind is Kind.LINK for token in kept)
        if clause.cites or self._in_remark or (links and not clause.has_prose()):
            self._end_note()
            self.notes += [self._text[token.start : token.end] for token in kept]
        elif kept or clause.has_prose():
            self._note = (self._note[0] if self._note else clause.start, end)
            if self._last and self._last.lines:
                self._last = None

    def _end_note(self) -> None:
        if self._note is not None:
            self.notes.append(self._text[self._note[0] : self._note[1]].strip())
            self._note = None


def _is_prose(token: Token) -> bool:
    if token.kind is Kind.WORD:
        return token.text.lower() not in _LEAD_INS and any(map(str.isalnum, token.text))
    return token.kind in (Kind.NUMBERS, Kind.LINES)
