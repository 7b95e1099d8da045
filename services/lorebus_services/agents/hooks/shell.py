"""Read a shell command well enough to tell what it runs, and whether that failed."""

import re
import shlex
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import islice
from typing import NamedTuple

MAX_WORDS = 300
# A test runner gives its verdict last, and a client then adds the status.
VERDICT_CHARS = 2_000
STATUS_CHARS = 120

# These only look, and fail when they find nothing.
_LOOKING = re.compile(
    r"ack|ag|awk|bat|cat|cut|diff|du|echo|fd|file|find|grep|head|jq|less|ls|nl|printenv|printf|pwd"
    r"|rg|sed|sort|stat|tail|tee|test|tr|tree|true|type|uniq|wc|which|\["
)
_GIT_LOOKING = re.compile("blame|branch|diff|grep|log|ls-files|reflog|remote|rev-parse|show|status")
_GIT_COMMITTING = ("commit", "revert", "cherry-pick")
# These put code in the working tree that was written before.
_GIT_SWITCHING = re.compile(
    "am|bisect|checkout|cherry-pick|merge|pull|rebase|reset|restore|revert|stash|switch"
)
# These prepare the shell or pass the time.
_PREPARING = frozenset({"cd", "pushd", "popd", "export", "set", "unset", "source", ".", "sleep"})
_WRAPPERS = re.compile(
    r"(?:\w+=\S*|env|sudo|time|timeout \S+|nice|npx|bunx|uvx|xvfb-run|(?:ba|z)?sh(?= [^-])"
    r"|(?:uv|poetry|pdm|hatch|pipenv|pixi|conda) run(?: -\S+)*|(?:bundle|pnpm|npm) exec"
    r"|\S*python[\d.]* -m) "
)
_SYNONYMS = {"python3": "python", "pip3": "pip", "pnpm": "npm", "yarn": "npm", "bun": "npm"}
_HEREDOC = re.compile(
    r"<<-?[ \t]*+(['\"]?)(\w++)\1([^\n]*+)(?:\n.*?(?:^\t*+\2$|\Z))?", re.DOTALL | re.MULTILINE
)
_DUPLICATION = re.compile(r"\d?>&\d|[\d&]?>\s*/dev/null")
_STATUS_KEYS = ("exit", "exitCode", "exit_code")
# In the words of Gemini and of Copilot, and in Cursor's JSON within a string.
_STATUS = re.compile(r'(?:^Exit Code:|with exit code|"exitCode":) ?(\d{1,5})', re.MULTILINE)
_FAILURE = re.compile(
    r"\b[1-9]\d*+ (?:failed|failing|errors?)\b|^(?:FAIL|ERROR|error|fatal|panic|Traceback)\w*\b"
    r"|^\w{0,60}Error:|: (?:command )?not found$|^npm (?:ERR!|error)|\*\*\* ",
    re.MULTILINE,
)


class Program(NamedTuple):
    """One program of a command, without what only wraps it."""

    name: str
    operands: tuple[str, ...]
    options: tuple[str, ...]

    @property
    def only_looks(self) -> bool:
        if self.name == "git":
            return bool(_GIT_LOOKING.fullmatch(self.git_verb))
        writes = self.name == "sed" and any(
            each.startswith(("-i", "--in")) for each in self.options
        )
        return bool(_LOOKING.fullmatch(self.name)) and not writes

    @property
    def commits(self) -> bool:
        return self.git_verb in _GIT_COMMITTING

    @property
    def git_verb(self) -> str:
        return self.operands[0] if self.name == "git" and self.operands else ""


class Command(NamedTuple):
    text: str
    programs: tuple[Program, ...]
    # It writes to a file by `>`.
    redirects: bool
    # Its status is that of something after its last piece of work, as in `make | tail`.
    hides_status: bool

    @property
    def work(self) -> list[Program]:
        return [p for p in self.programs if not (p.only_looks or p.name in _PREPARING)]

    @property
    def only_looks(self) -> bool:
        return not (self.work or self.redirects) and any(p.only_looks for p in self.programs)

    @property
    def commits(self) -> int:
        return sum(each.commits for each in self.programs)

    @property
    def switches_code(self) -> bool:
        return any(_GIT_SWITCHING.fullmatch(each.git_verb) for each in self.programs)


def read_command(text: str) -> Command:
    programs, words, redirects, hides_status = list[Program](), list[str](), False, False
    joint, is_target = "", False
    for token in (*shell_words(text), ";"):
        if token.strip("<>"):
            if token.strip("&|;()\n"):
                words += [] if is_target else [token]
            elif program := _program(words):
                is_aside = program.only_looks or program.name in _PREPARING
                hides_status = is_aside and (hides_status or joint.strip() != "&&")
                programs.append(program)
                words, joint = [], token
        is_target = bool(token) and not token.strip("<>")
        redirects |= (is_target and ">" in token) or token == "tee"
    return Command(text, tuple(programs), redirects, hides_status)


def shell_words(text: str) -> Iterator[str]:
    """Yield a command's words and operators, without the text of its here-documents."""
    plain = _DUPLICATION.sub("", _HEREDOC.sub(r"\3", text)).replace("\\\n", " ")
    words = shlex.shlex(plain, posix=True, punctuation_chars="();<>|&\n")
    words.whitespace, words.whitespace_split = " \t\r", True
    with suppress(ValueError):  # An unclosed quote ends what can be read.
        yield from islice(words, MAX_WORDS)


def _program(words: list[str]) -> Program | None:
    line = "".join(f"{''.join(each.split())} " for each in words)
    while (wrapper := _WRAPPERS.match(line)) and line[wrapper.end() :]:
        line = line[wrapper.end() :]
    if not (rest := line.split()):
        return None
    name = rest[0].rpartition("/")[2]
    if name == "git":
        while rest[1:2] in (["-C"], ["-c"]):
            del rest[1:3]
    operands = tuple(each for each in rest[1:] if each[0] != "-")
    options = tuple(each for each in rest[1:] if each[0] == "-")
    return Program(_SYNONYMS.get(name, name), operands, options)


def stated_status(parts: Sequence[tuple[str, object]]) -> int | None:
    """Find the status among the parts of a result: as a field, or at the end of the output."""
    fields = [each for key, each in parts if key in _STATUS_KEYS and isinstance(each, int)]
    texts = (each[-STATUS_CHARS:] for _, each in parts if isinstance(each, str))
    stated = fields or [int(each) for text in texts for each in _STATUS.findall(text)]
    return stated[-1] if stated else None


def has_failed(command: Command, status: int | None, output: str) -> bool:
    """Go by the status. If there is none, or a pipe has hidden it, go by the output's words."""
    if status is None or (command.hides_status and not status):
        return bool(_FAILURE.search(output))
    return status != 0
