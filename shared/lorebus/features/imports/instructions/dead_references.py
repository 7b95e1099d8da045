"""Which of the names in an instruction file are dead: here when the line was written, and gone now.

So an example, another repository's path and a file that must not exist are no findings, in any
language. A line keeps its age when it is moved or lightly edited. A command of a package manager
also stands for that manager's lock file, and is dead once another manager's has replaced that.
"""

import posixpath
import re
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, date, datetime, timedelta
from functools import cached_property, partial
from typing import NamedTuple

from msgspec.structs import replace

from lorebus.checkout.anchors import File
from lorebus.checkout.references import Loss, Watch, WatchedNames
from lorebus.checkout.references.past import FileVersion
from lorebus.features.imports.instructions.documents import Documents, Rule, governed_folder
from lorebus.features.imports.source_text import text_of
from lorebus.language.absence import forbids, says_absent, takes_for_granted
from lorebus.language.invocations import LOCK_FILES, rivals_of
from lorebus.language.references import Mention, Reference, lock_files_in, mentions_in

# A line is the same as an older one if this share of the text around the name is.
SAME_LINE_SHARE = 0.5
AROUND_NAME_CHARS = 60
IGNORE_MARK = "lorebus-ignore"

_COMMENT = re.compile(r"`[^`\n]*+`|<!--.{0,20000}?-->", re.DOTALL)
_DEFINES = (
    r"\b(?:class|struct|interface|type|enum|trait|record|object|protocol|module|const|function"
    r"|func(?: \([^)\n]*\))?) +"
)
_USUAL_NAMES = ("AGENTS.md", "CLAUDE.md")

# How a name is missing without leaving its line wrong: the repository never had it, it is only in
# another place than the line says, or there is some other reason, which a commit may change.
_NEVER_HERE, _ELSEWHERE, _HARMLESS = "never", "elsewhere", "harmless"


class Use(NamedTuple):
    """A name on one line of an instruction file."""

    reference: Reference
    path: str
    line: int
    text: str
    # The rule that it is in, or the first one under the heading that it is in.
    rule: Rule
    is_in_prose: bool


class RuleNames:
    """The names in the instruction files of one state of the repository, for one operation.

    A hook passes its `day`, so that a name which is missing without harm is searched for only once
    a day. Most such names are examples, and searching for them would be most of what a hook costs.
    """

    def __init__(
        self, documents: Documents, watch: Watch, files: Sequence[str], day: date | None = None
    ) -> None:
        self._documents, self._watch, self._files, self._day = documents, watch, files, day
        self._uses: dict[str, list[Use]] = {}
        self._written: dict[tuple[str, str, str], str | None] = {}
        self._lost: set[str] = set()
        # The names that the repository has or had.
        self.checked: set[str] = set()
        # The names that are missing, and that the clone lacks the history to judge.
        self.undecided: set[str] = set()

    def uses(self, path: str) -> list[Use]:
        if path not in self._uses:
            self._uses[path] = sorted(dict.fromkeys(self._read(path)), key=lambda use: use.line)
        return self._uses[path]

    def standing(self, path: str, rule: Rule) -> WatchedNames:
        """Say what has become of the names in one rule, and in the headings above it."""
        present, lost = dict[str, None](), dict[str, Loss]()
        for use in self.uses(path):
            is_above = use.line < min(use.rule.start, rule.start) and use.text in rule.context
            if rule.start <= use.line <= rule.end or is_above:
                if isinstance(outcome := self.outcome(use), Loss):
                    lost.setdefault(outcome.text, outcome)
                elif outcome:
                    present[use.reference.text] = None
        return WatchedNames(tuple(present), tuple(lost.values()))

    def dead(self, paths: Sequence[str]) -> list[tuple[Use, Loss]]:
        """Return the dead names of these files. Git is asked while the code is being read."""
        finder, past = self._watch.finder, self._watch.past
        with ThreadPoolExecutor() as pool:
            is_cold = not self._watch.memo.get("read", paths)
            early = (lambda: self._lines, partial(past.deletions, None)) if is_cold else ()
            asked = [pool.submit(each) for each in early]
            uses = [use for path in paths for use in self.uses(path)]
            finder.expect(use.reference for use in uses)
            missing = [use for use in uses if is_cold and not finder.witness(use.reference)]
            for each in asked:
                each.result()
        # Load what history will be asked about, in a few large batches.
        dated = [(u.reference, self._written_at(u)) for u in missing if self._may_have_been(u)]
        past.prepare(commit for _, commit in dated if commit)
        words = {c: r for r, c in dated if c and r.kind == "identifier" and not r.within}
        past.preload((each._replace(in_tests=False), commit) for commit, each in words.items())
        outcomes = [(use, self.outcome(use)) for use in uses]
        self._watch.memo.keep("yes", "read", paths)
        self.checked |= {use.reference.text for use, outcome in outcomes if outcome}
        return [(use, outcome) for use, outcome in outcomes if isinstance(outcome, Loss)]

    def outcome(self, use: Use) -> Loss | bool:
        """Return how the name was lost, or else whether it exists."""
        memo = self._watch.memo
        question = "missing", use.reference, use.text, self._watch.history.is_shallow
        known, _, day = (memo.get(*question) or "").partition(" ")
        if self._is_still(known, use.reference, was_seen_today=day == str(self._day)):
            outcome: Loss | bool = known == _ELSEWHERE
            how = known
        else:
            outcome = self._outcome(use)
            how = self._how_missing(use, outcome)
        if how or known:
            memo.keep(f"{how} {self._day or day}", *question)
        return outcome

    def _is_still(self, how: str, reference: Reference, *, was_seen_today: bool) -> bool:
        """Whether a name is missing in the same way, as far as that can be told without history."""
        witness = self._watch.finder.witness
        if how == _ELSEWHERE:
            return was_seen_today and bool(witness(reference.anywhere))
        if how == _NEVER_HERE and not was_seen_today:
            # Otherwise each edit would bring a search of the code for every example.
            return reference.kind == "identifier" or not witness(reference.anywhere)
        return bool(how) and was_seen_today

    def _how_missing(self, use: Use, outcome: Loss | bool) -> str:
        """Return how a name is missing without harm. Return nothing if it is in place, or dead."""
        if outcome:
            is_elsewhere = outcome is True and not self._watch.finder.witness(use.reference)
            return _ELSEWHERE if is_elsewhere else ""
        may_have_been = self.undecided or use.reference.text in self._lost
        return _HARMLESS if may_have_been or self._written_at(use) is None else _NEVER_HERE

    def _outcome(self, use: Use) -> Loss | bool:
        outcome = self._watch.outcome(use.reference, partial(self._loss, use))
        return outcome if isinstance(outcome, bool) else self.harm_of(use, outcome) or False

    def harm_of(self, use: Use, loss: Loss) -> Loss | None:
        """Return the loss if it leaves the line wrong."""
        if not self._counts(use, loss):
            return None
        if not (lock_file := use.reference).is_lock_file:
            return loss
        # A project may only have stopped committing its lock file, so another must have come.
        folders = {posixpath.dirname(each) for each in lock_file.within}
        for rival in rivals_of(lock_file.runner) if loss.witness in lock_file.within else ():
            paths = (posixpath.join(f, name) for f in folders for name in LOCK_FILES[rival])
            if any(map(self._documents.may_read, paths)):
                return replace(loss, renamed_to=None, replaced_by=rival)
        return None

    def _counts(self, use: Use, loss: Loss) -> bool:
        reference, words = use.reference, use.rule.fact
        if IGNORE_MARK in use.text or says_absent(words, reference.text):
            return False
        if _may_be_a_product(use) and not self._was_defined(use):
            return False
        if reference.is_lock_file:
            return not forbids(words, reference.text)
        if reference.kind != "identifier" or loss.renamed_to or loss.moved_to:
            return True
        # What a rule forbids is meant to go.
        in_tests = reference._replace(in_tests=True)
        return not (forbids(words, reference.text) or self._watch.finder.witness(in_tests))

    def was_written_by(self, use: Use, commit: str) -> bool:
        return bool(_Lines(self._watch.past.files(commit, self._watched)).first_with(use))

    def _was_defined(self, use: Use) -> bool:
        """Whether the code defined the name when the line was written, or had a file of it."""
        past, name, since = self._watch.past, use.reference.name, self._written_at(use)
        paths = past.witnesses(use.reference, since) if since else []
        definition = re.compile(rf"{_DEFINES}{name}\b")
        return bool(paths) and any(
            name in re.split(r"[./]", path) or definition.search(text or "")
            for _, path, text in past.files(str(since), paths)
        )

    def _loss(self, use: Use, reference: Reference) -> Loss | None:
        ask = partial(self._in_history, use, reference)
        if loss := self._watch.remembered(reference, ask, use.path, use.text):
            self._lost.add(reference.text)
        return loss

    def _in_history(self, use: Use, reference: Reference) -> Loss | None:
        use, since = use._replace(reference=reference), self._written_at(use)
        loss = self._after(use, since) if since else None
        # Whoever names what is gone already may know that, which only their words can tell.
        is_exact = _is_a_task(use) or (reference.kind == "path" and reference.within)
        if (
            loss is None
            and is_exact
            and not reference.is_lock_file
            and takes_for_granted(use.rule.fact)
        ):
            loss = self._after(use, None)
        has_contents = reference.kind != "path"
        if since and not (loss or self._watch.past.is_whole_at(since, contents=has_contents)):
            self.undecided.add(reference.text)
        return loss

    def _after(self, use: Use, since: str | None) -> Loss | None:
        past, reference = self._watch.past, use.reference
        if reference.kind == "path":
            return past.path_loss(reference, since) if self._may_have_been(use) else None
        if _is_a_task(use):
            return past.loss(reference, since)
        # To search all later commits for each word and each program would take too long.
        witnesses = past.witnesses(reference, since) if since else []
        return past.loss_after(reference, str(since), witnesses) if witnesses else None

    def _may_have_been(self, use: Use) -> bool:
        return use.reference.kind != "path" or self._watch.past.may_have_had(use.reference)

    def _written_at(self, use: Use) -> str | None:
        """Return the commit at which the line was written; None if that is still to be made."""
        if use.path in self._lines.files:
            if (key := (use.reference.text, use.text, use.path)) not in self._written:
                self._written[key] = self._lines.first_with(use)
            return self._written[key]
        # Git does not track the file, so its own time must do.
        saved = (self._documents.tree.root / use.path).stat().st_mtime
        time = datetime.fromtimestamp(saved, UTC) - timedelta(seconds=1)
        return self._watch.past.commit_before(time) or self._watch.past.first_commit()

    @cached_property
    def _watched(self) -> list[str]:
        """The files in which the lines may have been written first."""
        folders = {"", *map(posixpath.dirname, self._files)}
        usual = (posixpath.join(folder, name) for folder in folders for name in _USUAL_NAMES)
        return sorted({*self._files, *usual})

    @cached_property
    def _lines(self) -> "_Lines":
        return _Lines(self._watch.past.versions(self._watched))

    def _read(self, path: str) -> Iterator[Use]:
        rules = sorted(self._documents.document(path).rules, key=lambda rule: rule.end)
        file = self._documents.tree.file(path)
        if not (rules and isinstance(file, File)):
            return
        text = text_of(file.data)
        lines, ends = text.split("\n"), [each.end for each in rules]
        breaks = [found.end() for found in re.finditer("\n", text)]
        folder = governed_folder(path) or posixpath.dirname(path)
        said = _COMMENT.sub(_blanked, text)
        for mention in (*mentions_in(said, folder), *lock_files_in(said, folder)):
            number = bisect_right(breaks, mention.offset) + 1
            reference, is_prose = _as_in_a_rule(mention), mention.setting == "prose"
            for rule in rules[bisect_right(ends, number - 1) :][:1]:
                if reference and (rule.start <= number or reference.name in rule.context):
                    yield Use(reference, path, number, lines[number - 1], rule, is_prose)


def _is_a_task(use: Use) -> bool:
    reference = use.reference
    return reference.kind == "command" and reference.runner != "python" and not use.is_in_prose


def _may_be_a_product(use: Use) -> bool:
    """Whether it is a word like GitHub or OpenAI, which code can mention without having it."""
    reference = use.reference
    is_word = reference.name.isalnum() and reference.name[0].isupper()
    return reference.kind == "identifier" and is_word and f"`{reference.name}" not in use.text


def _as_in_a_rule(mention: Mention) -> Reference | None:
    """Ask more of an identifier than a fact does, since a rule's file is full of examples."""
    reference, name = mention.reference, mention.reference.name
    if reference.kind != "identifier":
        return reference
    if mention.setting == "block" and "." in name:  # It is mostly a member of a local variable.
        return None
    # Whoever writes rules sets code in backticks. What has only its capitals is mostly a product,
    # or stressed.
    if mention.setting == "prose" and name.isalnum():
        return None if name.isupper() else reference._replace(within=(), in_tests=False)
    return reference._replace(in_tests=mention.setting == "span" and name.lower()[:4] == "test")


def _blanked(found: re.Match[str]) -> str:
    return found[0] if found[0][0] == "`" else re.sub(r"[^\n]", " ", found[0])


class _Lines:
    """Every line that some versions of files had, each with the first commit that had it."""

    def __init__(self, oldest_first: Sequence[FileVersion]) -> None:
        # The first commit of each file, and of those whose text the clone lacks.
        self.files: dict[str, str] = {}
        self._unread: dict[str, str] = {}
        self._commits: dict[str, str] = {}
        for commit, path, text in oldest_first:
            self.files.setdefault(path, commit)
            if text is None:
                self._unread.setdefault(path, commit)
            for line in re.split(r"[\r\n]", text or ""):
                self._commits.setdefault(line, commit)
        self._text = "\n".join(("", *self._commits, ""))

    def first_with(self, use: Use) -> str | None:
        """Return the first commit with the line, or with one much like it that has the name."""
        reference, text = use.reference, self._text
        short = reference.runner if reference.is_lock_file else reference.name
        name = reference.text if reference.text in use.text else short
        now, at = _around(name, use.text), text.find(name)
        while at >= 0 and use.path not in self._unread:
            end = text.find("\n", at)
            line = text[text.rfind("\n", 0, at) + 1 : end]
            then = _around(name, line)
            if 2 * len(now & then) >= SAME_LINE_SHARE * (len(now) + len(then)):
                return self._commits[line]
            at = text.find(name, end)
        return self._unread.get(use.path)


def _around(name: str, line: str) -> set[str]:
    """Return each three characters in a row of the text around a name."""
    before, _, after = line.partition(name)
    text = f"{before[-AROUND_NAME_CHARS:]} {after[:AROUND_NAME_CHARS]}".strip(" \t-*+#")
    return {text[at : at + 3] for at in range(len(text) - 2)}
