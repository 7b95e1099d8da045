"""One agent of the soak. It reads everywhere, but edits and revises only what is its own.

So every refusal is an error, but for one: two agents' facts may be merged, and one forgets it.
"""

import json
import random
import re
import subprocess
import threading
from collections import Counter
from pathlib import Path

from benchmarks.drift.cases import BenchError, Place
from benchmarks.peers.client import Client
from benchmarks.peers.corpus import corpus
from benchmarks.peers.memories import Memory
from benchmarks.peers.ours import Lorebus
from benchmarks.peers.stores import outcome_of, store
from benchmarks.scratch import LOREBUS, git, settings

AGENTS = 8
SETTINGS_PER_AGENT = 10
MAX_ADDED_LINES = 3
# The agents never pause, so on a busy machine most hooks would give up, and test nothing.
HOOK_SECONDS = 20

# Each is a method of Agent, with its share of the operations in percent.
MIX = {
    "recall": 42,
    "recall_path": 18,
    "read_hook": 12,
    "prompt_hook": 4,
    "store": 6,
    "confirm": 3,
    "correct": 2,
    "forget": 3,
    "save_task": 3,
    "load_task": 2,
    "edit": 2.5,
    "review": 0.5,
    "commit": 0.5,
    "compact": 0.5,
    "new_session": 1,
}
_ID = re.compile(r"with id (\w+)")


class Team:
    """What the agents share: the checkout, the work that is left, and the tallies."""

    def __init__(self, ours: Lorebus, operations: int, *, is_steady: bool) -> None:
        left_out = ("store", "forget") if is_steady else ()
        self.mix = {name: share for name, share in MIX.items() if name not in left_out}
        self.ours, self.operations, self.begun = ours, operations, 0
        self.done, self.seen, self.errors = Counter(), Counter(), Counter()
        self.forgotten: set[str] = set()
        self.git_turn, self._turn = threading.Lock(), threading.Lock()
        self.files, self.drafts = settings(AGENTS * SETTINGS_PER_AGENT, per_file=SETTINGS_PER_AGENT)

    def has_work(self) -> bool:
        with self._turn:
            has_work = self.begun < self.operations
            self.begun += has_work
            return has_work

    def count(self, tally: Counter, what: str) -> None:
        with self._turn:
            tally[what] += 1


class Agent:
    def __init__(self, team: Team, number: int) -> None:
        self._team, self._rng, self._repo = team, random.Random(number), team.ours.repo
        facts = [*corpus().stored, *corpus().new, *corpus().near]
        packages = sorted({_package_of(fact) for fact in facts})[number::AGENTS]
        self._facts = [fact for fact in facts if _package_of(fact) in packages]
        self._settings = team.drafts[number * SETTINGS_PER_AGENT :][:SETTINGS_PER_AGENT]
        self._settings_path = Place.parse(self._settings[0].citations[0]).path
        self._write(self._settings_path, team.files[self._settings_path].encode())
        self._ids: list[str] = []
        self._setting_ids: dict[str, str] = {}
        self._added_lines = Counter()

    def work(self) -> None:
        mix = self._team.mix
        self._start_session()
        try:
            while self._team.has_work():
                self._attempt(*self._rng.choices(list(mix), list(mix.values())))
        finally:
            self._end_session()

    def recall(self) -> None:
        # Half are asked again and again, and half are nearly always new.
        query = self._rng.choice(corpus().queries)
        query += self._rng.choice(("", f" in {self._rng.choice(self._facts).subject}"))
        self._recall(query=query)

    def recall_path(self) -> None:
        self._recall(paths=[self._any_path()])

    def read_hook(self) -> None:
        self._tool_hook("Read", self._any_path())

    def prompt_hook(self) -> None:
        self._hook("UserPromptSubmit", prompt=self._rng.choice(corpus().queries))

    def store(self) -> None:
        """A fact that is new, forgotten, known, or a neighbour of a known one."""
        fact = self._rng.choice(self._facts)
        answer = store(self._team.ours, self._where_it_is_now(fact), self._client)
        self._team.count(self._team.seen, f"store: {outcome_of(answer)}")
        if (memory_id := _ID.search(answer.text)[1]) not in self._ids:
            self._ids.append(memory_id)

    def confirm(self) -> None:
        memory_id = self._rng.choice(self._own_ids())
        try:
            self._call("confirm_memory", id=memory_id)
        except BenchError as error:
            if not (memory_id in self._team.forgotten and "was forgotten" in str(error)):
                raise
            self._ids.remove(memory_id)
            self._team.count(self._team.seen, "confirm: another agent forgot it")

    def forget(self) -> None:
        memory_id = self._own_ids().pop(self._rng.randrange(len(self._ids)))
        self._team.forgotten.add(memory_id)
        self._call("forget_memory", id=memory_id, reason="It no longer helps.")

    def correct(self) -> None:
        """Change a setting in the code, and then its memory."""
        draft, path = self._rng.choice(self._settings), self._settings_path
        name, value = draft.fact.split()[0], self._rng.randint(2, 9000)
        code = re.sub(rf"(?m)^{name} = \d+", f"{name} = {value}", (self._repo / path).read_text())
        self._write(path, code.encode())
        self._tool_hook("Edit", path)
        said = {"fact": re.sub(r" is \d+", f" is {value}", draft.fact), "reason": draft.reason}
        said |= {"citations": draft.citations}
        if name in self._setting_ids:
            self._call("correct_memory", id=self._setting_ids[name], **said)
        else:
            answer = self._call("store_memory", subject=draft.subject, **said)
            self._setting_ids[name] = _ID.search(answer)[1]

    def edit(self) -> None:
        """Move every cited line of a file."""
        path = self._rng.choice(self._facts).places[0].path
        self._added_lines[path] = (self._added_lines[path] + 1) % (MAX_ADDED_LINES + 1)
        comment = b"# Under review.\n" if path.endswith(".py") else b"// Under review.\n"
        self._write(path, comment * self._added_lines[path] + corpus().tree[path])
        self._tool_hook("Edit", path)

    def commit(self) -> None:
        with self._team.git_turn:
            git(self._repo, "add", "--all")
            git(self._repo, "commit", "--allow-empty", "--message", "Work")

    def review(self) -> None:
        self._call("review_changes", base="HEAD")

    def save_task(self) -> None:
        plan, finding = self._rng.choice(corpus().queries), self._rng.choice(self._facts).fact
        self._call("save_task_state", plan=plan, findings=[finding], next_steps="Run the tests.")

    def load_task(self) -> None:
        self._call("load_task_state")

    def compact(self) -> None:
        self._hook("PreCompact", trigger="auto")
        self._hook("SessionStart", source="compact")

    def new_session(self) -> None:
        self._end_session()
        self._start_session()

    def _attempt(self, operation: str) -> None:
        try:
            getattr(self, operation)()
        except (BenchError, subprocess.CalledProcessError) as error:
            said = f"{operation}: {error} {getattr(error, 'stderr', '') or ''}"
            self._team.count(self._team.errors, re.sub(r"\b[0-9a-f]{8,}\b", "ID", said)[:400])
        self._team.count(self._team.done, operation)

    def _start_session(self) -> None:
        self._session, ours = f"{self._rng.getrandbits(128):032x}", self._team.ours
        self._env = ours.environment() | {"CLAUDE_CODE_SESSION_ID": self._session}
        self._env["LOREBUS_HOOK_SECONDS"] = str(HOOK_SECONDS)
        self._client = Client([LOREBUS, "mcp"], self._repo, self._env, ours.folder / "log")
        self._hook("SessionStart", source="startup")

    def _end_session(self) -> None:
        self._hook("Stop")
        self._hook("SessionEnd", reason="other")
        self._client.close()

    def _call(self, tool: str, **arguments: object) -> str:
        return self._client.call(tool, arguments).text

    def _recall(self, **arguments: object) -> None:
        answer = self._call("recall_memories", **arguments)
        if "by keyword only" in answer:
            raise BenchError("It searched by keyword only.")
        has_served = "Checked against the code" in answer
        self._team.count(self._team.seen, f"recall: {'served' if has_served else 'empty'}")

    def _tool_hook(self, tool: str, path: str) -> None:
        self._hook("PostToolUse", tool_name=tool, tool_input={"file_path": str(self._repo / path)})

    def _hook(self, event: str, **fields: object) -> None:
        """A hook says nothing when it has nothing new, and also when it runs out of time."""
        fields |= {"hook_event_name": event, "session_id": self._session, "cwd": str(self._repo)}
        how = {"input": json.dumps(fields), "cwd": self._repo, "env": self._env, "text": True}
        ran = subprocess.run([LOREBUS, "hook", "claude", event], capture_output=True, **how)
        if ran.returncode or ran.stderr:
            self._team.count(self._team.errors, f"{event} exited {ran.returncode}: {ran.stderr}")
        spoke = bool(ran.stdout and json.loads(ran.stdout))
        self._team.count(self._team.seen, f"{event}: {'spoke' if spoke else 'silent'}")

    def _own_ids(self) -> list[str]:
        if not self._ids:
            self.store()
        return self._ids

    def _any_path(self) -> str:
        return self._rng.choice(corpus().stored).places[0].path

    def _where_it_is_now(self, fact: Memory) -> Memory:
        added = self._added_lines
        places = (Place(path, a + added[path], b + added[path]) for path, a, b in fact.places)
        return fact._replace(places=tuple(places))

    def _write(self, path: str, data: bytes) -> None:
        """In one step, as editors do."""
        partial = Path(self._team.ours.folder, self._settings_path.replace("/", "-"))
        partial.write_bytes(data)
        (self._repo / path).parent.mkdir(parents=True, exist_ok=True)
        partial.replace(self._repo / path)


def _package_of(fact: Memory) -> str:
    return fact.places[0].path.split("/")[1]
