"""The Python API, on which every adapter is built.

Each method only hands its arguments to `memory` or to a feature. A feature is imported where it is
used, so that a command starts fast.
"""

import builtins
import copy
import dataclasses
import os
from collections.abc import AsyncGenerator, Callable, Iterable, Sequence
from contextlib import aclosing
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Self

from msgspec.structs import replace

from lorebus.base.files import write_private
from lorebus.base.home import Home
from lorebus.checkout.learning import set_learning
from lorebus.checkout.repository import Repository, checked_name
from lorebus.checkout.worktrees import NotARepository
from lorebus.domain.events import Kind
from lorebus.domain.ids import Scope
from lorebus.domain.overlay import Mistake
from lorebus.domain.state import MemoryState
from lorebus.draft import Draft, one_or_several, selection_of
from lorebus.errors import Refused
from lorebus.log.codec import LogEntry
from lorebus.log.publisher import Publisher
from lorebus.log.subjects import repo_key
from lorebus.memory import forgotten, mend, recall, reports, resolve, revise, scopes, status
from lorebus.memory.recall import Request
from lorebus.memory.workspace import Caller, FileRules, Inspection, SharedFolder, Workspace
from lorebus.node_api.client import NodeClient, publisher_behind
from lorebus.node_api.launch import Notify
from lorebus.node_api.protocol import Progress, View
from lorebus.node_api.questions.background import Learning
from lorebus.node_api.questions.log import LogFilter, Replayed
from lorebus.results import (
    Copied,
    Finding,
    Fixed,
    Forgotten,
    Joined,
    Left,
    LogLine,
    Memory,
    OpenConflict,
    OutboxStatus,
    Overview,
    Provenance,
    Recalled,
    Renewed,
    Reviewed,
    Revised,
    Scrubbed,
    Shared,
    Stored,
    Undone,
)

if TYPE_CHECKING:
    from lorebus.features.imports.items import Imported
    from lorebus.features.llm.reports import Judged, Learnt
    from lorebus.features.sql.job import Parameters, QueryLimits, SnapshotFormat
    from lorebus.features.sql.rows import Rows, Stats, Written
    from lorebus.features.team.invitation import Login
    from lorebus.working import WorkingMemory


def _ignore(*_: object) -> None:
    pass


def file_rules(workspace: Workspace, here: Inspection) -> FileRules:
    """Load the rules of instruction files. A repository that has none does not pay for this."""
    from lorebus.features.imports.instructions.serving import Instructions

    return Instructions(workspace, here)


def shared_folder(workspace: Workspace) -> SharedFolder:
    """Load the code for the shared folder. A repository that has none does not pay for this."""
    from lorebus.memory.shared_folder.folder import CheckoutFolder

    return CheckoutFolder(workspace)


class Lore:
    """One repository's memory, as seen from one checkout.

    It starts the node when it must. A request that is declined raises `Refused`, and one that
    could not run raises `Unavailable`. An id may be shortened to its first four characters.

    Args:
        folder: Any folder of the checkout. Relative citations resolve against it.
        repo: The repository's name, instead of the one that git gives.
        agent: What kind of agent this is. It is recorded with each event.
        session: The agent's session. A use counts once per session; without one, once a day.
        person: A person is at work, and not an agent. Their confirmations and pins approve a
            memory for a team's agents, so never set it for what a model decides.
        home: Instead of `LOREBUS_HOME`.
        clock: Instead of the system's. It returns aware times.
        notify: Is told of slow set-up, such as a download.
        progress: Is told how far long work is: what, done, total. It may be called from a thread.
        view: Instead of the node's socket, for an adapter that lives in the node.
        publisher: Instead of connections of its own, for the same.
    """

    def __init__(
        self,
        folder: str | os.PathLike[str] = ".",
        *,
        repo: str | None = None,
        agent: str = "python",
        session: str | None = None,
        person: bool = False,
        home: str | os.PathLike[str] | None = None,
        clock: Callable[[], datetime] = lambda: datetime.now(UTC),
        notify: Notify = _ignore,
        progress: Progress = _ignore,
        view: View | None = None,
        publisher: Publisher | None = None,
    ) -> None:
        place = Home(home)
        self._node = NodeClient(place, notify=notify, progress=progress)
        view = view or self._node
        self._own_publisher = publisher_behind(view, place)
        caller = Caller("", None, clock, progress).acting_as(agent, session)
        self._workspace = Workspace(
            caller=dataclasses.replace(caller, is_person=person),
            repository=Repository(place, Path(folder).absolute(), repo),
            publisher=publisher or self._own_publisher,
            view=view,
            home=place,
            file_rules=file_rules,
            open_folder=shared_folder,
        )

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def close(self) -> None:
        """Let go of the connections. The node runs on."""
        self._node.close()
        await self._own_publisher.close()

    def acting_as(self, agent: str, *, session: str | None = None) -> "Lore":
        """Return the same memory and connections, for another agent or session."""
        other = copy.copy(self)
        other._workspace = self._workspace.acting_as(agent, session)
        return other

    def having_seen(self, *fingerprints: str) -> "Lore":
        """Return the same for acting on memories that were shown, each given by its `fingerprint`.

        It refuses to confirm, correct, pin, forget or resolve any other, or one whose words or
        code have changed since.
        """
        other = copy.copy(self)
        caller = dataclasses.replace(self._workspace.caller, seen=frozenset(fingerprints))
        other._workspace = dataclasses.replace(self._workspace, caller=caller)
        return other

    @property
    def repo(self) -> str:
        """The repository's name."""
        return self._workspace.repo

    @property
    def working(self) -> "WorkingMemory":
        """Task state, session notes and offloaded output. Its methods block."""
        return self._workspace.working

    # Store

    async def remember(
        self,
        fact: str,
        *,
        subject: str = "",
        citations: str | Sequence[str] = (),
        reason: str = "",
        sync: bool = False,
        pin: bool = False,
        paths: Sequence[str] = (),
        tags: Sequence[str] = (),
        kind: Kind = "semantic",
        scope: Scope = "repo",
        happened_at: datetime | None = None,
        forbid: str = "",
    ) -> Stored:
        """Store a fact with the lines that show it. Saying a live fact again reinforces it.

        `forbid` is a regular expression. Reviews then report each new line in `paths` that matches.
        """
        draft = Draft(
            fact, subject, citations, reason, sync, pin, paths, tags, kind, scope, happened_at
        )
        return await scopes.remember(await self._ready(), replace(draft, forbid=forbid))

    async def remember_each(
        self, drafts: Iterable[Draft], *, dedupe: bool = True
    ) -> AsyncGenerator[Stored]:
        """Store many, and yield each outcome in order. A refusal does not stop the rest."""
        async for stored in scopes.remember_each(await self._ready(), drafts, dedupe=dedupe):
            yield stored

    async def promote(
        self, note_id: str, *, scope: Scope = "repo", citations: str | Sequence[str] = ()
    ) -> Stored:
        """Make a session's note a lasting memory. It passes the checks of any other."""
        return await scopes.promote(await self._ready(), note_id, scope, citations)

    # Recall

    async def recall(
        self,
        query: str = "",
        *,
        paths: Sequence[str] = (),
        limit: int | None = None,
        budget: int | None = None,
        explain: bool = False,
        floor: float | None = None,
        since: datetime | None = None,
        until: datetime | None = None,
        kinds: Sequence[Kind] = (),
        tags: Sequence[str] = (),
        scope: Scope | None = None,
        thorough: bool = False,
        follow_moves: bool = True,
        unasked: bool = False,
        task: str = "",
        told: Sequence[str] = (),
        record: bool = True,
    ) -> Recalled:
        """Return the memories that bear on a query or on files, and that hold in this checkout.

        `floor` is the least relevance that passes. `since` and `until` go by when a memory was
        written, or an episode happened. A memory must have one of `kinds`, and all of `tags`.
        With `thorough`, the search for what needs review goes on after the limit is reached.
        `follow_moves` adds the memories whose cited code has moved into `paths` from elsewhere.
        With `unasked` and no query, the words of `task` order what is about `paths`.

        Set `unasked` to inject the answer into a prompt. The query is then read as a person's
        prompt, and only what comes near the best match passes. It leaves out what waits for
        approval, and what says the same as a better match or as a memory whose id is in `told`.
        With `record` off, what is returned does not count as used, and is not renewed.
        """
        request = Request(
            query=query,
            paths=one_or_several(paths),
            limit=limit,
            budget=budget,
            floor=floor,
            selection=selection_of(kinds, tags, since, until),
            is_thorough=thorough,
            follows_moves=follow_moves,
            task=task,
            is_unasked=unasked,
            told=one_or_several(told),
            records_use=record,
        )
        return await scopes.recall(await self._ready(), request, scope, explain=explain)

    async def briefing(self, *, limit: int, budget: int | None = None) -> Recalled:
        """Return what to know at a start: preferences, then what applies to any task."""
        request = Request(limit=limit, budget=budget, is_briefing=True, is_unasked=True)
        return await scopes.recall(await self._ready(), request, None, explain=False)

    async def record_briefing(self, memories: Sequence[Memory], *, size: int = 0) -> None:
        """Log that this session was given these at its start. That renews none of them."""
        await reports.record_briefing(await self._ready(), memories, size)

    async def get(self, memory_id: str) -> Memory:
        """Return one memory, with its verdict here, whether or not it would be served."""
        return await scopes.get(await self._ready(), memory_id)

    async def check(self) -> builtins.list[Memory]:
        """Return every active or stale memory, with its verdict here. It renews none."""
        return await scopes.check(await self._ready())

    async def list(
        self, *, all: bool = False, as_of: datetime | None = None, scope: Scope | None = None
    ) -> builtins.list[Memory]:
        """Return the active memories, or all, as the view has them now or at any other time."""
        return await scopes.memories(await self._ready(), scope, every=all, as_of=as_of)

    async def unapproved(self) -> builtins.list[Memory]:
        """Return the memories that teammates' agents are not given until a person approves them."""
        return await recall.unapproved_in_log(await self._ready())

    async def cited_paths(self) -> builtins.list[str]:
        """Return the files and folders that memories cite, or once cited."""
        return await status.cited_paths(await self._ready())

    # Revise

    async def confirm(self, memory_id: str, *, citations: str | Sequence[str] = ()) -> Revised:
        """Say that a fact is still true, of the code as it is now."""
        log, memory = await self._find(memory_id)
        return await scopes.where_cited(
            log, citations, lambda there, cited: revise.confirm(there, memory, cited)
        )

    async def confirm_each(self, memory_ids: Sequence[str]) -> builtins.list[Revised]:
        """Confirm several. One that is refused or fails has that as its outcome, with an error."""
        return await mend.confirm_each(await self._ready(), one_or_several(memory_ids))

    async def fix(self, *, dry_run: bool = False) -> Fixed:
        """Check every memory, and apply each `review.suggestion` as a correction."""
        return await mend.fix(await self._ready(), dry_run=dry_run)

    async def correct(
        self,
        memory_id: str,
        fact: str,
        *,
        citations: str | Sequence[str] = (),
        reason: str | None = None,
        subject: str | None = None,
        forbid: str | None = None,
    ) -> Revised:
        """Give a memory a new revision. What is left out carries over from the old one."""
        log, memory = await self._find(memory_id)
        words = {"reason": reason, "subject": subject, "forbid": forbid}
        return await scopes.where_cited(
            log,
            citations,
            lambda there, cited: revise.correct(there, memory, fact, cited, **words),
        )

    async def pin(self, memory_id: str, *, pinned: bool = True) -> Revised:
        """Keep a memory from expiring, or let it expire again."""
        log, memory = await self._find(memory_id)
        return await revise.pin(log, memory, pinned=pinned)

    async def renew(self, *, dry_run: bool = False) -> Renewed:
        """Bring back every expired memory that still holds in this checkout."""
        return await revise.renew(await self._ready(), dry_run=dry_run)

    async def forget(self, memory_id: str, *, reason: str = "", erase: bool = False) -> Revised:
        """Hide a memory. Its history stays in the log, unless `erase` removes that too."""
        if erase:
            return await scopes.erase(await self._ready(), memory_id)
        return await scopes.forget(await self._ready(), memory_id, reason)

    async def unforget(self, memory_id: str) -> Revised:
        """Bring back a forgotten memory, whoever forgot it."""
        return await forgotten.bring_back(*await self._find(memory_id))

    async def forgotten_by_others(self) -> builtins.list[Forgotten]:
        """Return your memories that a teammate forgot, as of the last answer, until `note_told`."""
        return await forgotten.untold(self._workspace)

    async def note_told(self, told: Sequence[Forgotten]) -> None:
        """Record that these were passed on. A person and their agents are each told once."""
        forgotten.note_told(self._workspace, told)

    async def clear(self, scope: Scope, *, reason: str = "") -> builtins.list[str]:
        """Forget all of one scope, and return the ids."""
        return await scopes.clear(await self._ready(), scope, reason)

    async def conflicts(self) -> builtins.list[OpenConflict]:
        """Return the open conflicts, each side with its verdict here."""
        return await resolve.conflicts(await self._ready())

    async def resolve(
        self,
        conflict_id: str,
        *,
        keep: str | None = None,
        replace: str | None = None,
        citations: str | Sequence[str] = (),
        reason: str | None = None,
        warn: Callable[[str], None] | None = None,
    ) -> builtins.list[OpenConflict]:
        """Keep "1", "2", "both" or a side's id, or replace both with a fact. Return the rest."""
        workspace = await self._ready()
        if keep is not None and replace is None:
            await resolve.keep(workspace, conflict_id, keep)
        elif replace is not None and keep is None:
            done = await resolve.replace_both(workspace, conflict_id, replace, citations, reason)
            if warn and done.warning:
                warn(done.warning)
        else:
            raise Refused("A conflict is resolved in one way.\nGive either `keep` or `replace`.")
        return await resolve.conflicts(workspace)

    # Review and learn

    async def review(
        self,
        *,
        base: str | None = None,
        staged: bool = False,
        range: str | None = None,
        patch: bytes | None = None,
        memories: str | os.PathLike[str] | None = None,
        fix: bool = False,
    ) -> Reviewed:
        """Review the working tree, the index, a range or a patch, with what held at its base.

        The base's shared folder always counts. `memories` names that folder, or an export, to use
        instead of the log. `fix` applies the suggestions.
        """
        from lorebus.features.imports.instructions.lint import killed_by
        from lorebus.features.review.change import Target
        from lorebus.features.review.review import review

        target = Target(base=base, staged=staged, range=range, patch=patch)
        workspace = self._workspace if memories else await self._ready()
        return await review(
            workspace,
            target,
            memories=Path(memories) if memories else None,
            fix=fix,
            dead_references=killed_by,
        )

    async def review_edits(
        self, paths: Sequence[str] = (), *, since: datetime | None = None
    ) -> builtins.list[Finding]:
        """Return the forbidden lines and list omissions of these files, and of any edited since.

        Paths start at the repository's root. It is quick, and records nothing.
        """
        from lorebus.features.review.edit_review import review_edits

        return await review_edits(await self._ready(), one_or_several(paths), since)

    async def learn_from_history(
        self, *, dry_run: bool = False, at: str | None = None
    ) -> builtins.list[Memory]:
        """Store lines that keep changing together as sync rules. Return the new and corrected.

        `at` names a commit to go by, instead of HEAD and the working tree.
        """
        from lorebus.features.review.learning.learn import from_history

        return await from_history(await self._ready(), at, dry_run=dry_run)

    async def keep_learning(self, *, wait_seconds: float = 0) -> Learning:
        """Have the node learn from the history now, and again whenever the default branch moves."""
        from lorebus.features.review.learning.learn import keep_learning

        return await keep_learning(await self._ready(), wait_seconds)

    async def stop_learning(self) -> None:
        """Learn no more in the background. The rules stay."""
        set_learning(self._workspace.checkout, agreed=False)

    async def learn_from_diff(
        self, *, base: str | None = None, dry_run: bool = False
    ) -> builtins.list[Memory]:
        """Store each replacement that the working tree makes in several files as a sync rule."""
        from lorebus.features.review.learning.learn import from_diff

        return await from_diff(await self._ready(), base, dry_run=dry_run)

    async def learn_from_transcript(
        self, path: str | os.PathLike[str], *, dry_run: bool = False
    ) -> "Learnt":
        """Have the language model draw memories from an agent's transcript."""
        from lorebus.features.llm.extract import from_transcript

        return await from_transcript(await self._ready(), Path(path), dry_run=dry_run)

    async def judge(self, *, dry_run: bool = False) -> "Judged":
        """Have the language model confirm, correct or retire memories, against their code."""
        from lorebus.features.llm.judge import judge

        return await judge(await self._ready(), dry_run=dry_run)

    # Import and export

    async def import_files(
        self,
        paths: Sequence[str | os.PathLike[str]] = (),
        *,
        dedupe: bool = True,
        dry_run: bool = False,
        share_personal: bool = False,
    ) -> AsyncGenerator["Imported"]:
        """Take in files and folders, or with none the repository's instruction files.

        A personal store goes to a team's bus only with `share_personal`.
        """
        from lorebus.features.imports.importer import import_files

        async for imported in import_files(
            await self._ready(),
            paths,
            dedupe=dedupe,
            dry_run=dry_run,
            share_personal=share_personal,
        ):
            yield imported

    async def share(self) -> Shared:
        """Make `.lorebus/memories`, and write the live memories there, for you to commit."""
        from lorebus.memory.shared_folder.folder import share

        return await share(await self._ready())

    async def mistakes(self) -> builtins.list[Mistake]:
        """Return the files of `.lorebus/memories` that give no memory, each with its line."""
        return await status.mistakes(await self._ready())

    async def export(self, *, scope: Scope = "repo") -> bytes:
        """Return the live memories as JSON Lines, with their anchors."""
        from lorebus.features.imports.export import export

        return await export(await self._ready(), scope)

    async def export_markdown(
        self, folder: str | os.PathLike[str], *, scope: Scope = "repo"
    ) -> int:
        """Write one Markdown file per live memory, and return how many."""
        from lorebus.features.imports.export import export_markdown

        return await export_markdown(await self._ready(), Path(folder), scope)

    # The log

    async def history(self, memory_id: str) -> builtins.list[LogEntry]:
        """Return a memory's events, oldest first."""
        log, memory = await self._find(memory_id)
        return await status.history(log, memory)

    async def why(self, commit: str = "HEAD") -> Provenance:
        """Return the sessions that made a commit or its edits, and what each had been told."""
        from lorebus.features.history.why import why

        return await why(await self._ready(), commit)

    async def log(
        self, wanted: LogFilter | None = None, *, limit: int | None = None
    ) -> builtins.list[LogLine]:
        """Return the log's messages, oldest first, junk included. A limit keeps the newest."""
        from lorebus.memory.raw_log import lines

        return await lines(await self._ready(), wanted or LogFilter(), limit)

    async def position(self) -> int:
        """Return the position of the log's newest event, for `watch` to go on from."""
        return await status.position(await self._ready())

    async def watch(self, *, after: int | None = None) -> AsyncGenerator[LogEntry]:
        """Yield events as they are stored: from now, or all after a position (0 for the start)."""
        from lorebus.features.history.watch import watch_after

        async with aclosing(watch_after(await self._ready(), after)) as entries:
            async for entry in entries:
                yield entry

    async def replay(
        self, *, verify: bool = False, until: datetime | int | None = None, drop_lost: bool = False
    ) -> Replayed:
        """Rebuild the view from the log.

        `verify` only compares digests. `until`, a time or a position, builds a separate file.
        Events that the log has lost stay in the view, unless `drop_lost` gives them up.
        """
        from lorebus.memory.raw_log import replay

        return await replay(await self._ready(), verify=verify, until=until, drop_lost=drop_lost)

    async def backup(self, path: str | os.PathLike[str], *, replaced: bool = False) -> Copied:
        """Write the log to a file. With `replaced`, only if the log has lost events."""
        from lorebus.features.history.backup import back_up

        return await back_up(await self._ready(), Path(path), replaced=replaced)

    async def restore(self, path: str | os.PathLike[str] | None = None) -> Copied:
        """Publish the events that the log lacks, from a backup or else from this machine's view."""
        from lorebus.features.history.backup import restore, restore_lost

        workspace = await self._ready()
        return await (restore_lost(workspace) if path is None else restore(workspace, Path(path)))

    async def undo(self, whose: LogFilter, *, reason: str = "", dry_run: bool = True) -> Undone:
        """Take back the writes of some authors, agents or sessions. By default, only list them."""
        from lorebus.features.history.undo import undo

        return await undo(await self._ready(), whose, reason, dry_run=dry_run)

    async def scrub(self, *, dry_run: bool = False) -> Scrubbed:
        """Rewrite the memories whose anchors hold something of lines that nobody cited."""
        from lorebus.features.history.scrub import scrub

        return await scrub(await self._ready(), dry_run=dry_run)

    async def move(self, old_name: str) -> int:
        """Bring over the memories of a name that the repository had. Return the events copied."""
        from lorebus.features.history.move import move

        workspace = self._workspace
        copied = await move(workspace, checked_name(old_name))
        self._workspace = dataclasses.replace(workspace, repository=workspace.repository.reopened())
        return copied

    # Analyse

    async def sql(
        self,
        query: str,
        *,
        parameters: "Parameters" = (),
        as_of: datetime | int | None = None,
        all_repos: bool = False,
        limits: "QueryLimits | None" = None,
    ) -> "Rows":
        """Run one read query on a snapshot, in a process of its own.

        `parameters` fill each `?`, or as a mapping each `$name`. `as_of` is a time or a position.
        """
        from lorebus.features.sql.queries import QueryScope, sql

        return await sql(
            await self._ready(), QueryScope(as_of, all_repos), query, parameters, limits
        )

    async def sql_to_parquet(
        self,
        query: str,
        path: str | os.PathLike[str],
        *,
        parameters: "Parameters" = (),
        as_of: datetime | int | None = None,
        all_repos: bool = False,
        limits: "QueryLimits | None" = None,
    ) -> "Written":
        """Run a query as `sql` does, and write its rows to a file of Parquet."""
        from lorebus.features.sql.queries import QueryScope, sql_to_parquet

        workspace, reach = await self._ready(), QueryScope(as_of, all_repos)
        return await sql_to_parquet(workspace, reach, query, parameters, limits, Path(path))

    async def snapshot(
        self,
        path: str | os.PathLike[str],
        *,
        format: "SnapshotFormat | None" = None,
        as_of: datetime | int | None = None,
        all_repos: bool = False,
        replace: bool = False,
    ) -> "Written":
        """Write the views as tables: a DuckDB file, or with no suffix a folder of Parquet."""
        from lorebus.features.sql.queries import QueryScope, snapshot

        reach = QueryScope(as_of, all_repos)
        return await snapshot(await self._ready(), reach, Path(path), format, replace=replace)

    async def stats(
        self,
        *,
        as_of: datetime | int | None = None,
        all_repos: bool = False,
        limits: "QueryLimits | None" = None,
    ) -> "Stats":
        """Sum up what memory costs and does, what is known and used, and what goes stale."""
        from lorebus.features.sql.queries import QueryScope, stats

        return await stats(await self._ready(), QueryScope(as_of, all_repos), limits)

    # This machine and its team

    async def status(self) -> Overview:
        """Return the repository's name, and how the node, the bus and the view stand."""
        return await status.overview(await self._ready())

    async def notice(self) -> str | None:
        """Say why the last answer may have been less than whole, such as a bus that is away."""
        return await status.notice(await self._ready())

    async def join_team(
        self, invitation: str, login: "Login | None" = None, *, share: bool = False
    ) -> Joined:
        """Use a team's bus from now on. `share` also publishes this machine's memories there.

        Instead of an invitation it takes a file that holds one, or addresses with a `login`.
        """
        from lorebus.features.team.invitation import Login
        from lorebus.features.team.member import join

        return await join(await self._ready(), invitation, login or Login(), share=share)

    async def share_with_team(self) -> Joined:
        """Publish the memories from before joining, with their times. Forgotten ones stay here."""
        from lorebus.features.team.member import share_local

        return await share_local(await self._ready(), share=True)

    async def leave_team(self, *, keep: bool = False) -> Left:
        """Go back to the local log. `keep` first copies the team's memories to it."""
        from lorebus.features.team.member import leave

        return await leave(await self._ready(), keep=keep)

    async def outbox(
        self, *, retry: bool = False, discard: bool = False, wait_seconds: float = 0
    ) -> OutboxStatus:
        """Return the writes that wait for the team's bus, and those that it refused.

        `retry` sends the refused again, and `discard` drops them.
        """
        from lorebus.features.team.member import outbox

        workspace = await self._ready()
        return await outbox(workspace, retry=retry, discard=discard, wait_seconds=wait_seconds)

    async def _find(self, memory_id: str) -> tuple[Workspace, MemoryState]:
        return await scopes.find(await self._ready(), memory_id)

    async def _ready(self) -> Workspace:
        """Return the workspace.

        Memories under a generated id first follow the repository to its remote's name, unless that
        would publish them to a team unasked.
        """
        workspace = self._workspace
        try:
            identity = workspace.repository.identity
        except NotARepository:  # The user's own memories need none.
            return workspace
        if identity.user_name is not None:  # Without a checkout, only a write names its author.
            workspace.note_author()
        if (outgrown := identity.outgrown) and not workspace.is_shared:
            done = workspace.home.bus / f"{repo_key(outgrown)}.moved"
            if not done.exists():
                await self.move(outgrown)
                write_private(done, workspace.repo.encode())
        return workspace if workspace.folder else workspace.following()


def read_only_workspace(lore: Lore) -> Workspace:
    """Open a `Lore`'s inside to the console, whose pages look at memories and publish nothing."""
    return lore._workspace.read_only()
