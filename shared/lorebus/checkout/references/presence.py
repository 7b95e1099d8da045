"""Whether one file shows that a name exists. Such a file is the name's witness."""

import posixpath
import re
from collections.abc import Callable, Iterable, Iterator
from functools import lru_cache
from itertools import islice
from string import ascii_letters, digits

from lorebus.base.text import pattern
from lorebus.checkout.anchors.source import decode
from lorebus.checkout.anchors.syntax import CLOSE, OPEN_PROSE, split_comments, syntax_of
from lorebus.checkout.references.manifests import defines, is_manifest, is_package
from lorebus.language.references import Reference

# Anything larger was generated or recorded.
MAX_READ_BYTES = 2**20
MAX_GLANCES = 20

_RECORDS = ("cassettes", "node_modules", "__snapshots__", ".lorebus")
# What git need not search: the largest of what is no code.
NOT_SEARCHED = (
    *(f":(exclude,glob)**/{folder}/**" for folder in _RECORDS),
    *(f":(exclude){name}" for name in ("*.md", "*.lock", "*-lock.*", "*.svg")),
)

_NOT_CODE = pattern(
    r"(?i)\.(?:md[cx]?|markdown|rst|adoc|txt|po|lock|sum|snap|map|min\.js|svg|csv|jsonl|ipynb|log"
    r"|patch|diff|png|jpe?g|gif|webp|ico|pdf|woff2?|mp[34]|zip|gz)$|-lock\.\w+$"
    r"|(?:^|/)(?:(?:change(?:log|s)|history|news|readme|release[-_]?notes)(?:\.(?:ya?ml|html))?"
    r"|\.(?:cursor|windsurf|cline)rules|\.\w*ignore)$"
    rf"|(?:^|/)(?:\.changeset|changelog\.d|newsfragments|{'|'.join(map(re.escape, _RECORDS))})/"
)
_LISTS_OF_CODE = pattern(r"(?:requirements[^/]*|requirements/[^/]+|CMakeLists)\.txt$")
_TEST_CASE = pattern(r"(?:^|/)test_[^/]*$|(?:_tests?|_spec|Tests?|\.test|\.spec)\.\w+$")
_DOCSTRING = pattern(f"{OPEN_PROSE}[^{CLOSE}]*+")
_LETTERS = frozenset(f"{ascii_letters}{digits}_".encode())
_RELATIVE = ("crate", "super", "self", "this")
_SEPARATOR = pattern(r"\.|::")


@lru_cache(20_000)
def is_code(path: str, in_tests: bool = True) -> bool:
    """Whether an identifier in this file counts. Settings do; prose and records do not."""
    if not in_tests and _TEST_CASE.search(path):
        return False
    return not _NOT_CODE.search(path) or bool(_LISTS_OF_CODE.search(path))


def parts_of(reference: Reference) -> list[str]:
    """Split `Cart.total` into the words that one file, or its path, must all have."""
    parts = _SEPARATOR.split(reference.name)
    named = [each for each in parts if len(each) > 1 and each not in _RELATIVE]
    return named or parts  # One letter is a local variable.


def may_show(reference: Reference, path: str) -> bool:
    """Whether the path alone lets this file be a witness."""
    within = reference.within
    if reference.kind == "path":
        if within:
            return any(f"{path}/".startswith(f"{each}/") for each in within)
        return f"/{reference.name}/" in f"/{path}/"
    if reference.kind == "command":
        return is_manifest(reference.runner, path) and (not within or _is_run_from(within, path))
    if within:
        return any(f"/{path}".endswith(f"/{each}") for each in within) and is_code(path)
    return f"/{reference.name}/" in f"/{path}/" or is_code(path, reference.in_tests)


def may_show_among(reference: Reference, paths: Iterable[str]) -> list[str]:
    """Filter many paths by `may_show`. A quicker test rules out most of them first."""
    if reference.kind == "path":
        ending = reference.name.rpartition("/")[2]
        paths = [path for path in paths if ending in path]
    elif reference.kind == "command":
        paths = [path for path in paths if is_manifest(reference.runner, path)]
    elif reference.within:
        paths = [path for path in paths if path.endswith(reference.within)]
    return [path for path in paths if may_show(reference, path)]


def shows(reference: Reference, path: str, read: Callable[[str], bytes]) -> bool:
    """Whether a file that may be a witness is one. It is read only if that is needed."""
    if reference.kind == "path":
        return True
    if reference.kind == "command":
        text, package = decode(read(path)) or "", reference.package
        is_defined = defines(reference.runner, path, text, reference.name)
        return is_defined and (not package or is_package(package, path, text))
    if f"/{reference.name}/" in f"/{path}/":
        return True
    in_path = path.replace(".", "/").split("/")
    needed = [each.encode() for each in parts_of(reference) if each not in in_path]
    data = read(path) if needed else b""
    return all(each in data for each in needed) and all(_is_in_code(w, path, data) for w in needed)


def _is_in_code(word: bytes, path: str, data: bytes) -> bool:
    """Whether code has the word. Lexing is slow, so it is left for when a glance cannot tell."""
    is_in_doubt = False
    for at in islice(_offsets(word, data), MAX_GLANCES):
        line = data[data.rfind(b"\n", 0, at) + 1 : at].lstrip()
        if not line.startswith((b"//", b"# ")):
            if _is_plainly_code(path, line, data[:at]):
                return True
            is_in_doubt = True
    is_in_doubt = is_in_doubt or data.count(word) > MAX_GLANCES
    return is_in_doubt and any(True for _ in _offsets(word, code_of(path, data).encode()))


def _is_plainly_code(path: str, line: bytes, before: bytes) -> bool:
    family = syntax_of(path).family
    if family == "python":
        is_closed = not (before.count(b'"""') % 2 or before.count(b"'''") % 2)
        return is_closed and b"#" not in line and not line.startswith((b'"', b"'"))
    is_closed = before.rfind(b"/*") <= before.rfind(b"*/") and b"<!--" not in before
    has_c_comments = family in ("javascript", "go", "rust", "jvm") or path.endswith(".json")
    return has_c_comments and is_closed and b"//" not in line


def _offsets(word: bytes, data: bytes) -> Iterator[int]:
    """Find a whole word. To compile `whole_word` would take longer than most searches."""
    at = -1
    while (at := data.find(word, at + 1)) >= 0:
        if _LETTERS.isdisjoint(data[at - 1 : at] + data[at + len(word) : at + len(word) + 1]):
            yield at


def whole_word(word: str) -> re.Pattern[str]:
    # With the word first, `re` skips ahead quickly.
    return re.compile(rf"{re.escape(word)}(?<!\w{re.escape(word)})(?!\w)")


@lru_cache(64)
def code_of(path: str, data: bytes) -> str:
    """Return a file's text, line for line, without its comments and docstrings."""
    lines, _ = split_comments(decode(data) or "", syntax_of(path))
    return _DOCSTRING.sub("", "\n".join(lines))


def _is_run_from(folders: tuple[str, ...], manifest: str) -> bool:
    is_included = manifest.endswith((".mk", ".make", ".inc", ".just"))
    return is_included or (posixpath.dirname(manifest) or ".") in folders
