"""Keep rules level with the files that they were taken from.

A checkout is served what its own files say. Only committed files on the default branch correct or
retire a rule for everyone, and a reader who may not publish is served the same. The rules are
surveyed when one of those files has changed, and what was found is kept until the next change.
"""

import asyncio
from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import cached_property

import msgspec

from lorebus.bus.codec import Outgoing, encode
from lorebus.domain.ids import derived_id
from lorebus.domain.selection import Selection
from lorebus.domain.state import INSTRUCTION, MemoryState
from lorebus.errors import LorebusError, Refused
from lorebus.flows.surveying import Survey
from lorebus.flows.workspace import Inspection, Workspace
from lorebus.sources.caching import keep, kept
from lorebus.sources.rulebook import Fate, Written, follows_a_file, sources_of, standing
from lorebus.view.questions import Everything, Match, Search

MAX_RULES = 50_000
# A recall publishes this many changes at most, and leaves the rest to the next.
MAX_TOLD_IN_PASSING = 25
PUBLISH_SECONDS = 2.0
# Publishing is given that time again for each so many.
EVENTS_PER_WAIT = 100

# A file that is renamed most often takes one of these names.
_LIKELY_FILES = ("AGENTS.md", "CLAUDE.md", "GEMINI.md", ".github/copilot-instructions.md")


class _Seen(msgspec.Struct, frozen=True, kw_only=True):
    stamp: str = ""
    files: list[str] = []
    # The newest revision of each rule.
    known: frozenset[str] = frozenset()
    # By memory, the rules that were edited or moved here: which revision, and to what.
    changed: dict[str, tuple[str, list[Written]]] = {}
    # Whether a commit or a push may give something to publish.
    is_waiting: bool = False


class Following:
    def __init__(self, workspace: Workspace, here: Inspection) -> None:
        self._workspace, self._here = workspace, here
        self.survey = Survey(workspace, here)
        self._file = self.survey.cache / derived_id("seen", workspace.repo)

    @cached_property
    def seen(self) -> _Seen:
        return kept(self._file, _Seen) or _Seen()

    def fate(self, memory: MemoryState) -> Fate | None:
        """Blocking. None if this checkout does not give the rule."""
        if found := standing(self.survey.shelf, memory):
            return found
        revision_id, written = self.seen.changed.get(memory.id, ("", []))
        written = [w for w in written if w.rule in self.survey.shelf.document(w.path).rules]
        revision = memory.revision(revision_id)
        if not (written and revision):
            return None
        is_moved = any(each.text_key == written[0].key for each in memory.revisions)
        return Fate("moved" if is_moved else "edited", memory, revision, written)

    def knows(self, memories: Iterable[MemoryState]) -> bool:
        return all(each.revisions[-1].id in self.seen.known for each in memories)

    async def catch_up(self) -> None:
        """Where no rule was ever met, this costs one look for a file."""
        seen = self.seen
        if self.survey.mark.exists() and seen.stamp != await asyncio.to_thread(self._stamp, seen):
            await self.look(MAX_TOLD_IN_PASSING)

    async def rules(self) -> list[Match]:
        """In the order in which they were taken in."""
        workspace, tagged = self._workspace, Selection(tags=(INSTRUCTION,))
        search = Search(
            workspace.repo, workspace.now(), limit=MAX_RULES, selection=tagged, steady=True
        )
        matches = (await workspace.view.ask(search)).matches
        rules = (each for each in matches if follows_a_file(each.entry.memory))
        return sorted(rules, key=lambda each: each.entry.memory.ordinal)

    async def look(self, most_told: int = MAX_RULES) -> None:
        """Survey the rules, and publish what this checkout may tell."""
        rules = [each.entry.memory for each in await self.rules()]
        files = list(dict.fromkeys(path for each in rules for path in sources_of(each)))
        if rules and not self.survey.mark.exists():
            keep(self.survey.mark, "")
        before = self._versions(files)
        fates = await self._fates(rules)
        news = list(filter(self.survey.is_news, fates))
        events, has_more = await asyncio.to_thread(self._events, news, most_told)
        is_told = bool(events) and await self._publish(events)
        changed = [each for each in fates if each.what in ("moved", "edited")]
        self.seen = _Seen(
            files=list(dict.fromkeys([*files, *(w.path for f in changed for w in f.written)])),
            known=frozenset(each.revisions[-1].id for each in rules),
            changed={each.memory.id: (each.revision.id, list(each.written)) for each in changed},
            is_waiting=bool(news),
        )
        if before == self._versions(files) and not (is_told and has_more):
            stamp = await asyncio.to_thread(self._stamp, self.seen)
            self.seen = msgspec.structs.replace(self.seen, stamp=stamp)
        keep(self._file, self.seen)

    async def _fates(self, rules: Sequence[MemoryState]) -> list[Fate]:
        """Only an edit needs the forgotten memories, which the search does not find."""
        fates = await asyncio.to_thread(self.survey.fates, rules, ())
        if all(each.what != "edited" for each in fates):
            return fates
        question = Everything(self._workspace.repo, self._workspace.now(), dead_rules_too=True)
        ids, entries = {each.id for each in rules}, await self._workspace.view.ask(question)
        others = [e.memory for e in entries if e.memory.id not in ids and follows_a_file(e.memory)]
        return await asyncio.to_thread(self.survey.fates, rules, others)

    def _events(self, news: list[Fate], most: int) -> tuple[list[Outgoing], bool]:
        events: list[Outgoing] = []
        for fate in filter(self.survey.speaks_for_default, news):
            if len(events) >= most:
                return events, True
            if fate.what != "deleted" or fate.memory.default_commit:
                with suppress(Refused):
                    events += map(encode, self.survey.events(fate))
        return events, False

    async def _publish(self, events: list[Outgoing]) -> bool:
        with suppress(LorebusError, TimeoutError):
            async with asyncio.timeout(PUBLISH_SECONDS * (1 + len(events) // EVENTS_PER_WAIT)):
                await self._workspace.publish(events)
            return True
        return False

    def _stamp(self, seen: _Seen) -> str:
        history = self._here.history
        tips = (history.head, history.default_tip) if seen.is_waiting else ()
        return derived_id(self._versions(seen.files), *map(str, tips))

    def _versions(self, files: list[str]) -> str:
        versions = []
        for path in (*files, *_LIKELY_FILES, str(self.survey.mark)):
            with suppress(OSError, ValueError):
                status = (self._here.tree.root / path).stat()
                versions.append((path, status.st_ctime_ns, status.st_size, status.st_ino))
        return repr(versions)
