"""Store the rows of a file, and the facts of other tools' stores."""

import asyncio
from collections.abc import AsyncGenerator, Iterator, Sequence
from contextlib import aclosing
from functools import cached_property

from msgspec.structs import replace

from lorebus.draft import Draft, notes_of, one_or_several, statement_of
from lorebus.errors import Refused
from lorebus.evidence.collect import SecretRefused
from lorebus.evidence.parsing import Parsed
from lorebus.flows import scopes
from lorebus.flows.known import Known
from lorebus.flows.workspace import Inspection, Workspace
from lorebus.sources.results import Imported, Item, Skip

_KINDS = ("place", "note", "lost")


class FactImport:
    """For drafts of one scope. `known` is None where nothing needs to be looked up."""

    def __init__(self, workspace: Workspace, known: Known | None, *, dedupe: bool) -> None:
        self._workspace, self._known, self._dedupe = workspace, known, dedupe
        self._foreseen: set[str] = set()

    @cached_property
    def _here(self) -> Inspection:
        return Inspection(self._workspace)

    async def run(self, items: Sequence[Item], *, dry_run: bool) -> AsyncGenerator[Imported]:
        if any(isinstance(i.content, Draft) and i.content.scope == "repo" for i in items):
            _ = self._here  # It is made on the event loop.
        ready = await asyncio.to_thread(lambda: [self._prepare(each, dry_run) for each in items])
        drafts = (draft for draft, _ in ready if draft)
        stored = scopes.remember_each(self._workspace, drafts, dedupe=self._dedupe)
        async with aclosing(stored):
            for draft, result in ready:
                if draft and (done := await anext(stored)):
                    warning = None if done.error else result.warning
                    result = Imported(
                        result.path,
                        result.line,
                        done.outcome,
                        done.id,
                        done.error,
                        warning,
                        done.queued,
                    )
                yield result

    def _prepare(self, item: Item, dry_run: bool) -> tuple[Draft | None, Imported]:
        draft, result = item.content, item.became("created")
        if isinstance(draft, Skip | str):
            return None, item.left_out(draft)
        assert isinstance(draft, Draft)
        if not (item.is_foreign or dry_run):
            return draft, result
        try:
            key = statement_of(draft, self._workspace.now()).text_key
            if item.is_foreign and self._known and (old := self._known.turned_down(key)):
                return None, item.left_out(Skip("It was forgotten or corrected here."), old.id)
            if item.is_foreign and draft.scope == "repo":
                draft, result = self._with_what_is_left(item, draft, result)
            return (None, self._foresee(draft, key, result)) if dry_run else (draft, result)
        except Refused as refusal:
            return None, item.left_out(refusal)

    def _with_what_is_left(
        self, item: Item, draft: Draft, result: Imported
    ) -> tuple[Draft, Imported]:
        """A citation that no longer resolves becomes a note."""
        given = one_or_several(draft.citations)
        found = [each for citation in given for each in self._resolved(citation)]
        places, notes, lost = ([t for k, t in found if k == kind] for kind in _KINDS)
        notes += [f"It cited {each}, which is not in this repository" for each in lost]
        own = [item.place] if item.place else []
        draft = replace(draft, citations=[*own, *places], notes=(*notes, *draft.notes))
        warning = f"It cites {', '.join(lost)}, which is not here. That is kept as a note."
        return draft, replace(result, warning=warning if lost else None)

    def _resolved(self, citation: str) -> Iterator[tuple[str, str]]:
        try:
            parsed = self._here.collector.parse(citation, subfolder="")
        except SecretRefused:
            raise
        except Refused:
            yield "lost", citation
            return
        yield from (("note", note) for note in parsed.notes)
        for place in parsed.places:
            try:
                self._here.collector.collect(Parsed((place,), ()), sync=False)
                yield "place", str(place)
            except Refused:
                yield "lost", str(place)

    def _foresee(self, draft: Draft, key: str, result: Imported) -> Imported:
        """Only storing it shows whether it is a paraphrase of another memory, or a conflict."""
        notes_of(draft)
        if draft.scope == "repo":
            collector = self._here.collector
            collector.collect(collector.parse(draft.citations), sync=draft.sync)
        same = self._known.saying(key) if self._known else None
        if self._dedupe and (same or key in self._foreseen):
            result = replace(result, outcome="reinforced", id=same.id if same else None)
        self._foreseen.add(key)
        return replace(result, fact=draft.fact)
