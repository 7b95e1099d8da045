"""Find the paths, identifiers and commands that a text names, with or without backticks.

This goes by shape alone, and takes too many: `and/or` looks like a path, and `make sure` like a
command. That is harmless, since a name counts only once the repository is seen to have had it.
"""

import posixpath
import re
from collections.abc import Iterator, Sequence
from functools import lru_cache
from pathlib import PurePosixPath
from typing import Literal, NamedTuple

from lorebus.base.text import pattern
from lorebus.domain.citation import Place
from lorebus.language.invocations import LOCK_FILES, invocations_in

Kind = Literal["path", "identifier", "command"]

MAX_NAME_CHARS = 200
# Each briefing reads the instruction files for their names.
CACHED_TEXTS = 128

_PIECE = pattern(
    r"(?ms:^[ \t>]*+(?P<fence>`{3,}+|~{3,}+)[^`\n]*\n(?P<block>.*?)(?:^[ \t>]*+(?P=fence)|\Z))"
    r"|(?P<ticks>`++)(?P<span>[^`\n]++)(?P=ticks)"
)
_OUTSIDE = pattern(r"\b[a-z][a-z+]{1,9}://[!-(*-_a-~]*+|\b(?:www\.|git@)[!-(*-_a-~]*+")
_SENTENCE_END = pattern(r"(?<!e\.g)(?<!i\.e)[.!?]\s+(?=[^a-z])|[\n。]")
# Chinese and Japanese put no space around a name, so in prose their letters end one.
_WORD_IN_PROSE = pattern(r"(?:[0-9A-Za-z_\u00c0-\u052f./\\@~$*<>{}+-]|%20|::|\(\))++")
_WORD_IN_CODE = pattern(r"(?:[\w./\\@~$*<>{}+-]|::|\(\)|(?<=/)[\[(][\w.\[\]-]++\)?)++")
# Only its last part may have spaces, and its first word is no file: else it is a command.
_SPACED_PATH = pattern(r"^(?:[\w-]++/)++[\w-]++(?: \w[\w-]*+)++\.\w++$")
_PLACEHOLDER = pattern(r"[*<>{}$]|\.\.\.")
_FILE = pattern(
    r"(?:^|/)(?:\.[A-Za-z][\w.-]+|(?:Make|Docker|[Jj]ust|Gem|Rake|Proc|Jenkins|Pip|Vagrant)file)$"
    r"|\w\.(?:py[ix]?|[cm]?[jt]sx?|vue|svelte|astro|go|rs|rb|php|java|kts?|scala|swift|dart|exs?"
    r"|cs|[ch](?:pp)?|cc|lua|zig|sh|bash|zsh|ps1|bat|mk|nix|pkl|sql|proto|graphql|prisma|tf|gradle"
    r"|json[cl5]?|ya?ml|toml|ini|cfg|conf|lock|mod|xml|csv|txt|md[cx]?|rst|html|s?css|svg|png)$"
)
_IDENTIFIER = pattern(r"[^\W\d]\w*+(?:(?:\.|::)[^\W\d]\w*+)*+")
_HYPHENATED = pattern(r"(?:--)?[A-Za-z]\w*+(?:-\w++)++|--[a-z]\w++")
_UNLIKE_A_WORD = pattern(
    r"_|[a-z][A-Z]|[A-Z]{2}[a-z]{2}|\w\w(?:\.|::)\w\w|^[a-z]{3,}\d|^[A-Z]{4,}$"
)
_STRESSED = pattern(r"NEVER|ALWAYS|MUST|ONLY|NOTE|TODO|IMPORTANT|CRITICAL|WARNING|SHOULD|BEFORE")
# A heading's first path, or a line's first word after the marks of a list, table or drawn tree.
_FIRST_WORD = pattern(
    r"(?m)^(?:(?P<heading>#++ (?:[^\s/`(（]*+[ `(（])*+)"
    r"|(?:[^\S\n]|[│├└─|+-]|`(?=--|[│├└])|\* |\d++\. )*+)"
    r"(?P<ticks>(?:\**+`)*+)(?P<word>[^\s`:：]++)"
)
_LINES = pattern(r"(?::|#L)([1-9]\d{0,6})(?:-L?([1-9]\d{0,6}))?\b")
_CALLED_CODE = pattern(r" (?:class|struct|trait|interface|enum|component)\b")


class Reference(NamedTuple):
    kind: Kind
    # As the text has it, such as `make docs` or `src/cart.py`.
    text: str
    # What to look for. That of a command is its target or script.
    name: str
    # Of a command: the program that runs it. Of a lock file: the package manager that it is for.
    runner: str = ""
    # Where the text puts it: the files named beside an identifier, the places that a path may mean,
    # or the folders in which a command may be run. With none, it may be anywhere.
    within: tuple[str, ...] = ()
    # Whether an identifier counts if only test cases have it.
    in_tests: bool = True
    # Of a command: the package of a workspace that must define it.
    package: str = ""

    @property
    def is_placed(self) -> bool:
        return bool(self.within or self.package)

    @property
    def is_lock_file(self) -> bool:
        return self.kind == "path" and bool(self.runner)

    @property
    def anywhere(self) -> "Reference":
        """The same name in any place. `/api/` starts at the root, or is no path."""
        return self if self.text.startswith("/") else self._replace(within=(), package="")


class Mention(NamedTuple):
    reference: Reference
    offset: int
    setting: Literal["prose", "span", "block"]


def references_in(text: str, folder: str = "") -> list[Reference]:
    """Return each name once. `folder` is where the text's relative paths start, or the root."""
    found: dict[str, Reference] = {}
    for mention in mentions_in(text, folder):
        found.setdefault(mention.reference.text, mention.reference)
    return list(found.values())


def paths_in(text: str) -> list[str]:
    return [each.name for each in references_in(text) if each.kind == "path"]


@lru_cache(maxsize=CACHED_TEXTS)
def mentions_in(text: str, folder: str = "") -> Sequence[Mention]:
    text = _OUTSIDE.sub(lambda found: " " * len(found[0]), text)
    mentions = [each for piece in _pieces(text) for each in _mentions(piece, folder)]
    mentions = [each for each in mentions if len(each.reference.text) <= MAX_NAME_CHARS]
    mentions.sort(key=lambda each: each.offset)
    return tuple(_with_files(text, list(_with_folders(text, mentions, folder))))


def places_in(text: str, folder: str = "") -> Iterator[list[Place]]:
    """Yield for each file that a text names, as in `src/cart.py:3-9`, the places it may mean."""
    for reference, offset, _ in mentions_in(text, folder):
        # A file of an unknown type, such as `app.properties`, is read as an identifier.
        if reference.kind == "path" or (reference.kind == "identifier" and "." in reference.name):
            end = text.find(reference.text, offset) + len(reference.text)
            lines = _LINES.match(text, end)
            span = (int(lines[1]), int(lines[2] or lines[1])) if lines else (None, None)
            within = reference.within if reference.kind == "path" else ()
            yield [Place(path, *span) for path in within or _from_either(folder, reference.name)]


def lock_files_in(text: str, folder: str = "") -> Iterator[Mention]:
    """Yield for each command of a package manager its lock file, there or in a folder above.

    That file shows that the project still uses the manager. Each has the text of its command.
    """
    for piece in (each for each in _pieces(text) if each.setting != "prose"):
        for call in invocations_in(piece.text, is_prose=False):
            if names := LOCK_FILES.get(call.program):
                starts = [PurePosixPath(each) for each in _from_either(folder, call.folder or ".")]
                folders = dict.fromkeys(f for start in starts for f in (start, *start.parents))
                within = tuple(str(each / name) for each in folders for name in names)
                lock_file = Reference("path", call.text, names[0], call.program, within)
                yield Mention(lock_file, piece.offset + call.offset, piece.setting)


def sentence_with(text: str, name: str) -> str:
    """Return the first sentence that has the name, or else the whole text."""
    ends = [found.end() for found in _SENTENCE_END.finditer(text)]
    sentences = (text[start:end] for start, end in zip([0, *ends], [*ends, None], strict=True))
    return next((each for each in sentences if name in each), text).strip()


class _Piece(NamedTuple):
    text: str
    offset: int
    setting: Literal["prose", "span", "block"]


def _pieces(text: str) -> Iterator[_Piece]:
    at = 0
    for found in _PIECE.finditer(text):
        yield _Piece(text[at : found.start()], at, "prose")
        setting: Literal["span", "block"] = "span" if found["span"] else "block"
        yield _Piece(found[setting], found.start(setting), setting)
        at = found.end()
    yield _Piece(text[at:], at, "prose")


def _mentions(piece: _Piece, folder: str) -> Iterator[Mention]:
    is_prose, taken = piece.setting == "prose", set[int]()
    for call in (each for each in invocations_in(piece.text, is_prose=is_prose) if each.runner):
        within = () if call.folder is None else _from_either(folder, call.folder)
        command = Reference(
            "command", call.text, call.name, call.runner, within, package=call.package
        )
        yield Mention(
            command, piece.offset + call.offset, piece.setting if call.is_sure else "prose"
        )
        taken.update(range(call.offset, call.offset + len(call.name)) if call.is_sure else ())
    words = _WORD_IN_PROSE if is_prose else _WORD_IN_CODE
    if piece.setting == "span" and _SPACED_PATH.match(piece.text) and _FILE.search(piece.text):
        words = _SPACED_PATH
    for found in words.finditer(piece.text):
        word = found[0].strip("*<>").rstrip(".") if is_prose else found[0].rstrip(".")
        if found.start() in taken or (is_prose and word.isalpha() and word.islower()):
            continue
        if "/" in word or _FILE.search(word):
            references = list(_path(word, folder))
        else:
            is_alone = piece.setting == "span" and piece.text.partition("(")[0].strip() == word
            is_code = is_alone or (word.istitle() and _CALLED_CODE.match(piece.text, found.end()))
            references = list(_identifiers(word, is_code=bool(is_code)))
        for each in references:
            yield Mention(each, piece.offset + found.start(), piece.setting)


def _path(word: str, folder: str) -> Iterator[Reference]:
    """Yield the path; of a glob or a pattern, the folder that it starts in."""
    word, _, member = word.removeprefix("@").removesuffix("()").partition("::")
    yield from _identifiers(member, is_code=False)
    if placeholder := _PLACEHOLDER.search(word):
        word = word[: word.rfind("/", 0, placeholder.start()) + 1]
    name = posixpath.normpath(word.replace("%20", " ")).lstrip("/")
    if word.startswith(("~", "-", "//")) or "\\" in word or not any(map(str.isalpha, name)):
        return
    within = _from_either(folder, name) if "/" in word else ()
    if name.startswith("../"):
        name = within[0] if within else ""
    if name:
        yield Reference("path", word, name, within=within)


def _from_either(folder: str, path: str) -> tuple[str, ...]:
    """Return a path as seen from the folder and from the root, less any that leads outside."""
    paths = (posixpath.normpath(posixpath.join(start, path)) for start in (folder, ""))
    return tuple(each for each in dict.fromkeys(paths) if each.split("/")[0] != "..")


def _identifiers(word: str, *, is_code: bool) -> Iterator[Reference]:
    if is_code and _HYPHENATED.fullmatch(word):
        yield Reference("identifier", word, word)
    elif not re.search(r"[*{}]|<\w+>\w|\w<[a-z]", word):  # Or it is a pattern of names.
        for found in _IDENTIFIER.finditer(word):
            name, is_called = found[0], word.startswith("()", found.end())
            is_unusual = _UNLIKE_A_WORD.search(name) and not _STRESSED.fullmatch(name)
            if len(name) > 2 and (is_code or is_called or is_unusual):
                yield Reference("identifier", name, name)


def _with_folders(text: str, mentions: Sequence[Mention], folder: str) -> Iterator[Mention]:
    """Let a path in an outline, such as a drawn tree, also mean a place in the folders above it."""
    outline = dict(_outline(text))
    for each in mentions:
        reference, above = each.reference, outline.get(each.offset)
        if reference.kind != "path" or not above:
            yield each
        # What stands under `src/<feature>/` is a template. The top may stand for the root.
        elif not _PLACEHOLDER.search("/".join(above).partition("/")[2]):
            paths = ("/".join((*above[at:], reference.name)) for at in range(len(above) + 1))
            places = dict.fromkeys(place for path in paths for place in _from_either(folder, path))
            yield each._replace(reference=reference._replace(within=tuple(places)))


def _outline(text: str) -> Iterator[tuple[int, list[str]]]:
    """Yield where each line's first word starts, and the folders that the line stands under."""
    above: dict[int, str] = {}
    for found in _FIRST_WORD.finditer(text):
        depth = -1 if found["heading"] else found.start("ticks") - found.start()
        above = {level: name for level, name in above.items() if level < depth}
        yield found.start("word"), list(above.values())
        if "/" in (word := found["word"].strip("*").removesuffix(")")) and not _FILE.search(word):
            above[depth] = word.strip("/")


def _with_files(text: str, mentions: Sequence[Mention]) -> Iterator[Mention]:
    """Give each identifier the files that its sentence names."""
    ends = iter([*(found.end() for found in _SENTENCE_END.finditer(text)), len(text) + 1])
    sentences: dict[int, list[Mention]] = {}
    end = next(ends)
    for each in mentions:
        while each.offset >= end:
            end = next(ends)
        sentences.setdefault(end, []).append(each)
    for sentence in sentences.values():
        paths = (each.reference.name for each in sentence if each.reference.kind == "path")
        files = tuple(dict.fromkeys(filter(_FILE.search, paths)))
        for each in sentence:
            if each.reference.kind == "identifier":
                yield each._replace(reference=each.reference._replace(within=files))
            else:
                yield each
