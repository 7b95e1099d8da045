"""What one state of the repository shows of one set of citations."""

import re
from collections.abc import Sequence

import msgspec

from lorebus.domain.citation import Citation
from lorebus.evidence.anchoring import Located, Tree, locate_all, shared_value


class Finding(msgspec.Struct, frozen=True):
    located: Sequence[Located]
    # Empty if the citations hold.
    why: str = ""

    @property
    def holds(self) -> bool:
        return not self.why

    @property
    def sure(self) -> bool:
        """Whether this can be told to others: it holds, or something is certainly wrong."""
        failing = [each for each in self.located if not each.holds]
        return not failing or any(each.sure for each in failing)

    @property
    def out_of_sight(self) -> bool:
        """Whether all that fails is only left out of this checkout."""
        failing = [each for each in self.located if not each.holds]
        return bool(failing) and all(each.out_of_sight for each in failing)

    @property
    def changed(self) -> bool:
        """Whether the code now says something else, as against having gone."""
        failing = [each for each in self.located if not each.holds]
        return not self.holds and (not failing or any(f.status == "changed" for f in failing))

    @property
    def disagrees(self) -> bool:
        """Whether the places of a sync rule hold different values."""
        return len({each.value for each in self.located} - {None}) > 1

    @property
    def lost(self) -> list[Located]:
        """The places of which nobody can say where they are now."""
        return [each for each in self.located if each.status == "missing" or not each.sure]

    @property
    def paths(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(each.place.path for each in self.located))


def examine(
    tree: Tree, citations: Sequence[Citation], fact: str, *, search: bool = True
) -> Finding:
    finding = Finding(locate_all(tree, citations, search=search))
    for each in finding.located:
        if not each.holds:
            return Finding(finding.located, f"{each.place}: {each.why or each.status}")
    if finding.located[0].value is None:
        return finding
    return Finding(finding.located, _broken_sync(finding, shared_value(citations), fact))


def _broken_sync(finding: Finding, captured: str | None, fact: str) -> str:
    """A rule is kept while its places agree, unless the fact names the value that they had."""
    if finding.disagrees:
        values = (f"{each.value} in {each.place}" for each in finding.located)
        return f"its places disagree: {', '.join(values)}"
    now = finding.located[0].value
    if captured and captured != now and names_value(fact, captured):
        return f"the fact names {captured}, and its places now say {now}"
    return ""


def value_pattern(value: str) -> re.Pattern[str]:
    """The value alone, or after a `v`, and not as part of a longer one."""
    return re.compile(rf"(?:(?<![\w.])|(?<=\b[vV])){re.escape(value)}(?!\w|\.\d)")


def names_value(fact: str, value: str) -> bool:
    """In any spelling: "version 2" of `v2`, "10MB" of `10`, "v1" of an address that has it."""
    parts = re.findall(r"(?<=/)v\d[\w.]*|(?<=//)[^/:]+|(?<=:)\d+", value) if "://" in value else []
    for part in (value, *parts):
        bare = re.escape(re.sub(r"^[vV](?=\d)", "", part))
        unit = "[a-z]{0,3}" if part.isdigit() else ""
        if re.search(rf"(?:(?<![\w.])|(?<=\bv)){bare}{unit}(?!\w|\.\d)", fact, re.IGNORECASE):
            return True
    return False
