"""Find a learnt rule's places as they are at a review's base, however long ago it was learnt.

A line may have been edited around its value, or copied into a new job or page. A copy has no
history to learn from until its first bump, which is when it is forgotten, and nothing learns again
for an export in CI. So the rule's lines are captured afresh, for this review alone.
"""

import glob
import re
from collections import Counter
from collections.abc import Sequence
from pathlib import PurePosixPath

from msgspec.structs import replace

from lorebus.checkout.anchors import COMMENT_EDITED, Located, capture, locate_all
from lorebus.checkout.anchors.located import EDITED
from lorebus.checkout.anchors.values import NUMBERS
from lorebus.checkout.examination import Examination
from lorebus.checkout.generated import handwritten
from lorebus.checkout.git import run_git
from lorebus.checkout.verifier import Examined, Ruling
from lorebus.domain.citation import Place
from lorebus.domain.state import LEARNT
from lorebus.errors import Refused
from lorebus.features.review.change import Change, lines_of
from lorebus.features.review.learning.line_history import holds
from lorebus.features.review.learning.patches import template_of
from lorebus.limits import MAX_LEARNT_PLACES

# `version = "1.2.0"` may be anyone's. `uses: actions/checkout@v4` says whose value it has.
MIN_WORDS_OF_A_COPY = 3
_FOUND = re.compile(r"[0-9a-f]+:([^\0]+)\0(\d+)\0(.*)")


def refreshed_evidence(change: Change, ruling: Ruling) -> list[Examined]:
    """Return fresh evidence, or none if the rule is up to date or the change is not about it."""
    old = ruling.decisive
    is_learnt = LEARNT in ruling.revision.tags and ruling.verdict in ("valid", "stale")
    if not (old and is_learnt) or change.touched.isdisjoint(old.examination.paths):
        return []
    lines = _lines(change, old.examination.located)
    value = _value(old.examination.located, lines)
    sharing = {place: line for place, line in lines.items() if value and holds(line, value)}
    if value is None or len(sharing) < 2:
        return []
    places = list(dict.fromkeys([*sharing, *_copies(change, sharing, value)]))[:MAX_LEARNT_PLACES]
    held = {each.place for each in old.examination.located if each.holds}
    return [] if held.issuperset(places) else _captured(change, old, places)


def _lines(change: Change, located: Sequence[Located]) -> dict[Place, str]:
    found = (e.place for e in located if e.holds or e.why in (EDITED, COMMENT_EDITED))
    single = (place for place in found if place.start and place.start == place.end)
    return {p: "".join(lines_of(change.before, p.path)[(p.end or 1) - 1 : p.end]) for p in single}


def _value(located: Sequence[Located], lines: dict[Place, str]) -> str | None:
    """Return the rule's value, or if every line was edited, the number that most of them have."""
    values = Counter(each.value for each in located if each.holds and each.value)
    if not values:
        numbers = (n for line in lines.values() for n in dict.fromkeys(NUMBERS.findall(line)))
        values = Counter(number for number in numbers if not number.isdecimal())
    return max(values, key=lambda value: (values[value], len(value)), default=None)


def _copies(change: Change, sharing: dict[Place, str], value: str) -> list[Place]:
    """Find lines like the cited ones, in their files and in those of the same kind beside them."""
    templates = {_template(line) for line in sharing.values() if _is_distinctive(line)}
    if not templates:
        return []
    paths = (PurePosixPath(glob.escape(place.path)) for place in sharing)
    beside = {f":(glob){path.with_stem('*') if path.suffix else path}" for path in paths}
    asking = ("grep", "-znIF", "--no-color", "--no-column", "-e", value, change.base, "--", *beside)
    rows = _FOUND.findall(run_git(change.root, *asking).stdout.decode(errors="replace"))
    alike = [
        (p, int(n)) for p, n, line in rows if _template(line) in templates and holds(line, value)
    ]
    new = [Place(path, n, n) for path, n in alike if Place(path, n, n) not in sharing]
    kept = handwritten(change.before, {place.path for place in new})
    return [place for place in new if place.path in kept]


def _template(line: str) -> str:
    return template_of(line).lstrip("-")


def _is_distinctive(line: str) -> bool:
    return len(re.findall(r"[^\W\d]+", NUMBERS.sub(" ", line))) >= MIN_WORDS_OF_A_COPY


def _captured(change: Change, old: Examined, places: list[Place]) -> list[Examined]:
    """Capture these places. Those that had fallen behind stay, with their old anchors."""
    try:
        fresh = capture(change.before, places, sync=True)
    except Refused:
        return []
    located = locate_all(change.before, fresh)
    if located[0].value is None:
        return []
    pairs = zip(old.evidence.citations, old.examination.located, strict=True)
    behind = [(citation, at) for citation, at in pairs if at.holds and at.place not in places]
    evidence = replace(old.evidence, citations=(*fresh, *(citation for citation, _ in behind)))
    return [Examined(evidence, Examination([*located, *(at for _, at in behind)]))]
