"""Which of the files that a rule names are gone.

Most words with a dot or a slash are no files. So a name counts only if git has seen that very
path deleted, or if it plainly points into one of the repository's folders.
"""

import os
import re
from functools import cached_property

from lorebus.evidence.anchoring import Tree
from lorebus.evidence.git import GitTimedOut, run_git
from lorebus.sources.absence import says_absent
from lorebus.sources.names import Name, names_in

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


class Gone:
    def __init__(self, tree: Tree) -> None:
        self._tree = tree

    def among(self, paths: list[str], fact: str) -> list[str]:
        """Of files that were there when the rule was read."""
        absent = (path for path in paths if not self._tree.exists(path))
        return [path for path in absent if not (says_absent(fact, path) or self._is_excused(path))]

    def named_by(self, fact: str, folder: str) -> list[str]:
        """This may read git's history, so a recall does not ask."""
        sentences = re.split(r"(?<!e\.g\.)(?<=[.!?])\s+(?=[A-Z])", fact)
        expected = (each for each in sentences if not _EXPECTS_ABSENCE.search(each))
        gone = (n.path for s in expected for n in names_in(s) if self._is_gone(n, s, folder))
        return [path for path in gone if not says_absent(fact, path)]

    def _is_gone(self, name: Name, sentence: str, folder: str) -> bool:
        paths = [place.path for place in name.places(folder)]
        if not paths or any(map(self._tree.exists, paths)) or f"/{paths[-1]}/" in self._present:
            return False
        was_there = any(map(self._was_there, paths)) and not self._is_an_example(name, sentence)
        is_missed = was_there or self._points_in(name, sentence, paths)
        return is_missed and not any(map(self._is_excused, paths))

    def _was_there(self, path: str) -> bool:
        return f"\n{path}/" in self._deleted

    def _is_an_example(self, name: Name, sentence: str) -> bool:
        """As a placeholder is, or one of a list of lock files, some of which were never here."""
        if _PLAIN_PLACEHOLDER.search(name.path):
            return True
        others = (n.path for n in names_in(sentence) if "/" not in n.path + name.path)
        return any(not self._was_there(p) and f"/{p}/" not in self._present for p in others)

    def _points_in(self, name: Name, sentence: str, paths: list[str]) -> bool:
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
        """A rule may give only the end of a path."""
        return "".join(f"/{path}/\n" for path in self._tree.paths if self._tree.exists(path))

    @cached_property
    def _deleted(self) -> str:
        """With the index, for what has been deleted and not committed."""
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
