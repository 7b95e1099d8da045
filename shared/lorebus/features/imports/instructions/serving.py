"""Which rules a reader is given, and the verdict on one.

A rule holds while its file gives it. The code that it names may change, but may not be gone. One
that names nothing of this repository is `uncited`: nothing about it was checked.
"""

import asyncio
from collections.abc import Iterator, Sequence
from datetime import date
from functools import cached_property
from itertools import zip_longest

from msgspec.structs import replace

from lorebus.checkout.anchors import Located, locate
from lorebus.checkout.examination import Examination
from lorebus.checkout.references import Loss, Memo, Watch, WatchedNames
from lorebus.checkout.verifier import Examined, Ruling, Verdict, secret_in
from lorebus.domain.citation import Citation
from lorebus.domain.expiry import live_revisions
from lorebus.domain.ids import text_key
from lorebus.domain.state import Entry, EvidenceSet, MemoryState, Revision
from lorebus.features.imports.instructions.clients import loaded_by
from lorebus.features.imports.instructions.dead_references import RuleNames, Use
from lorebus.features.imports.instructions.documents import PlacedRule, governed_folder
from lorebus.features.imports.instructions.lint import findings_of
from lorebus.features.imports.instructions.rule_diff import RuleStatus, follows_a_file
from lorebus.features.imports.instructions.sync import MAX_EVENTS_PER_RECALL, RuleSync
from lorebus.language.absence import says_absent
from lorebus.language.globs import applies
from lorebus.language.references import references_in
from lorebus.language.words import index_terms, query_words
from lorebus.memory.workspace import Inspection, Workspace
from lorebus.node_api.questions.lookup import ListMemories, Lookup
from lorebus.node_api.questions.search import Explanation, Found, Match, Search
from lorebus.results import Finding

# The view does not know an edit that only this checkout has. This share of a query finds it.
EDIT_SHARE_OF_WORDS = 0.5
# Of the rules that merely cover a file, a hook has room for few, and each takes time to check.
UNASKED_RULES = 8

_FOUND_HERE = Explanation(
    score=1.0,
    meaning=0,
    keywords=0,
    all_words=1.0,
    files=0,
    recency=0,
    confirmations=0,
    pinned=0,
    use=0,
)


class Instructions:
    def __init__(self, workspace: Workspace, here: Inspection) -> None:
        self._workspace, self._here = workspace, here
        self._sync = RuleSync(workspace, here)
        # Set if a hook asks, which has no time to search for each example again.
        self._day: date | None = None

    async def sync_instruction_rules(self) -> None:
        await self._sync.sync()

    async def search(self, search: Search) -> Found:
        """Return the view's answer, less the rules that this reader has no use for."""
        self._day = search.now.date() if search.is_unasked else None
        await self._sync.catch_up(search.paths)
        found = await self._ask(search)
        if not self._sync.knows(_rules_among(found.matches)):
            await self._sync.sync(MAX_EVENTS_PER_RECALL)
            found = await self._ask(search)
        if not self._sync.last.known:
            return found
        edited = await self._edited_here(search)
        chosen = await asyncio.to_thread(self._chosen, found, edited, search)
        if len(chosen.matches) < search.limit <= len(found.matches) and not search.is_briefing:
            more = await self._ask(search, beyond_rules=True)
            return await asyncio.to_thread(self._chosen, more, edited, search)
        return chosen

    async def _ask(self, search: Search, *, beyond_rules: bool = False) -> Found:
        extra = len(self._sync.last.known) if beyond_rules or search.is_briefing else 0
        return await self._workspace.view.ask(replace(search, limit=search.limit + extra))

    async def _edited_here(self, search: Search) -> list[Match]:
        """Find the rules that were edited or added here, whose words the view does not know."""
        last, by_id = self._sync.last, {each.id: each for each in self._sync.last.unstored}
        edits = ((id, w[0]) for id, (what, _, w) in last.changed.items() if what != "kept")
        said = {id: (each.rule.fact, each.globs) for id, each in edits}
        said |= {id: (m.revisions[0].fact, m.revisions[0].paths) for id, m in by_id.items()}
        is_for_all = not (search.query or search.paths)
        ids = tuple(by_id if is_for_all else (id for id in said if _bears_on(*said[id], search)))
        stored = await self._workspace.view.ask(Lookup(search.repo, search.now, ids)) if ids else []
        found = (
            entries or ([Entry(by_id[id])] if id in by_id else [])
            for id, entries in zip(ids, stored, strict=True)
        )
        live = ((e, live_revisions(e.memory, search.now)) for some in found for e in some[:1])
        admits = search.selection.admits
        return [
            Match(entry, _FOUND_HERE, [])
            for entry, revisions in live
            if any(admits(each.kind, each.tags, each.dated) for each in revisions)
        ]

    def _chosen(self, found: Found, edited: list[Match], search: Search) -> Found:
        matches = {each.entry.memory.id: each for each in (*edited, *found.matches)}.values()
        chosen = [each for each in matches if self._is_wanted(each.entry.memory, search)]
        # What was learnt in a rule's very words is not served beside it.
        written = (s.written[0] for s in map(self._sync.status, _rules_among(chosen)) if s)
        ruled = {key for w in written for key in (w.key, text_key(w.rule.text, w.globs))}
        chosen = [each for each in chosen if not _repeats(each.entry.memory, ruled)]
        if search.is_unasked and search.paths:
            chosen = list(_with_few_rules(chosen, search))
        total = found.total - len(found.matches) + len(chosen)
        return replace(
            found, matches=_in_turn(chosen) if search.is_briefing else chosen, total=total
        )

    def _is_wanted(self, memory: MemoryState, search: Search) -> bool:
        if not follows_a_file(memory):
            return True
        status = self._sync.status(memory)
        if status is None or any(w.rule.end <= self._loaded.get(w.path, 0) for w in status.written):
            return False
        path, globs = status.written[0].path, status.written[0].globs
        if self._sync.changes.documents.document(path).is_on_request and not search.query:
            return False
        if not (globs and search.paths):
            return not (globs and search.is_briefing)
        cited = {place.path for place in status.revision.places}
        return any(p in cited or applies(globs, p) for p in search.paths)

    @cached_property
    def _loaded(self) -> dict[str, int]:
        agent, start = self._workspace.caller.agent, self._workspace.checkout.subfolder
        return loaded_by(agent, self._sync.changes.documents, self._sync.last.files, start)

    def ruling(self, memory: MemoryState, live: Sequence[Revision]) -> Ruling | None:
        """Return the verdict on a rule, or None for any other memory. It reads files."""
        if not follows_a_file(memory) or any(map(secret_in, live)):
            return None
        status = self._sync.status(memory)
        if status is None:
            lost = [Located(place=each, status="missing", holds=False) for each in live[0].places]
            why = "this checkout's instructions do not give it"
            return _ruling(live[0], "elsewhere", [(Citation(e.place.path), e) for e in lost], why)
        revision = _as_written(status)
        named = list(self._named(status, revision))
        cited = [*(_own_lines(status, each) for each in status.written), *named]
        written = status.written[0]
        names = self._names.standing(written.path, written.rule)
        gone = (*names.lost, *self._lost_in_a_shallow_clone(revision, named, names))
        names = names._replace(lost=tuple(e for e in gone if not self._is_settled(revision, e)))
        if names.lost:
            why = f"{written.place} is out of date: {names.why}"
            return replace(_ruling(revision, "suspect", cited, why), names=names)
        return replace(
            _ruling(revision, "valid" if names.present else "uncited", cited), names=names
        )

    async def outdated(self) -> list[Finding]:
        """Return the dead references in the files that this agent loads by itself at its start."""
        dead = await asyncio.to_thread(self._dead_in_loaded_files)
        if dead and self._sync.changes.mark.exists():
            asking = ListMemories(self._workspace.repo, self._workspace.now())
            rules = filter(
                follows_a_file, (e.memory for e in await self._workspace.view.ask(asking))
            )
            confirmed = [each for each in rules if any(r.confirmed for r in each.revisions)]
            dead = await asyncio.to_thread(self._unsettled, dead, confirmed)
        return findings_of(dead)

    def _dead_in_loaded_files(self) -> list[tuple[Use, Loss]]:
        documents, workspace = self._sync.changes.documents, self._workspace
        at_root = [path for path in documents.found() if not governed_folder(path)]
        loaded = loaded_by(workspace.caller.agent, documents, at_root, workspace.checkout.subfolder)
        files = [*at_root, *loaded, *self._sync.last.files]
        names = RuleNames(documents, self._watch, files, workspace.now().date())
        dead = names.dead(list(loaded)) if loaded else []
        return [(use, loss) for use, loss in dead if use.line <= loaded[use.path]]

    def _unsettled(
        self, dead: list[tuple[Use, Loss]], confirmed: list[MemoryState]
    ) -> list[tuple[Use, Loss]]:
        statuses = filter(None, map(self._sync.status, confirmed))
        revisions = {(w.path, w.rule): each.revision for each in statuses for w in each.written}
        return [
            (use, loss)
            for use, loss in dead
            if not ((said := revisions.get((use.path, use.rule))) and self._is_settled(said, loss))
        ]

    @cached_property
    def _watch(self) -> Watch:
        return self._here.watch or Watch(self._here.tree, self._here.history, Memo())

    @cached_property
    def _names(self) -> RuleNames:
        return RuleNames(
            self._sync.changes.documents, self._watch, self._sync.last.files, self._day
        )

    def _is_settled(self, revision: Revision, loss: Loss) -> bool:
        """Whether someone confirmed the rule when the name was gone already."""
        if not (revision.confirmed and (seen := revision.sighting)):
            return False
        if seen.names is None or loss.replaced_by:
            return self._here.history.descends(seen.commit, ancestor=loss.commit)
        named = next((each for each in seen.names if each.text == loss.text), None)
        return named is None or (not named.in_place and loss.is_elsewhere)

    def _lost_in_a_shallow_clone(
        self, revision: Revision, named: list[tuple[Citation, Located]], names: WatchedNames
    ) -> Iterator[Loss]:
        """Yield the cited files that are gone, which the clone's history may not reach."""
        if self._here.history.is_shallow and not names.lost:
            for path in (each.path for each, located in named if not located.holds):
                text = next(
                    (
                        r.text
                        for r in references_in(revision.fact)
                        if f"/{path}".endswith(f"/{r.name}")
                    ),
                    path,
                )
                if not (says_absent(revision.fact, text) or self._here.tree.out_of_sight(path)):
                    yield Loss(text, path)

    def _named(self, status: RuleStatus, revision: Revision) -> Iterator[tuple[Citation, Located]]:
        tree = self._here.tree
        for citation in (
            c for each in status.revision.current_evidence for c in each.citations[1:]
        ):
            if citation.path.rpartition("/")[2] in revision.fact:
                located = locate(tree, citation, search=False)
                if not located.holds and tree.exists(citation.path):
                    located = replace(located, status="changed", holds=True)
                yield citation, located


def _rules_among(matches: list[Match]) -> list[MemoryState]:
    return list(filter(follows_a_file, (each.entry.memory for each in matches)))


def _repeats(memory: MemoryState, keys: set[str]) -> bool:
    return bool(keys) and not follows_a_file(memory) and memory.revisions[-1].text_key in keys


def _with_few_rules(matches: list[Match], search: Search) -> Iterator[Match]:
    """Of the new rules that cite none of the paths, keep the best few, and each file's next."""
    told, new, sources = set(search.told), 0, set[str]()
    for match in matches:
        memory = match.entry.memory
        cited = [each.path for each in memory.revisions[-1].places]
        if follows_a_file(memory) and memory.id not in told and set(cited).isdisjoint(search.paths):
            new += 1
            if new > UNASKED_RULES:
                if sources.issuperset(cited[:1]):
                    continue
                sources.update(cited[:1])
        yield match


def _in_turn(matches: list[Match]) -> list[Match]:
    """Order a briefing: what is pinned, then facts in turn with the rules as they are written."""
    rules = [each for each in matches if follows_a_file(each.entry.memory)]
    others = [each for each in matches if not follows_a_file(each.entry.memory)]
    pinned = [each for each in others if each.entry.memory.pinned]
    facts = [each for each in others if not each.entry.memory.pinned]
    rules.sort(key=lambda each: each.entry.memory.ordinal)
    return [*pinned, *(each for pair in zip_longest(facts, rules) for each in pair if each)]


def _bears_on(fact: str, globs: Sequence[str], search: Search) -> bool:
    if any(applies(globs, path) for path in search.paths):
        return True
    terms, words = set(index_terms(fact)), query_words(search.query)
    return bool(words) and sum(w.whole in terms for w in words) >= EDIT_SHARE_OF_WORDS * len(words)


def _as_written(status: RuleStatus) -> Revision:
    if status.what != "edited":
        return status.revision
    rule, globs = status.written[0].rule, status.written[0].globs
    return replace(
        status.revision, fact=rule.fact, subject=rule.subject, paths=globs, kind=rule.kind
    )


def _own_lines(status: RuleStatus, written: PlacedRule) -> tuple[Citation, Located]:
    located = Located(place=written.place, status="intact", holds=True)
    if status.what == "edited" or written.place not in status.revision.places:
        located = replace(located, status="changed" if status.what == "edited" else "moved")
    return Citation(written.path), located


def _ruling(
    revision: Revision, verdict: Verdict, cited: list[tuple[Citation, Located]], why: str = ""
) -> Ruling:
    evidence = EvidenceSet(id=revision.id, citations=tuple(each for each, _ in cited))
    examined = Examined(evidence, Examination([each for _, each in cited], why))
    return Ruling(revision, verdict, examined, why)
