"""Turn the citations of one memory into places and notes."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from lorebus.checkout.citations.lists import unwrap
from lorebus.checkout.citations.paths import Files, Resolver
from lorebus.checkout.citations.reader import Reader
from lorebus.domain.citation import Place
from lorebus.errors import Refused
from lorebus.limits import MAX_CITATION_TEXT_CHARS


class Parsed(NamedTuple):
    """Both are in the order given, without repeats."""

    places: tuple[Place, ...]
    notes: tuple[str, ...]


def parse_citations(
    given: str | Sequence[str],
    *,
    root: str,
    repo: str,
    files: Files,
    subfolder: str = "",
    is_beside: Callable[[str], bool] | None = None,
) -> Parsed:
    """Read every citation in `given`; evidence that is not code becomes a note.

    A path that does not exist is still a place, so that a typo is refused by the caller and
    never stored as a note that nobody checks. `root` is the checkout's absolute path, `repo` its
    name, and `subfolder` the working directory, relative to `root`. A file outside the root
    is refused, unless `is_beside` is true of its absolute path, which its place then keeps.
    """
    items = [given] if isinstance(given, str) else given
    _refuse_if_too_long(items)
    resolver = Resolver(root=root, subfolder=subfolder, files=files, is_beside=is_beside)
    places: list[Place] = []
    notes: list[str] = []
    for text in dict.fromkeys(text for item in items for text in unwrap(item)):
        reader = Reader(text, resolver, repo)
        reader.read()
        places += reader.places()
        notes += reader.notes
    return Parsed(tuple(dict.fromkeys(places)), tuple(dict.fromkeys(notes)))


def _refuse_if_too_long(items: Sequence[str]) -> None:
    size = max(sum(map(len, items)), len(items))
    if size > MAX_CITATION_TEXT_CHARS:
        raise Refused(
            f"The citations hold {size:,} characters, and the limit is "
            f"{MAX_CITATION_TEXT_CHARS:,}.\nCite places such as src/app.py:10-20, not their text."
        )
