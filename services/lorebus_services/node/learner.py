"""Learn rules again as each clone's default branch moves, where its owner has agreed to that.

Looking at a clone costs a few reads of its refs. The learning itself runs in a process of its own,
`learn_once.py`, so that it holds up no answer and leaves no memory behind.
"""

import asyncio
import logging
import os
import shutil
import sys
import time
from contextlib import suppress
from pathlib import Path
from subprocess import DEVNULL, PIPE
from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from lorebus.base.files import keep, kept
from lorebus.base.home import Home
from lorebus.checkout.history import History
from lorebus.checkout.learning import (
    commit_to_learn,
    has_history,
    is_learning,
    learning_folder,
    learning_folders,
)
from lorebus.checkout.repository import Repository
from lorebus.checkout.worktrees import Checkout
from lorebus.errors import LorebusError
from lorebus.log.membership import MemberFolder
from lorebus.node_api.questions.background import Learn, Learning

LOOK_SECONDS = 4.0
RETRY_SECONDS = 900.0
LEARNING_SECONDS = 1_800.0
NICENESS = 10

_RECORD = "followed.json"

log = logging.getLogger(__name__)


class _Clone(msgspec.Struct, frozen=True, kw_only=True):
    """A clone that is followed, as the home's cache keeps it."""

    # The worktree that last asked, its git directory, and the one that all worktrees share.
    folders: tuple[bytes, bytes, bytes]
    repo: str
    given_name: str | None
    remote: str | None
    # The newest commit that has been learnt from.
    learnt: str | None = None

    @property
    def checkout(self) -> Checkout:
        root, git_dir, common_dir = (Path(os.fsdecode(each)) for each in self.folders)
        return Checkout(root=root, subfolder="", git_dir=git_dir, common_dir=common_dir)

    def history(self) -> History:
        return History(self.checkout, self.remote)


class _Job(NamedTuple):
    # The commit of the default branch that it brings the clone up to.
    commit: str | None
    began: float
    task: asyncio.Task[Learning]

    @property
    def has_just_failed(self) -> bool:
        is_recent = time.monotonic() - self.began < RETRY_SECONDS
        return is_recent and self.task.done() and self.task.result().error is not None


class Learner:
    def __init__(self, home: Home) -> None:
        self._home = home
        # The last job of each clone, by the clone's record.
        self._jobs: dict[Path, _Job] = {}
        self._seen: dict[Path, str] = {}
        self._looked_at = time.monotonic()

    @property
    def is_busy(self) -> bool:
        return not all(job.task.done() for job in self._jobs.values())

    async def learn(self, question: Learn) -> Learning:
        """Follow a clone from now on, and wait a while for what there is to learn."""
        record = await asyncio.to_thread(self._follow, question)
        earlier, wait_seconds = self._jobs.get(record), question.wait_seconds
        if earlier and not (await _outcome(earlier, wait_seconds)).is_done:
            return Learning(is_done=False)
        clone, commit = await asyncio.to_thread(self._due, record)
        if clone and (commit or (question.from_head and clone.history().head)):
            job = self._start(record, clone, commit, from_head=question.from_head, is_awaited=True)
            return await _outcome(job, wait_seconds)
        return Learning(is_done=True)

    async def look(self) -> None:
        """Start on one clone whose branch has moved, and has stood still since the last look."""
        if self.is_busy or time.monotonic() - self._looked_at < LOOK_SECONDS:
            return
        self._looked_at, before = time.monotonic(), self._seen
        due = await asyncio.to_thread(self._all_due)
        self._seen = {record: commit for record, _, commit in due}
        for record, clone, commit in due:
            if before.get(record) == commit and not self.is_busy:
                self._start(record, clone, commit, from_head=False, is_awaited=False)

    async def close(self) -> None:
        tasks = [job.task for job in self._jobs.values()]
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)

    def _follow(self, question: Learn) -> Path:
        repository = Repository(self._home, Path(os.fsdecode(question.root)), question.given_name)
        at, identity = repository.checkout, repository.identity
        record = learning_folder(self._home, at) / _RECORD
        known = kept(record, _Clone)
        clone = _Clone(
            folders=(os.fsencode(at.root), os.fsencode(at.git_dir), os.fsencode(at.common_dir)),
            repo=identity.name,
            given_name=question.given_name,
            remote=identity.remote,
            learnt=known.learnt if known and known.repo == identity.name else None,
        )
        if clone != known:
            keep(record, clone)
        return record

    def _all_due(self) -> list[tuple[Path, _Clone, str]]:
        due = []
        for record in learning_folders(self._home).glob(f"*/{_RECORD}"):
            with suppress(LorebusError, OSError):  # The next look tries again.
                clone, commit = self._due(record)
                due += [(record, clone, commit)] if clone and commit else []
        return due

    def _due(self, record: Path) -> tuple[_Clone | None, str | None]:
        """Return the clone if it may be learnt from, and its commit if that is new."""
        clone = kept(record, _Clone)
        if clone is None or not is_learning(clone.checkout):
            shutil.rmtree(record.parent, ignore_errors=True)
            return None, None
        member = MemberFolder(self._home, clone.repo)
        if member.membership() and not member.may_write:
            return None, None
        if not clone.checkout.root.is_dir():  # A worktree that was removed. Another may stand in.
            root = clone.checkout.common_dir.parent
            self._follow(Learn(os.fsencode(root), clone.given_name, 0, from_head=False))
            return None, None
        history = clone.history()
        commit, last = commit_to_learn(history), self._jobs.get(record)
        if commit is None or (last and last.commit == commit and last.has_just_failed):
            return clone, None
        # On an older branch, the newest commit that it shares with the learnt one is its own base.
        is_known = commit in (clone.learnt, history.fork_point(clone.learnt))
        return clone, None if is_known else commit

    def _start(
        self, record: Path, clone: _Clone, commit: str | None, *, from_head: bool, is_awaited: bool
    ) -> _Job:
        job = self._jobs.get(record)
        if job is None or job.task.done():
            at = "HEAD" if from_head else str(commit)
            work = self._run(record, clone, commit, at, 0 if is_awaited else NICENESS)
            job = self._jobs[record] = _Job(commit, time.monotonic(), asyncio.create_task(work))
        return job

    async def _run(
        self, record: Path, clone: _Clone, commit: str | None, at: str, niceness: int
    ) -> Learning:
        # -P, and a folder of our own, keep a repository's files from being imported as ours.
        program = (sys.executable, "-P", "-Xutf8", "-m", "lorebus_services.node.learn_once")
        given = (self._home.root, clone.checkout.root, at, str(niceness), clone.given_name or "")
        try:
            learning = Learning(is_done=True)
            if await asyncio.to_thread(has_history, clone.checkout, at):
                learning = msgspec.json.decode(await _output_of(*program, *given), type=Learning)
        except LorebusError as error:
            learning = Learning(is_done=True, error=str(error))
        except (OSError, TimeoutError, msgspec.DecodeError):
            learning = Learning(is_done=True, error=f"Learning failed: see {self._home.node_log}.")
        if learning.error:
            log.warning("Could not learn from %s: %s", clone.repo, learning.error)
        elif commit:
            keep(record, replace(kept(record, _Clone) or clone, learnt=commit))
        return learning


async def _output_of(*command: str | Path) -> bytes:
    child = await asyncio.create_subprocess_exec(*command, stdin=DEVNULL, stdout=PIPE, cwd="/")
    try:
        return (await asyncio.wait_for(child.communicate(), LEARNING_SECONDS))[0]
    finally:
        with suppress(ProcessLookupError):
            child.kill()
        await child.wait()


async def _outcome(job: _Job, wait_seconds: float) -> Learning:
    await asyncio.wait([job.task], timeout=max(job.began + wait_seconds - time.monotonic(), 0))
    return job.task.result() if job.task.done() else Learning(is_done=False)
