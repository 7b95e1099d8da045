"""A task's state is the fold of its saves: the newest plan and next steps, and all findings."""

import time
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime
from itertools import groupby
from pathlib import Path

import msgspec

from lorebus.domain.ids import derived_id
from lorebus.draft import checked_text, one_or_several
from lorebus.errors import Refused
from lorebus.working.clean_text import checked
from lorebus.working.storage import (
    ANYONE,
    LIFETIMES,
    NAMED_SAVE,
    OWN_SAVE,
    WorkingFiles,
    decoded,
)

MAX_NAME_CHARS = 100
MAX_PART_CHARS = 20_000
MAX_FINDINGS_PER_SAVE = 200
MAX_SAVE_CHARS = 100_000
MAX_SAVES_PER_TASK = 1_000
MAX_NAMED_TASKS = 200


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


class UnknownTask(Refused):
    def __init__(self, name: str | None) -> None:
        missing = "This session has saved no task" if name is None else "No task has that name"
        super().__init__(f"{missing}.\n`lorebus task` lists the tasks.")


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


def states_in(paths: Iterable[Path]) -> list[TaskState]:
    """Return the state of each folder's task, the newest first."""
    folders = groupby(sorted(paths), key=lambda path: path.parent)
    states = filter(None, (folded(decoded(saves, Save)) for _, saves in folders))
    return sorted(states, key=lambda state: state.saved_at, reverse=True)


def task_text(state: TaskState) -> Iterator[str]:
    if state.plan:
        yield f"Plan:\n{state.plan}"
    if state.next_steps:
        yield f"Next steps:\n{state.next_steps}"
    if state.findings:
        yield "Findings:"
        yield from (f"- {finding.text}" for finding in state.findings)


def checked_name(name: str) -> str:
    name = " ".join(checked_text("task's name", name, MAX_NAME_CHARS).split())
    if not name:
        raise Refused("The task's name is empty.\nGive a few words, or leave it out.")
    return name


def owner_of_task(name: str) -> str:
    """Name a task's folder, without regard to the case of its name."""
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


def _newest(parts: Iterable[str | None]) -> str:
    return [each for each in ("", *parts) if each is not None][-1]


def task_names_in(files: WorkingFiles, *, expired: bool) -> list[str]:
    """List the named tasks, the newest first. Every briefing asks, so it reads one save of each."""
    by_task: dict[Path, list[Path]] = {}
    for path in reversed(files.paths(ANYONE, NAMED_SAVE)):
        by_task.setdefault(path.parent, []).append(path)
    saves = (next(decoded(paths, Save), None) for paths in by_task.values())
    since = files.tasks_expire_before()
    return [save.name for save in saves if save and save.name and (save.at <= since) == expired]
