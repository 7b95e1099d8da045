"""A memory together with the code that it cites, checked here where there is a checkout."""

import asyncio
from collections.abc import Sequence
from datetime import datetime

import msgspec
from msgspec.structs import replace

from lorebus.checkout.anchors import Located, Tree, cited_text
from lorebus.checkout.verifier import Ruling
from lorebus.domain.citation import Citation, Place
from lorebus.domain.state import Entry, Revision
from lorebus.language.corrections import names_what_was_dropped
from lorebus.memory.present import unchecked
from lorebus.memory.verify import Verification
from lorebus.memory.workspace import Inspection, Workspace
from lorebus.node_api.questions.lookup import ConflictSides
from lorebus.results import Memory
from lorebus_services.console.catalogue import MemoryRow
from lorebus_services.console.highlighting import CodeLine, compared, highlighted
from lorebus_services.console.request_context import RequestContext

CONTEXT_LINES = 2


# A memory, and the revision to show if it is not the one that this checkout is served.
Wanted = tuple[Entry, Revision | None]


class CitationView(msgspec.Struct, frozen=True):
    """One citation. It has `old` lines only if they no longer stand."""

    place: Place
    status: str | None
    lines: Sequence[CodeLine]
    old: Sequence[CodeLine] = ()
    old_place: Place | None = None
    why: str = ""


class MemoryDetail(msgspec.Struct, frozen=True):
    entry: Entry
    memory: Memory
    citations: list[CitationView]

    @property
    def edit(self) -> str:
        """The diff that made it stale, unless the citations show all of its changed lines."""
        diff = (self.memory.review and self.memory.review.diff) or ""
        compared = (
            line for each in self.citations if each.old for line in (*each.old, *each.lines)
        )
        shown = {"".join(line.text.split()) for line in compared}
        changed = ("".join(line[1:].split()) for line in diff.splitlines() if line[:1] in "+-")
        return "" if shown.issuperset(changed) else diff

    @property
    def names_what_was_removed(self) -> bool:
        """Whether the fact has a word that the edit took out, and so is unlikely to be true."""
        lines = ((self.memory.review and self.memory.review.diff) or "").splitlines()
        old, new = ("\n".join(each for each in lines if each[:1] == sign) for sign in "-+")
        return names_what_was_dropped(self.memory.fact, old, new)

    @property
    def needs_citation(self) -> bool:
        """Whether it can be confirmed or corrected only with the lines that show it now."""
        review = self.memory.review
        return "--cite" in review.confirm if review else self.memory.verdict == "elsewhere"


async def of_row(context: RequestContext, row: MemoryRow) -> MemoryDetail:
    if row.is_live or row.status == "expired":
        return (await of_rows(context, [row]))[0]
    return as_captured(row.entry, row.revision, context.moment)


async def of_rows(context: RequestContext, rows: Sequence[MemoryRow]) -> list[MemoryDetail]:
    if context.is_checked:
        return await _checked(context.reader, [(row.entry, None) for row in rows])
    return [as_captured(row.entry, row.revision, context.moment) for row in rows]


async def of_sides(context: RequestContext, dispute: ConflictSides) -> list[MemoryDetail]:
    if context.is_checked:
        return await _checked(context.reader, dispute.revisions)
    return [as_captured(*side, context.now) for side in dispute.revisions]


def as_captured(entry: Entry, revision: Revision, now: datetime) -> MemoryDetail:
    return MemoryDetail(entry, unchecked(entry, now, revision), _captured_citations(revision))


async def _checked(workspace: Workspace, wanted: Sequence[Wanted]) -> list[MemoryDetail]:
    verification = Verification(workspace, here := Inspection(workspace))
    await verification.sync_instruction_rules([entry for entry, _ in wanted])

    def detail(entry: Entry, revision: Revision | None) -> MemoryDetail:
        ruling = verification.rule_on(revision) if revision else verification.verify(entry)
        return MemoryDetail(
            entry, verification.present(entry, ruling), _checked_citations(ruling, here.tree)
        )

    return await asyncio.to_thread(lambda: [detail(*each) for each in wanted])


def _checked_citations(ruling: Ruling, tree: Tree) -> list[CitationView]:
    """Show each citation as `tree` has it. The ruling on an imported rule names no tree itself."""
    is_broken = ruling.decisive is not None and not ruling.decisive.examination.holds
    return [
        _citation_view(citation, replace(located, tree=tree), is_broken=is_broken)
        for citation, located in ruling.cited
    ]


def _captured_citations(revision: Revision) -> list[CitationView]:
    cited = {str(c): c for each in revision.current_evidence for c in each.citations}
    return [CitationView(each, None, _captured_lines(each)) for each in cited.values()]


def _citation_view(citation: Citation, located: Located, *, is_broken: bool) -> CitationView:
    place, old, new = located.place, cited_text(citation), located.text
    has_another_value = is_broken and located.value is not None and old != new
    if located.holds and not has_another_value:
        moved_from = citation if located.status == "moved" and citation.start else None
        return CitationView(place, located.status, _in_context(located, new), old_place=moved_from)
    old_lines, lines = compared(citation, old, place, new)
    return CitationView(place, located.status, lines, old_lines, citation, located.why)


def _captured_lines(citation: Citation) -> list[CodeLine]:
    return highlighted(citation.path, citation.start or 1, [(cited_text(citation), "cited")])


def _in_context(located: Located, text: str) -> list[CodeLine]:
    place = located.place
    source = located.tree.source(place) if located.tree and text else None
    if source is None or place.start is None:
        return highlighted(place.path, 1, [(text, "cited")])

    def between(first: int, last: int) -> str:
        around = replace(located, place=Place(place.path, first, last))
        return around.text if first <= last else ""

    end, first = place.end or place.start, max(place.start - CONTEXT_LINES, 1)
    above = between(first, place.start - 1)
    is_whole = text.count("\n") == end - place.start
    has_more = is_whole and source.span(Place(place.path, end + 1)) != source.span(Place("", end))
    below = between(end + 1, end + CONTEXT_LINES) if has_more else ""
    start = place.start - (above.count("\n") + 1 if above else 0)
    lines = highlighted(place.path, start, [(above, ""), (text, "cited"), (below, "")])
    telling = [number for number, line in enumerate(lines) if line.role or line.text.strip()]
    return lines[telling[0] : telling[-1] + 1]
