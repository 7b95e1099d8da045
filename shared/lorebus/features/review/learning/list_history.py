"""Find the files whose lists mirror each other, and ask the history whether people keep them so.

The tree shows which lists hold the same names. That is often an accident, or a copy that may drift.
So a pair counts only if names have come to both in one commit, or if it is long and exact.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from pathlib import Path, PurePosixPath
from typing import NamedTuple

import msgspec

from lorebus.base.files import keep_for_this_build, kept_by_this_build
from lorebus.checkout.anchors import Tree
from lorebus.checkout.anchors.syntax import syntax_of
from lorebus.checkout.generated import OUR_FILES, handwritten, has_generated_name
from lorebus.checkout.lists import (
    Mirror,
    NameList,
    is_compound,
    key_of,
    keys_in,
    lists_in,
    mirrors_between,
)
from lorebus.checkout.lists.mirrors import MIN_COVERAGE
from lorebus.errors import Unavailable
from lorebus.features.review.change import lines_of
from lorebus.features.review.learning.patches import MAX_COMMITS, commits_up_to, read_history

# Two lists may mirror each other if they share so many names, and this share of all their names.
MIN_SHARED = 4
MIN_LIKENESS = 0.5
ALIKE, EXACT = 0.8, 0.95
CONVINCING_COMMITS = 2
# Of the commits that added a shared name, the share that added it to both files.
MIN_SHARE_TOGETHER, MIN_SHARE_TOGETHER_IF_LONG = 0.6, 0.25
# Numbers of shared names.
MIN_SIZE_WITHOUT_A_HABIT, MIN_SIZE_IF_UNLIKE, LONG = 6, 8, 20
# A translation is mostly its keys. Other files with a language in their name are not.
MAX_LINES_A_KEY = 4
# A name in more files than this is a common word, and finds no pair.
MAX_FILES_A_NAME = 40
# A file is followed back through so many renames.
MAX_RENAMES = 2

# Tests and samples repeat names without owing them anything, and a changelog only tells of them.
_ONLY_REPEATS_NAMES = re.compile(
    r"(?:^|[/._-])(?:tests?|specs?|testdata|fixtures?|__(?:tests|mocks)__|examples|samples|bench(?:es|marks?)?)"
    r"[/._-]|(?:^|/)(?:change(?:log|s)|history|licen[cs]e|news|release[-_]?notes)\b",
    re.IGNORECASE,
)
_TOOL_SETTINGS = re.compile(
    r"(?:^|/)(?:\.[^/]+/.+\.ya?ml|(?:package|composer|[jt]sconfig[^/]*)\.json"
    r"|(?:Cargo|pyproject)\.toml|pom\.xml|[^/]+\.csproj|(?:docker-)?compose[^/]*\.ya?ml)$"
)
# Copies of one text differ in these suffixes, or have none.
_PLAIN_TEXT = (".txt", ".md", ".rst")
_LOCALES = re.compile(r"local[ei]|i18n|l10n|lang|translation|messages|strings|resx", re.IGNORECASE)
_LANGUAGE = re.compile(r"(?:^|(?<=/)|[._-])[a-z]{2}(?:[-_][A-Za-z]{2,4})?(?=[/.])")

_PATCHES = (
    *("diff-tree", "--stdin", "--root", "--patch", "--unified=0", "--no-renames", "--no-color"),
    *("--no-ext-diff", "--no-textconv", "--src-prefix=a/", "--dst-prefix=b/", "--format=%x00%H"),
)
_RENAMES = (
    *("diff-tree", "--stdin", "-r", "-z", "--no-commit-id"),
    *("--find-renames", "--diff-filter=R", "--name-status"),
)
_TARGET = re.compile(r"\n\+\+\+ b/([^\t\n]+)")
_ADDED, _REMOVED = re.compile(r"\n\+(.*)"), re.compile(r"\n-(.*)")

# For each key, the commits that brought it in an edit. They count back from 0.
Arrivals = dict[str, set[int]]
# For each file and commit, those keys with spaces between.
_Brought = dict[str, dict[str, str]]


class Pair(msgspec.Struct, frozen=True, order=True):
    """A list that stands in two files."""

    paths: tuple[str, str]
    # The names that both have, as the first spells them, and their keys.
    names: tuple[str, ...]
    keys: tuple[str, ...]
    # How many commits gave a name to both.
    together: int


def pairs_among(
    tree: Tree,
    commit: str,
    paths: Collection[str],
    cache: Path,
    changed: Collection[str] | None = None,
) -> list[Pair]:
    """Return the lists that two of these files keep in step. One must be among any `changed`."""
    sources = sorted(filter(has_maintained_lists, paths))
    if len(sources) < 2:
        return []
    tree.read_ahead(sources)
    lists = {path: _long(lists_in(tree, path)) for path in handwritten(tree, sources)}
    translated = list(_translated(tree, lists))
    copies = {path for pair in translated for path in pair[1:]}
    originals = {path: own for path, own in lists.items() if path not in copies}
    found = [
        (one, other, mirror)
        for one, other in (*_likely(originals), *translated)
        if not _follow_one_schema(one, other)
        and (changed is None or one in changed or other in changed)
        for mirror in mirrors_between(
            lists[one], lists[other], least=MIN_SHARED, likeness=MIN_LIKENESS
        )
        if max(mirror.coverage) >= MIN_COVERAGE
    ]
    arrivals = _arrivals_in(tree.root, commit, {path for each in found for path in each[:2]}, cache)
    pairs = []
    for one, other, mirror in found:
        habit = _habit(mirror, arrivals[one], arrivals[other])
        if _convinces(mirror, habit, one, other, are_translations=other in copies):
            names = tuple(dict.fromkeys(map(mirror.one.word_of, mirror.shared)))
            pairs.append(Pair((one, other), names, tuple(mirror.shared), habit.together))
    return sorted(pairs)


def has_maintained_lists(path: str) -> bool:
    """Whether people have to keep this file's lists up to date."""
    return not (
        _ONLY_REPEATS_NAMES.search(path) or has_generated_name(path) or OUR_FILES.fullmatch(path)
    )


def is_translation(path: str) -> bool:
    is_data = syntax_of(path).sort == "data" or _LOCALES.search(path)
    return bool(is_data and _LANGUAGE.search(path))


def _is_mostly_keys(tree: Tree, path: str, lists: Sequence[NameList]) -> bool:
    keys = max((len(each.entries) for each in lists), default=0)
    return MAX_LINES_A_KEY * keys >= sum(bool(line.strip()) for line in lines_of(tree, path))


def _long(lists: Sequence[NameList]) -> list[NameList]:
    """Drop the short lists, and each that only repeats an earlier one."""
    by_keys: dict[tuple[str, ...], NameList] = {}
    for each in lists:
        if len(each.entries) >= MIN_SHARED:
            by_keys.setdefault(tuple(each.entries), each)
    return list(by_keys.values())


def _translated(tree: Tree, lists: dict[str, list[NameList]]) -> Iterator[tuple[str, str]]:
    """Pair each translation with one original: the file that names no language, or the English."""
    families = defaultdict(list)
    for path in filter(is_translation, lists):
        if _is_mostly_keys(tree, path, lists[path]):
            families[_LANGUAGE.sub("", path)].append(path)
    for plain, family in families.items():
        english = min(family, key=lambda path: ("en" not in re.split(r"[\W_]", path), path))
        original = plain if plain in lists else english
        yield from ((original, path) for path in family if path != original)


def _likely(lists: dict[str, list[NameList]]) -> Iterator[tuple[str, str]]:
    """Yield the pairs of files of which one has most of the names of a list of the other."""
    holders = defaultdict(list)
    for path, own in lists.items():
        for key in {key for each in own for key in each.entries}:
            holders[key].append(path)
    seen = set()
    for path, own in lists.items():
        for each in own:
            held = (holders[key] for key in each.entries)
            counts = Counter(p for paths in held if len(paths) <= MAX_FILES_A_NAME for p in paths)
            needed = max(MIN_SHARED, MIN_COVERAGE * len(each.entries))
            seen |= {(min(path, p), max(path, p)) for p, n in counts.items() if n >= needed}
    yield from sorted(pair for pair in seen if pair[0] != pair[1])


class _Habit(NamedTuple):
    """How many commits gave a name to both files, to both for the first time, and to one first."""

    together: int
    first: int
    apart: int


def _habit(mirror: Mirror, ours: Arrivals, theirs: Arrivals) -> _Habit:
    together, first, apart = set[int](), set[int](), set[int]()
    for key in mirror.shared:
        here = ours.get(key_of(mirror.one.word_of(key)), set())
        there = theirs.get(key_of(mirror.other.word_of(key)), set())
        if here & there:
            together.add(max(here & there))
            first |= {max(here)} & {max(there)}
        elif here and there:
            apart.add(max(here | there))
    return _Habit(len(together), len(first), len(apart - together))


def _convinces(
    mirror: Mirror, habit: _Habit, one: str, other: str, *, are_translations: bool
) -> bool:
    # Plain words meet by chance, so they count half.
    size = sum(1 if is_compound(mirror.one.entries[key].name) else 0.5 for key in mirror.shared)
    is_alike = mirror.likeness >= ALIKE
    # A long list that is often filled in late is the very one to be reminded of.
    needed = MIN_SHARE_TOGETHER_IF_LONG if size >= LONG and is_alike else MIN_SHARE_TOGETHER
    if habit.together < needed * (habit.together + habit.apart):
        return False
    if habit.together >= CONVINCING_COMMITS and size >= MIN_SIZE_IF_UNLIKE:
        return True
    if is_alike and (are_translations or habit.first >= CONVINCING_COMMITS):
        return True
    if size < MIN_SIZE_WITHOUT_A_HABIT:
        return False
    # In one language, the same names are as often a caller and its callee, or two of a kind.
    if _language(one) == _language(other):
        return habit.first > 0 and mirror.likeness >= EXACT
    return mirror.likeness >= (ALIKE if habit.first else EXACT)


def _language(path: str) -> str:
    syntax, suffix = syntax_of(path), PurePosixPath(path).suffix
    if syntax.sort == "code" and syntax.family != "other":
        return syntax.family
    return "" if suffix in _PLAIN_TEXT else suffix


def _follow_one_schema(one: str, other: str) -> bool:
    """Whether both configure one tool, whose keys they then share without mirroring each other."""
    return all(_TOOL_SETTINGS.search(path) for path in (one, other)) and (
        one.rpartition(".")[2] == other.rpartition(".")[2]
    )


def _arrivals_in(root: Path, commit: str, paths: set[str], cache: Path) -> dict[str, Arrivals]:
    """Find the commits in which names came to these files. Each patch is read only once."""
    if not paths:
        return {}
    commits, file = commits_up_to(root, commit, MAX_COMMITS), cache / "arrivals.json"
    seen, known = kept_by_this_build(file, tuple[set[str], _Brought]) or (set(), {})
    numbers = {each: number for number, each in enumerate(commits)}
    brought = _names_brought(root, [each for each in commits if each not in seen], known)
    for path, earlier in known.items():
        brought[path] |= {at: keys for at, keys in earlier.items() if at in numbers}
    brought |= _names_brought(root, commits, paths - brought.keys())
    keep_for_this_build(file, (commits, brought))
    found: dict[str, Arrivals] = {path: defaultdict(set) for path in paths}
    for path in paths:
        for at, keys in brought[path].items():
            for key in keys.split():
                found[path][key].add(numbers[at])
    return found


def _names_brought(root: Path, commits: Sequence[str], paths: Collection[str]) -> _Brought:
    brought: _Brought = {path: {} for path in paths}
    # From a file's name at the time to its name today.
    names = {path: path for path in paths if commits}
    for _ in range(MAX_RENAMES + 1):
        created: dict[str, str] = {}
        for at, path, header, body in _patches(root, commits, names):
            if "\nnew file mode" in header:
                created.setdefault(path, at)
                continue
            added, removed = ("\n".join(lines.findall(body)) for lines in (_ADDED, _REMOVED))
            if keys := keys_in(added).keys() - keys_in(removed).keys():
                brought[names[path]][at] = " ".join(keys)
        names = {old: names[new] for old, new in _renames(root, created)}
    return brought


def _patches(
    root: Path, commits: Sequence[str], paths: Collection[str]
) -> Iterator[tuple[str, str, str, str]]:
    """Yield each change of these files: its commit, path, header and hunks."""
    log = _git(root, *_PATCHES, "--", *paths, commits=commits) if paths else ""
    for patch in f"\n{log}".split("\n\0")[1:]:
        commit, *parts = patch.split("\ndiff --git ")
        for header, _, body in (part.partition("\n@@") for part in parts):
            if (target := _TARGET.search(header)) and target[1] in paths:
                yield commit.strip(), target[1], header, body


def _renames(root: Path, created: dict[str, str]) -> Iterator[tuple[str, str]]:
    """Yield the old and the new name of each file that its commit only renamed."""
    commits = list(dict.fromkeys(created.values()))
    words = []
    with suppress(Unavailable):  # Git compares all of a commit's files, and a clone may lack one.
        words = _git(root, *_RENAMES, commits=commits).split("\0") if commits else []
    yield from (pair for pair in zip(words[1::3], words[2::3], strict=True) if pair[1] in created)


def _git(root: Path, *args: str, commits: Sequence[str] = ()) -> str:
    settings = ("-c", "core.quotePath=false", "--literal-pathspecs")
    return read_history(root, *settings, *args, commits=commits).decode(errors="replace")
