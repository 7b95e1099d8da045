"""Say a rule in words that outlast its value, and that its own lines bear out."""

import re
from collections.abc import Container, Iterator, Sequence

from lorebus.changes.change import lines_of
from lorebus.changes.learning.swaps import is_version
from lorebus.domain.citation import Place
from lorebus.evidence.anchoring import Tree
from lorebus.evidence.anchoring.values import NUMBERS
from lorebus.evidence.secrets import find_secret
from lorebus.meaning.support import CitedCode, doubt

MAX_NAMED_FILES = 4
MAX_NAME_CHARS = 50

# An npm package's scope begins with an @.
_SCOPE = r"@\w[\w.-]*/"
_NAME = re.compile(rf"(?:{_SCOPE}|[^\W\d])[\w/@.-]*\w")
_SCOPE_OR_NUMBER = re.compile(rf"({_SCOPE})|{NUMBERS.pattern}")
# These stand before many a value, and do not say whose it is.
_FILLER = frozenset(("rev", "tag", "ref", "value", "default", "is", "to", "of", "the"))


def worded(
    tree: Tree, places: Sequence[Place], value: str, taken: Container[str]
) -> tuple[str, str] | None:
    """A subject, and a fact that is not among those taken."""
    exhibits = [CitedCode(p.path, lines_of(tree, p.path), p.start, p.end) for p in places]
    name = _name([e.lines[(e.start or 1) - 1] for e in exhibits], value)
    for subject, fact in _wordings(name, value, places):
        names_value = re.search(rf"(?<![\w.])v?{re.escape(value.lstrip('v'))}(?!\w)", fact)
        is_fit = not (fact in taken or names_value or find_secret(fact))
        if is_fit and not doubt(subject, fact, exhibits, lambda *_: None):
            return subject, fact
    return None


def _wordings(name: str, value: str, places: Sequence[Place]) -> Iterator[tuple[str, str]]:
    """The best first. The last name nothing that a line could seem to contradict."""
    noun = "version" if is_version(value) or "version" in name.lower() else "value"
    named = [] if name.lower() in ("", noun) else [f"`{name}` {_noun_after(name, noun)}"]
    paths = list(dict.fromkeys(place.path for place in places))
    short = list(dict.fromkeys(path.rpartition("/")[2] for path in paths))
    first = f" The first is on line {places[0].start}."
    for files in (_listed(paths), _listed(short), "the cited files"):
        for thing in (*named, noun):
            fact = f"The {thing} must match in {files}: change these lines together."
            yield from ((thing.replace("`", ""), fact + hint) for hint in ("", first))


def _noun_after(name: str, noun: str) -> str:
    return "value" if noun in name.lower() else noun


def _listed(paths: list[str]) -> str:
    if len(paths) > MAX_NAMED_FILES:
        paths = [*paths[: MAX_NAMED_FILES - 1], "the other cited files"]
    return " and ".join(filter(None, (", ".join(paths[:-1]), paths[-1])))


def _name(lines: list[str], value: str) -> str:
    """Of the names that stand just before the value, the one that most of the lines have."""
    names = [name for line in lines for name in _names_before(line, value)]
    counts = {name: sum(name in line for line in lines) for name in names}
    return max(counts, key=counts.__getitem__, default="")


def _names_before(line: str, value: str) -> list[str]:
    numbers = (found.start() for found in NUMBERS.finditer(line) if found[0] == value)
    lead = line[: next(numbers, line.rfind(value))].removesuffix("v")
    names = _NAME.findall(_SCOPE_OR_NUMBER.sub(lambda found: found[1] or " ", lead))[-1:]
    ends = ["/".join(name.strip("_").split("/")[-2:]) for name in names]
    return [name for name in ends if len(name) <= MAX_NAME_CHARS and name.lower() not in _FILLER]
