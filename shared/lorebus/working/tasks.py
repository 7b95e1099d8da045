"""A task's state is the fold of its saves: the newest plan and next steps, and all findings."""

import time
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime
from itertools import groupby
from pathlib import Path

import msgspec
from msgspec.structs import replace

from lorebus.domain.ids import derived_id
from lorebus.draft import checked_text, one_or_several
from lorebus.errors import Refused
from lorebus.working.outputs import checked
from lorebus.working.storage import (
    ANYONE,
    LIFETIMES,
    NAMED_SAVE,
    OWN_SAVE,
    PICK,
    WorkingFiles,
    decoded,
    delete,
    new_id,
)

MAX_NAME_CHARS = 100
MAX_PART_CHARS = 20_000
MAX_FINDINGS_PER_SAVE = 200
MAX_SAVE_CHARS = 100_000
MAX_SAVES_PER_TASK = 1_000
MAX_NAMED_TASKS = 200


Part = str | Sequence[str] | None


class Save(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True):
    id: str
    at: datetime
    agent: str
    name: str | None = None
    plan: str | None = None
    findings: tuple[str, ...] = ()
    next_steps: str | None = None
    # Nothing that was saved before counts any more.
    finishes: bool = False
    # Orders saves that a coarse or frozen clock gave one time.
    order: int = msgspec.field(default_factory=time.time_ns)


class TaskFinding(msgspec.Struct, frozen=True):
    text: str
    at: datetime
    # Reads the save that held it.
    pointer: str


class TaskState(msgspec.Struct, frozen=True, kw_only=True):
    # That of its newest save.
    id: str
    # None for a session's own.
    name: str | None
    plan: str
    findings: list[TaskFinding]
    next_steps: str
    agent: str
    saved_at: datetime
    # At the earliest, since being away does not count.
    expires_at: datetime


def checked_name(name: str) -> str:
    name = " ".join(checked_text("task's name", name, MAX_NAME_CHARS).split())
    if not name:
        raise Refused("The task's name is empty.\nGive a few words, or leave it out.")
    return name


def owner_of_task(name: str) -> str:
    """Whoever picks a task up need not recall its case."""
    return derived_id("task", unicodedata.normalize("NFKC", name).casefold())


def checked_part(field: str, text: str | Sequence[str] | None) -> str | None:
    if text is None:
        return None
    return checked(field, "\n".join(one_or_several(text)), MAX_PART_CHARS)


def checked_findings(given: str | Sequence[str]) -> tuple[str, ...]:
    findings = one_or_several(given)
    if len(findings) > MAX_FINDINGS_PER_SAVE or sum(map(len, findings)) > MAX_SAVE_CHARS:
        raise Refused(
            f"One save takes {MAX_FINDINGS_PER_SAVE} findings, of {MAX_SAVE_CHARS:,} characters "
            "in all.\nSave them in parts, or offload them."
        )
    return tuple(filter(None, (checked("finding", each, MAX_PART_CHARS) for each in findings)))


def states_in(paths: Iterable[Path]) -> list[TaskState]:
    """One for each folder, the newest first."""
    folders = groupby(sorted(paths), key=lambda path: path.parent)
    states = filter(None, (folded(decoded(saves, Save)) for _, saves in folders))
    return sorted(states, key=lambda state: state.saved_at, reverse=True)


def folded(saves: Iterable[Save]) -> TaskState | None:
    live: list[Save] = []
    for save in sorted(saves, key=lambda each: (each.at, each.order)):
        live = [] if save.finishes else [*live, save]
    if not live:
        return None
    # Agents send their whole list again, so a finding keeps its first place.
    findings: dict[str, TaskFinding] = {}
    for save in live:
        for text in save.findings:
            findings.setdefault(text, TaskFinding(text, save.at, save.id))
    last = live[-1]
    return TaskState(
        id=last.id,
        name=live[0].name,
        plan=_newest(save.plan for save in live),
        findings=list(findings.values()),
        next_steps=_newest(save.next_steps for save in live),
        agent=last.agent,
        saved_at=last.at,
        expires_at=last.at + LIFETIMES[NAMED_SAVE if last.name else OWN_SAVE],
    )


def task_text(state: TaskState) -> Iterator[str]:
    if state.plan:
        yield f"Plan:\n{state.plan}"
    if state.next_steps:
        yield f"Next steps:\n{state.next_steps}"
    if state.findings:
        yield "Findings:"
        yield from (f"- {finding.text}" for finding in state.findings)


def _newest(parts: Iterable[str | None]) -> str:
    return [each for each in ("", *parts) if each is not None][-1]


# The tasks that one session can reach: its own, and those that have a name.


class UnknownTask(Refused):
    def __init__(self, name: str | None) -> None:
        missing = "This session has saved no task" if name is None else "No task has that name"
        super().__init__(f"{missing}.\n`lorebus task` lists the tasks.")


class Taskbook:
    def __init__(self, shelf: WorkingFiles, owner: str, agent: str) -> None:
        self._shelf, self._owner, self._agent = shelf, owner, agent

    def save(
        self, name: str | None, plan: Part, findings: str | Sequence[str], next_steps: Part
    ) -> TaskState:
        save = replace(
            self._blank(name),
            plan=checked_part("plan", plan),
            findings=checked_findings(findings),
            next_steps=checked_part("list of next steps", next_steps),
        )
        if save.plan is None and save.next_steps is None and not save.findings:
            raise Refused("There is nothing to save.\nGive a plan, findings or next steps.")
        earlier = self._saves(name)
        self._require_room(name, len(earlier))
        self._shelf.put(*self._place(name), save.id, save)
        if save.name:
            self._pick(save)
        state = folded([*earlier, save])
        # Its id is the caller's receipt, even if another writer's clock is ahead.
        return replace(state or self.require(name), id=save.id)

    def load(self, name: str | None) -> TaskState | None:
        return folded(self._saves(name))

    def require(self, name: str | None) -> TaskState:
        if (state := self.load(name)) is None:
            raise UnknownTask(name)
        return state

    def pick_up(self, name: str) -> str:
        self.require(name)
        return self._pick(self._blank(name))

    def finish(self, name: str | None) -> str:
        """A session's own task is only marked, since `claim` may yet give the mark to another."""
        mark = replace(self._blank(name), finishes=True)
        if name is None:
            self._shelf.put(self._owner, OWN_SAVE, mark.id, mark)
        else:
            self.drop(name)
        return mark.id

    def drop(self, name: str | None) -> None:
        if not (paths := self._shelf.paths(*self._place(name))):
            raise UnknownTask(name)
        delete(paths)

    def named_and_of(self, owner: str) -> list[TaskState]:
        paths = self._shelf.paths(ANYONE, NAMED_SAVE) + self._shelf.paths(owner, OWN_SAVE)
        since = self._shelf.tasks_expire_before()
        return [each for each in states_in(paths) if each.saved_at > since]

    def names(self, *, expired: bool = False) -> list[str]:
        """It reads one save of each, since every briefing asks. The newest come first."""
        by_task: dict[Path, list[Path]] = {}
        for path in reversed(self._shelf.paths(ANYONE, NAMED_SAVE)):
            by_task.setdefault(path.parent, []).append(path)
        saves = (next(decoded(paths, Save), None) for paths in by_task.values())
        since = self._shelf.tasks_expire_before()
        return [save.name for save in saves if save and save.name and (save.at <= since) == expired]

    def in_hand(self) -> list[TaskState]:
        """The session's own, and those that it saved or picked up. The last it touched leads."""
        picks = {owner_of_task(p.name): p for p in self._picks() if p.name}
        dated = [(own.saved_at, own)] if (own := self.load(None)) else []
        dated += [(p.at, state) for p in picks.values() if (state := self.load(p.name))]
        return [state for _, state in sorted(dated, key=lambda each: each[0], reverse=True)]

    def _picks(self) -> list[Save]:
        return list(decoded(self._shelf.paths(self._owner, PICK), Save))

    def _pick(self, save: Save) -> str:
        pick = Save(id=save.id, at=save.at, agent=save.agent, name=save.name)
        self._shelf.put(self._owner, PICK, pick.id, pick)
        return pick.id

    def _blank(self, name: str | None) -> Save:
        name = None if name is None else checked_name(name)
        return Save(id=new_id(), at=self._shelf.now(), agent=self._agent, name=name)

    def _place(self, name: str | None) -> tuple[str, str]:
        if name is None:
            return self._owner, OWN_SAVE
        return owner_of_task(checked_name(name)), NAMED_SAVE

    def _saves(self, name: str | None) -> list[Save]:
        return list(decoded(self._shelf.paths(*self._place(name)), Save))

    def _require_room(self, name: str | None, saves: int) -> None:
        if saves >= MAX_SAVES_PER_TASK:
            raise Refused(
                f"This task was saved {saves:,} times, which is the limit.\n"
                "Save what still matters under a new name."
            )
        if name is not None and not saves and len(self.names()) >= MAX_NAMED_TASKS:
            raise Refused(
                f"This repository has {MAX_NAMED_TASKS} named tasks, which is the limit.\n"
                "`lorebus task` lists the tasks. Drop those that are done."
            )
