"""Follow what a session does, for the reminder at a turn's end and for `lorebus why`."""

import asyncio
import json
import logging
import time
from collections import OrderedDict
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

from lorebus.base.lru import keep_recent
from lorebus.checkout.anchors.privacy import is_program
from lorebus.checkout.anchors.syntax import syntax_of
from lorebus.checkout.edit_watch import Changed, EditWatch, changed_ns, commits_made
from lorebus.errors import LorebusError
from lorebus.hook_lore import HookLore
from lorebus_services.agents.hooks.payloads import HookCall
from lorebus_services.agents.hooks.reminder import Step, is_setting
from lorebus_services.agents.hooks.shell import Command, has_failed, read_command

MAX_STEPS = 200
MAX_SESSIONS = 32
MAX_WORKTREES = 16
TRANSCRIPT_TAIL_BYTES = 4 * 2**20

log = logging.getLogger(__name__)


class Trail:
    """A session's tool calls since it last stored a fact, with those of its subagents."""

    def __init__(self) -> None:
        self.steps: list[Step] = []
        self.turn = 0
        # By worktree, the commit at which its last hook found it.
        self.heads: dict[Path, str | None] = {}


class Work:
    def __init__(self) -> None:
        self._trails: OrderedDict[tuple[str, str], Trail] = OrderedDict()
        self._watches: OrderedDict[Path, tuple[EditWatch, asyncio.Lock]] = OrderedDict()
        self._running: set[asyncio.Task[None]] = set()

    def trail_of(self, repo: str, session: str) -> Trail:
        trail = self._trails.get((repo, session)) or Trail()
        return keep_recent(self._trails, (repo, session), trail, most=MAX_SESSIONS)

    def note(
        self, lore: HookLore, hook: HookCall, root: Path, paths: Sequence[str], began: datetime
    ) -> set[asyncio.Task[None]]:
        """Note a hook. Return the tasks that should end before the agent acts again."""
        trail, now_ns = self.trail_of(lore.repo, hook.session), time.time_ns()
        watch, turn = self._watches.get(root) or (EditWatch(root), asyncio.Lock())
        keep_recent(self._watches, root, (watch, turn), most=MAX_WORKTREES)
        if hook.moment == "stop":
            return set(self._running)
        if hook.moment not in ("start", "prompt", "after tool"):
            return set()
        was, head = trail.heads.get(root), watch.head()
        trail.heads[root] = head
        trail.turn += hook.moment == "prompt" and not hook.subagent
        step = _step(hook, trail.turn, paths) if hook.moment == "after tool" else None
        if step:
            trail.steps = [] if hook.stores else [*trail.steps[1 - MAX_STEPS :], step]
            if not (hook.touched.are_edits or (step.command and not step.looked_at)):
                return set()
        elif hook.subagent or hook.compacts:  # The session is in the middle of its work.
            return set()

        async def look() -> None:
            async with turn:
                if step is None:  # What is uncommitted by now is not this turn's doing.
                    await asyncio.to_thread(watch.start_over, head, now_ns)
                    return
                written = [p for p in paths if (changed_ns(root, p) or now_ns) > _ns(began)]
                found = await asyncio.to_thread(_changes, watch, head, now_ns, step, written)
            step.changed |= {p: each.lines for p, each in found.items() if _counts(p, each, paths)}
            await lore.record_edits([each.edit for each in found.values() if each.edit])
            if step.command and step.command.commits and head != was:
                # If it ended in a commit that failed, someone else has moved HEAD.
                most = step.command.commits - (step.failed and step.command.work[-1].commits)
                made = await asyncio.to_thread(commits_made, root, was, most)
                await lore.record_edits([e for edits in made.values() for e in edits], list(made))

        task = asyncio.create_task(look())
        self._running.add(task)
        task.add_done_callback(self._end)
        return {task} if step else set()

    def _end(self, task: asyncio.Task[None]) -> None:
        self._running.discard(task)
        if not task.cancelled() and (error := task.exception()):
            is_bug = not isinstance(error, LorebusError)
            log.warning("An edit was not followed: %s", error, exc_info=error if is_bug else None)


def _ns(moment: datetime) -> int:
    return int(moment.timestamp() * 10**9)


def _step(hook: HookCall, turn: int, paths: Sequence[str]) -> Step:
    call, step = hook.call, Step(at=datetime.now(UTC), turn=turn, call_id=hook.call.id)
    if hook.touched.are_edits:
        step.changed = dict.fromkeys(paths, 0)
    elif call.command:
        step.command = read_command(call.command)
        step.failed = has_failed(step.command, call.status, call.output)
        step.looked_at = call.command if step.command.only_looks else ""
    else:
        step.looked_at = call.search or " ".join(paths)
    return step


def _changes(
    watch: EditWatch, head: str | None, now_ns: int, step: Step, named: Sequence[str]
) -> dict[str, Changed]:
    found = watch.look_at(head, named)
    if step.command and step.command.switches_code:
        watch.start_over(head, now_ns)
    elif step.command:
        found |= watch.look_around(head, now_ns)
    return found


def _counts(path: str, changed: Changed, named: Sequence[str]) -> bool:
    """Whether a change is an edit, and not something that a build or a test has left behind."""
    is_source = is_program(syntax_of(path)) or is_setting(path)
    return not changed.is_new or (path in named and is_source)


def read_statuses(steps: Sequence[Step], transcript: Path) -> None:
    """Take the commands' statuses from Codex's transcript, since its hooks give none. It blocks."""
    commands: dict[str, tuple[Step, Command]] = {
        each.call_id: (each, each.command) for each in steps if each.command and each.call_id
    }
    if not (commands and transcript.is_file()):
        return
    with suppress(OSError), transcript.open("rb") as file:
        file.seek(max(transcript.stat().st_size - TRANSCRIPT_TAIL_BYTES, 0))
        for line in filter(lambda each: b'"exit_code"' in each, file):
            with suppress(ValueError, LookupError, TypeError, RecursionError):
                item = json.loads(line)["payload"]["item"]
                (step, command), status = commands[item["id"]], int(item["exit_code"])
                step.failed = bool(status) or (command.hides_status and step.failed)
