"""The tasks that one session can reach: its own, and those that have a name."""

from collections.abc import Sequence
from pathlib import Path

from msgspec.structs import replace

from lorebus.errors import Refused
from lorebus.working import tasks
from lorebus.working.shelf import (
    ANYONE,
    NAMED_SAVE,
    OWN_SAVE,
    PICK,
    Shelf,
    decoded,
    delete,
    new_id,
)
from lorebus.working.tasks import Save, TaskState, checked_name, owner_of_task

Part = str | Sequence[str] | None


class UnknownTask(Refused):
    def __init__(self, name: str | None) -> None:
        missing = "This session has saved no task" if name is None else "No task has that name"
        super().__init__(f"{missing}.\n`lorebus task` lists the tasks.")


class Taskbook:
    def __init__(self, shelf: Shelf, owner: str, agent: str) -> None:
        self._shelf, self._owner, self._agent = shelf, owner, agent

    def save(
        self, name: str | None, plan: Part, findings: str | Sequence[str], next_steps: Part
    ) -> TaskState:
        save = replace(
            self._blank(name),
            plan=tasks.checked_part("plan", plan),
            findings=tasks.checked_findings(findings),
            next_steps=tasks.checked_part("list of next steps", next_steps),
        )
        if save.plan is None and save.next_steps is None and not save.findings:
            raise Refused("There is nothing to save.\nGive a plan, findings or next steps.")
        earlier = self._saves(name)
        self._require_room(name, len(earlier))
        self._shelf.put(*self._place(name), save.id, save)
        if save.name:
            self._pick(save)
        state = tasks.folded([*earlier, save])
        # Its id is the caller's receipt, even if another writer's clock is ahead.
        return replace(state or self.require(name), id=save.id)

    def load(self, name: str | None) -> TaskState | None:
        return tasks.folded(self._saves(name))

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
        return [each for each in tasks.states_in(paths) if each.saved_at > since]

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
        if saves >= tasks.MAX_SAVES_PER_TASK:
            raise Refused(
                f"This task was saved {saves:,} times, which is the limit.\n"
                "Save what still matters under a new name."
            )
        if name is not None and not saves and len(self.names()) >= tasks.MAX_NAMED_TASKS:
            raise Refused(
                f"This repository has {tasks.MAX_NAMED_TASKS} named tasks, which is the limit.\n"
                "`lorebus task` lists the tasks. Drop those that are done."
            )
