"""Tell a writer that a citation is far wider than its fact, and which lines would do.

Any edit of cited lines asks for a look, so a wide citation goes stale much more often.
"""

from collections.abc import Iterator, Sequence

from lorebus.checkout.anchors import Tree
from lorebus.domain.citation import Place
from lorebus.language.claims import FactWords

MIN_WIDE_LINES = 20
# A citation is far wider than its fact if a quarter of it has all of the fact's words that it has.
MAX_NEEDED_SHARE = 0.25
MAX_READ_LINES = 5_000


def wide_citations(tree: Tree, fact: str, places: Sequence[Place]) -> Iterator[str]:
    for place in places:
        source = tree.source(place)
        if source is None or source.is_excerpt:
            continue
        span = source.clamp(0, len(source.lines)) if place.start is None else source.span(place)
        if not MIN_WIDE_LINES <= len(span.rows) <= MAX_READ_LINES:
            continue
        claim = FactWords(fact, place.path)
        said = {row: set(claim.words_in(source.lines[row])) for row in span.rows}
        needed = _shortest_run({row: words for row, words in said.items() if words})
        cited = f"{place} is {len(span.rows):,} lines"
        if needed and len(needed) <= MAX_NEEDED_SHARE * len(span.rows):
            narrow = source.place(source.clamp(needed[0], needed[-1]))
            yield f"{cited}, and the fact seems to need only {narrow}."
        elif place.start is None:
            yield f"{cited}, cited whole."


def _shortest_run(said: dict[int, set[str]]) -> range | None:
    """Return the fewest rows in a run that have all the words."""
    wanted = set().union(*said.values())
    last_seen: dict[str, int] = {}
    runs = []
    for row, words in said.items():
        last_seen |= dict.fromkeys(words, row)
        if len(last_seen) == len(wanted):
            runs.append(range(min(last_seen.values()), row + 1))
    return min(runs, key=len, default=None)
