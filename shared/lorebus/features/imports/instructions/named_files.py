"""Which of the files that a rule names are gone.

Most words with a dot or a slash are no files. So a name counts only if git has seen that very
path deleted, or if it plainly points into one of the repository's folders.
"""

import os
import posixpath
import re
from functools import cached_property
from typing import NamedTuple

from lorebus.checkout.anchors import Tree
from lorebus.checkout.git import GitTimedOut, run_git
from lorebus.domain.citation import Place

_PIECE = re.compile(r"```[\s\S]*?```|`[^`\n]*`|[^`]+")
_NAME = re.compile(
    r"(?P<path>[\w.][\w./\[\]()+@-]{0,300}?)"
    r"(?:(?::|#L)(?P<start>[1-9]\d{0,6})(?:-L?(?P<end>[1-9]\d{0,6}))?|#[\w-]+|::\w+)?"
)
_HAS_SHAPE = re.compile(r"/|(?:^|\w)\.[A-Za-z][\w-]*$")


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


LOG_SECONDS = 5.0
MAX_DELETING_COMMITS = 2_000

_EXPECTS_ABSENCE = re.compile(
    r"\b(generat|produc|re-?creat|re-?introduc)\w*|\b(removed|deleted|renamed|replaced|no longer"
    r"|there is no|(if|when) (it |one )?(exists|present)|do(es)? not exist|instead of)\b",
    re.IGNORECASE,
)
_MAY_BE_MADE_UP = re.compile(
    r"\b(e\.g|examples?|such as|like|for instance|new|create[sd]?|add|writes?|written|saved?|copy"
    r"|outputs?|emits?|builds?|optional|named?|if|never|not|don['’]t|avoid|import)\b",
    re.IGNORECASE,
)
_LIKELY_PLACEHOLDER = re.compile(
    r"(?i:(?<![a-z])(foo|bar|baz|my|your|some|example|xxx+|name|path|file|feature|generated)"
    r"(?![a-z]))|Name\b|[\[(]"
)
_PLAIN_PLACEHOLDER = re.compile(r"NameHere|(?<![A-Za-z])(My|Your)[A-Z]|NNN|YYYY|XXX")
_FILE_IN_FOLDER = re.compile(r"/[^/]+\.[a-z][a-z0-9]{0,5}$")


class FileName(NamedTuple):
    path: str
    start: int | None
    end: int | None
    # Whether it is one word of a command or of a piece of code.
    is_in_code: bool

    def places(self, folder: str) -> list[Place]:
        """List where it may be: from the rule's folder, or else from the root."""
        paths = (posixpath.normpath(posixpath.join(start, self.path)) for start in (folder, ""))
        inside = (path for path in dict.fromkeys(paths) if path.split("/")[0] not in (".", ".."))
        return [Place(path, self.start, self.end) for path in inside]


class MissingFiles:
    """Finds the files that a rule names and that a working tree lacks."""

    def __init__(self, tree: Tree) -> None:
        self._tree = tree

    def among(self, paths: list[str], fact: str) -> list[str]:
        """Return the missing ones of the files that were there when the rule was read."""
        absent = (path for path in paths if not self._tree.exists(path))
        return [path for path in absent if not (says_absent(fact, path) or self._is_excused(path))]

    def named_by(self, fact: str, folder: str) -> list[str]:
        """Return the missing files that a rule names. It may read git's log, so no recall asks."""
        sentences = re.split(r"(?<!e\.g\.)(?<=[.!?])\s+(?=[A-Z])", fact)
        expected = (each for each in sentences if not _EXPECTS_ABSENCE.search(each))
        gone = (n.path for s in expected for n in names_in(s) if self._is_gone(n, s, folder))
        return [path for path in gone if not says_absent(fact, path)]

    def _is_gone(self, name: FileName, sentence: str, folder: str) -> bool:
        paths = [place.path for place in name.places(folder)]
        if not paths or any(map(self._tree.exists, paths)) or f"/{paths[-1]}/" in self._present:
            return False
        was_there = any(map(self._was_there, paths)) and not self._is_an_example(name, sentence)
        is_missed = was_there or self._points_in(name, sentence, paths)
        return is_missed and not any(map(self._is_excused, paths))

    def _was_there(self, path: str) -> bool:
        return f"\n{path}/" in self._deleted

    def _is_an_example(self, name: FileName, sentence: str) -> bool:
        """Tell a placeholder, or one of a list of lock files, some of which were never here."""
        if _PLAIN_PLACEHOLDER.search(name.path):
            return True
        others = (n.path for n in names_in(sentence) if "/" not in n.path + name.path)
        return any(not self._was_there(p) and f"/{p}/" not in self._present for p in others)

    def _points_in(self, name: FileName, sentence: str, paths: list[str]) -> bool:
        is_made_up = _LIKELY_PLACEHOLDER.search(name.path) or _PLAIN_PLACEHOLDER.search(name.path)
        if name.is_in_code or is_made_up:
            return False
        if _MAY_BE_MADE_UP.search(sentence.replace(name.path, "")) and not name.start:
            return False
        has_folder = self._tree.exists(paths[-1].partition("/")[0])
        return has_folder and bool(_FILE_IN_FOLDER.search(name.path))

    def _is_excused(self, path: str) -> bool:
        asked = ("check-ignore", "--no-index", "--", f"./{path}", f"./{path}/")
        may_be_ignored = run_git(self._tree.root, *asked).returncode != 1
        return may_be_ignored or bool(self._tree.out_of_sight(path))

    @cached_property
    def _present(self) -> str:
        """The paths that exist, as one text, since a rule may give only the end of one."""
        return "".join(f"/{path}/\n" for path in self._tree.paths if self._tree.exists(path))

    @cached_property
    def _deleted(self) -> str:
        """The paths that were deleted, in a commit or since the last one."""
        log = ("log", f"-{MAX_DELETING_COMMITS}", "--format=", "--no-show-signature")
        names = ("--diff-filter=D", "--no-renames", "--name-only", "-z")
        listed = b""
        for command in (("diff", "HEAD"), log):
            try:
                done = run_git(self._tree.root, *command, *names, timeout_seconds=LOG_SECONDS)
            except GitTimedOut:
                continue
            listed += done.stdout
        return "".join(f"\n{path.strip()}/" for path in os.fsdecode(listed).split("\0"))


def names_in(text: str) -> list[FileName]:
    """Find the words that may name files, which no URL, glob, option or outside path does."""
    names = []
    for piece in _PIECE.findall(text):
        words = re.split(r"[\s,;，。（）]+", piece.strip("`"))
        for word in words:
            match = _NAME.fullmatch(word.lstrip("(\"'“").rstrip(".:!?)\"'”"))
            if match and _HAS_SHAPE.search(match["path"]) and "..." not in word:
                start, end = (int(n) if n else None for n in match.group("start", "end"))
                is_in_code = piece.startswith("`") and len(words) > 1
                names.append(FileName(match["path"], start, end or start, is_in_code))
    return list(dict.fromkeys(names))


def says_absent(text: str, path: str) -> bool:
    """Return whether a rule says that a file is not there, is not to be made, or was removed.

    Only the words around the name count: "Never edit `a.py`" still needs the file. The text may
    give only the end of the path.
    """
    text = text.replace("\0", "").replace("\1", "")
    for name in sorted({each.path for each in names_in(text)}, key=len, reverse=True):
        is_asked = f"/{path}".rstrip("/").endswith(f"/{name.removeprefix('./')}".rstrip("/"))
        text = text.replace(name, "\0" if is_asked else "\1")
    text = " ".join(re.sub(r"[`*\"“”]", "", text).split())
    return bool(_BEFORE.search(text) or _AFTER.search(text))
