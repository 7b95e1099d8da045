"""How a name was lost, and which name has taken its place in the file that had it."""

import difflib
import re
from collections.abc import Iterable, Iterator, Sequence

import msgspec

from lorebus.checkout.anchors.source import decode
from lorebus.checkout.references.manifests import commands_of
from lorebus.checkout.references.presence import code_of, parts_of, whole_word
from lorebus.language.references import Reference


class Loss(msgspec.Struct, frozen=True):
    """A name that the repository had, and has no more."""

    # The name as the text has it, and a file that last showed it.
    text: str
    witness: str
    # The commit that took it away. None if no commit has yet, or the clone does not reach it.
    commit: str | None = None
    renamed_to: str | None = None
    # Of an identifier that still exists: the file that has it now.
    moved_to: str | None = None
    # Whether it has only left the place that the text gives it.
    is_elsewhere: bool = False
    # Of a command whose package manager's lock file is gone: the manager that the project uses now.
    replaced_by: str | None = None

    @property
    def why(self) -> str:
        since = f" since {self.commit[:7]}" if self.commit else ""
        if self.replaced_by:
            return (
                f"`{self.text}` is for another package manager: the project uses "
                f"{self.replaced_by}, and has had no {self.witness}{since}"
            )
        if self.moved_to:
            return f"`{self.text}` has left {self.witness}{since} (see {self.moved_to})"
        renamed = f" (renamed to `{self.renamed_to}`)" if self.renamed_to else ""
        return f"there is no `{self.text}`{since}{renamed}"

    def renamed_in(self, text: str, reference: Reference) -> str | None:
        """Return the text with the new name, if it has the old one just once."""
        # A new path is given from the root, so it fits only where the old one was.
        is_from_root = f"{self.witness}/".startswith(f"{self.text.rstrip('/')}/")
        is_once = len(whole_word(self.text).findall(text)) == text.count(self.text) == 1
        if self.renamed_to and is_once and (reference.kind != "path" or is_from_root):
            return text.replace(self.text, self.renamed_to)
        return None


def new_names(reference: Reference, path: str, old: bytes, new: bytes) -> Iterable[str]:
    """Return what an edit of a file may have renamed a command or an identifier to."""
    find = _renamed_commands if reference.kind == "command" else _renamed_identifiers
    return find(reference, path, old, new)


def _renamed_commands(reference: Reference, path: str, old: bytes, new: bytes) -> list[str]:
    """Return the new commands that do just what this one did."""
    name = path.rpartition("/")[2]
    before, after = (commands_of(reference.runner, name, decode(each) or "") for each in (old, new))
    body, lead = before.get(reference.name), reference.text.removesuffix(reference.name)
    return [lead + each for each in after if body and after[each] == body and each not in before]


def _renamed_identifiers(reference: Reference, path: str, old: bytes, new: bytes) -> Iterator[str]:
    """Yield the new words that stand where this one stood, in lines that are otherwise the same."""
    before, after = code_of(path, old), code_of(path, new)
    gone = [each for each in parts_of(reference) if not whole_word(each).search(after)]
    if len(gone) != 1:
        return
    word = whole_word(gone[0])
    for removed, added in _replacements(before.split("\n"), after.split("\n")):
        for line in filter(word.search, removed):
            shape = re.compile(r"([\w-]+)".join(map(re.escape, word.split(line.strip()))))
            fitting = filter(None, (shape.fullmatch(each.strip()) for each in added))
            names = {found[1] for found in fitting if not whole_word(found[1]).search(before)}
            if len(names) == 1 and line.strip(" \t,") != gone[0]:
                yield word.sub(names.pop(), reference.text)


def _replacements(old: list[str], new: list[str]) -> Iterator[tuple[Sequence[str], Sequence[str]]]:
    for what, *span in difflib.SequenceMatcher(None, old, new).get_opcodes():
        if what == "replace":
            yield old[span[0] : span[1]], new[span[2] : span[3]]
