"""Ask git's history about a name that is missing now: was it ever here, and what became of it?

Since it is missing, only files that have changed since a commit can show it there. No others are
read. What the clone lacks is never fetched.
"""

import re
from bisect import bisect_left
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime
from functools import cached_property, partial
from itertools import chain, islice
from pathlib import Path
from typing import NamedTuple

from lorebus.checkout.anchors.source import decode
from lorebus.checkout.git import COMMIT, OFFLINE, run_git
from lorebus.checkout.references.loss import Loss, new_names
from lorebus.checkout.references.manifests import is_manifest
from lorebus.checkout.references.presence import (
    MAX_READ_BYTES,
    NOT_SEARCHED,
    may_show,
    may_show_among,
    parts_of,
    shows,
)
from lorebus.language.references import Reference

MAX_CACHED_BYTES = 128 * 2**20
BLOBS_A_BATCH = 500
MAX_PRELOADED_BLOBS = 5_000
# How many of a name's witnesses are followed, and through how many moves between files.
MAX_WITNESSES = 20
MAX_MOVES = 5
MAX_UNTRACKED = 200
# For a name that came later than the text, how many of the commits that touched it are tried.
MAX_LATER_COMMITS = 8
# An identifier is looked for in the changes of so many recent commits. One that may be a mere word
# is looked for in the few that came next.
MAX_SEARCHED_COMMITS = 300
MAX_NEXT_COMMITS = 40
MAX_DELETING_COMMITS = 2_000
MAX_MANIFESTS = 2_000

_LOG = ("log", "--format=%H", "--no-show-signature", "--no-renames", "--no-textconv", "--no-follow")


class FileVersion(NamedTuple):
    """A file as one commit left it. It has no text if the clone lacks that."""

    commit: str
    path: str
    text: str | None


class Past:
    """The history up to `head`. `now` is the commit or tree in question, else the working tree."""

    def __init__(self, root: Path, head: str | None, now: str | None = None) -> None:
        self._root, self._head, self._now = root, head, now
        self._changes: dict[tuple[str, ...], dict[str, tuple[str, str]]] = {}
        # By commit: its blob of each file that is not as it was then.
        self._differing: dict[str, dict[str, str]] = {}
        self._blobs: dict[str, bytes] = {}
        self._deletions: dict[str | None, dict[str, str]] = {}
        self._last_deletions: dict[tuple[Reference, str | None], str | None] = {}
        self._manifests: dict[str, list[tuple[str, str, str]]] = {}
        self._answers: dict[tuple[str, ...], str] = {}

    def witnesses(self, reference: Reference, commit: str) -> list[str]:
        """Return the files that showed the name at a commit."""
        self.prepare([commit])
        return self._showing(reference, self._differing[commit])

    def prepare(self, commits: Iterable[str]) -> None:
        """Learn, with one process for them all, how these commits differ from the present."""
        wanted = [each for each in dict.fromkeys(commits) if each not in self._differing]
        if not (wanted and self._head):
            self._differing |= {each: {} for each in wanted}
            return
        # To `diff-tree`, each line is a commit and its parent. `--always` prints it even if alike.
        asked = "".join(f"{self._head} {each}\n" for each in self._resolved(wanted)).encode()
        asking = ("diff-tree", "--stdin", "--always", "-r", "-z", "--no-renames", "--no-abbrev")
        output = run_git(self._root, *OFFLINE, *asking, stdin=asked).stdout.decode(errors="replace")
        unsaved = {path: old for path, (old, _) in self._changed(self._head, self._now).items()}
        self._differing |= {commit: dict(unsaved) for commit in wanted}
        for commit, part in zip(wanted, f"\0{output}".split(f"\0{self._head}")[1:], strict=False):
            words = iter(part.split("\0")[1:])
            self._differing[commit] |= {
                p: _blobs_of(a)[0] for a, p in zip(words, words, strict=False)
            }

    def preload(self, asked: Iterable[tuple[Reference, str]]) -> None:
        """Read at once the files that `witnesses` will need for these names and commits."""
        blobs = (
            self._differing[commit][path]
            for reference, commit in asked
            for path in may_show_among(reference, self._differing[commit])
        )
        self._load(islice(dict.fromkeys(blobs), MAX_PRELOADED_BLOBS))

    def deletions(self, since: str | None) -> dict[str, str]:
        """Return each file that was deleted after this commit, with the last commit that did so.

        The newest come first.
        """
        if since not in self._deletions:
            asking = (*_LOG, f"-{MAX_DELETING_COMMITS}", "--diff-filter=D", "--raw", "-z")
            span = f"{since}..{self._head}" if since else str(self._head)
            deleted: dict[str, str] = {}
            for commit, path, _ in _rows(self._git(*asking, span, "--")):
                deleted.setdefault(path, commit)
            self._deletions[since] = deleted
        return self._deletions[since]

    def _last_deletion(self, reference: Reference, since: str | None) -> str | None:
        if (key := (reference, since)) not in self._last_deletions:
            deleted = self.deletions(since)
            found = may_show_among(reference, deleted)
            self._last_deletions[key] = deleted[found[0]] if found else None
        return self._last_deletions[key]

    def path_loss(self, reference: Reference, since: str | None) -> Loss | None:
        """Do as `loss` does for a path. It reads all deletions once, which pays for many paths."""
        starts = chain(
            filter(None, (since, self._head)), self._before_deletion(reference, since, None)
        )
        return self._first_loss(reference, starts)

    def _before_deletion(
        self, reference: Reference, since: str | None, horizon: str | None
    ) -> Iterator[str]:
        """Yield the commit before the last deletion after `horizon`, if that came after `since`."""
        commit = self._last_deletion(reference, horizon)
        if commit and (since == horizon or self._lines("rev-list", "-1", commit, f"^{since}")):
            yield f"{commit}^"

    def may_have_had(self, reference: Reference) -> bool:
        """Whether such a path was ever deleted. It is quick to ask of many."""
        unsaved = self._changed(self._head, self._now) if self._head else ()
        return bool(self._last_deletion(reference, None) or may_show_among(reference, unsaved))

    def _resolved(self, commits: list[str]) -> list[str]:
        """Return full ids. What is no commit, such as the first one's parent, is taken for HEAD."""
        if all(map(COMMIT.fullmatch, commits)):
            return commits
        rows = self._cat("--batch-check=%(objectname)", commits).decode().splitlines()
        return [row if COMMIT.fullmatch(row) else str(self._head) for row in rows]

    def commit_before(self, time: datetime) -> str | None:
        """Return where this branch stood at a time."""
        asking = ("rev-list", "-1", "--first-parent", f"--before={time:%Y-%m-%d %H:%M:%S %z}")
        return next(iter(self._lines(*asking, self._head)), None) if self._head else None

    def first_commit(self) -> str | None:
        asking = ("rev-list", "--first-parent", "--max-parents=0")
        return next(iter(self._lines(*asking, self._head)), None) if self._head else None

    def is_whole_at(self, commit: str, *, contents: bool) -> bool:
        """Whether the clone knows what came before this commit, and has its files' contents."""
        return not (contents and self._is_partial) and commit not in self._cut_at

    def versions(self, paths: Sequence[str]) -> list[FileVersion]:
        """Return each state in which these files were committed, oldest first."""
        asking = ("--literal-pathspecs", *_LOG, "--raw", "-z", "--no-abbrev", "--reverse", "--root")
        listed = self._git(*asking, "--date-order", self._head, "--", *paths) if self._head else ""
        return self._with_texts([each for each in _rows(listed) if each[2]])

    def files(self, commit: str, paths: Sequence[str]) -> list[FileVersion]:
        return self._with_texts([(commit, *each) for each in self._listed(commit, paths).items()])

    def loss(self, reference: Reference, since: str | None, *, is_sure: bool = True) -> Loss | None:
        """Return how the name was lost, if it was here at that commit or at any later one.

        `is_sure` says that it existed somewhere, and so is worth a longer search.
        """
        return self._first_loss(reference, self._starts(reference, since, is_sure=is_sure))

    def _first_loss(self, reference: Reference, commits: Iterable[str]) -> Loss | None:
        for commit in commits:
            if witnesses := self.witnesses(reference, commit):
                return self.loss_after(reference, commit, witnesses)
        return None

    def loss_after(self, reference: Reference, commit: str, witnesses: list[str]) -> Loss:
        """Follow the name from a commit at which these files showed it."""
        last = None
        for _ in range(MAX_MOVES):
            last = self._end_of(reference, commit, witnesses)
            changes = self._changed(f"{last}^", last) if last else {}
            moved = self._showing(reference, {path: new for path, (_, new) in changes.items()})
            if not (last and moved):
                break
            commit, witnesses = last, moved
        before, after = (f"{last}^", last) if last else (self._head or commit, self._now)
        renamed = self._new_name(reference, witnesses, before, after)
        return Loss(reference.text, witnesses[0], last, renamed)

    def _with_texts(self, found: list[tuple[str, str, str]]) -> list[FileVersion]:
        self._load(blob for _, _, blob in found)
        texts = {blob: decode(self._blobs[blob]) or "" for _, _, blob in found}
        lacking = None if self._is_partial else ""
        return [FileVersion(commit, path, texts[blob] or lacking) for commit, path, blob in found]

    @cached_property
    def _is_partial(self) -> bool:
        return bool(self._git("config", "--get-regexp", r"^remote\..*\.partialclonefilter$"))

    @cached_property
    def _cut_at(self) -> list[str]:
        """The oldest commits of a shallow clone."""
        file = self._root / self._git("rev-parse", "--git-path", "shallow").removesuffix("\n")
        return _read(file).decode().split()

    def _starts(self, reference: Reference, since: str | None, *, is_sure: bool) -> Iterator[str]:
        yield from filter(None, (since, self._head))
        if self._head in (None, since):
            return
        span = f"{since}..{self._head}" if since else str(self._head)
        if reference.kind == "path":
            yield from self._before_deletion(reference, since, since)
        elif reference.kind == "command":
            yield from islice(self._defining(reference, span), MAX_LATER_COMMITS)
        else:
            commits = self._lines("rev-list", "--no-merges", span)
            commits = commits[:MAX_SEARCHED_COMMITS] if is_sure else commits[-MAX_NEXT_COMMITS:]
            search = ("--no-walk", f"-S{max(parts_of(reference), key=len)}", *commits)
            found = self._lines(*_LOG, *search, "--", *NOT_SEARCHED) if commits else []
            yield from (f"{each}^" for each in found[:MAX_LATER_COMMITS])

    def _defining(self, command: Reference, span: str) -> Iterator[str]:
        """Yield the commits that left a command defined. All commands share one log."""
        rows = [row for row in self._manifest_versions(command.runner) if may_show(command, row[1])]
        wanted = set(self._lines("rev-list", span)) if rows else ()
        rows = [row for row in rows if row[0] in wanted]
        self._load(blob for _, _, blob in rows)
        word = max(re.split(r"[^A-Za-z]", command.name), key=len).encode()
        for commit, path, blob in rows:
            data = self._blobs.get(blob, b"")
            if word in data and self._showing(command, {path: blob}):
                yield commit

    def _manifest_versions(self, runner: str) -> list[tuple[str, str, str]]:
        """List the commit, the path and the blob of each version of a runner's files."""
        if runner not in self._manifests:
            # Given paths, git skips the other folders. Given globs, it compares whole trees.
            present = self._git("ls-tree", "-r", "-z", "--name-only", str(self._head)).split("\0")
            paths = [p for p in {*present, *self.deletions(None)} if is_manifest(runner, p)]
            asking = (*_LOG, "--full-history", "--raw", "-z", "--no-abbrev", str(self._head), "--")
            chosen = sorted(paths, key=len)[:MAX_MANIFESTS]
            log = self._git("--literal-pathspecs", *asking, *chosen) if chosen else ""
            self._manifests[runner] = [row for row in _rows(log) if row[2]]
        return self._manifests[runner]

    def _end_of(self, reference: Reference, commit: str, witnesses: list[str]) -> str | None:
        """Return the commit since which none of these files shows the name."""
        if self._head is None:
            return None
        if reference.kind == "path" and None in self._deletions:  # They were read for another.
            last = self._last_deletion(reference, None)
            if last and not self.witnesses(reference, self._head):
                return last
        if reference.kind == "path":  # A folder lasts while any file is in it.
            places = list(dict.fromkeys(_named_part(reference, each) for each in witnesses))
        else:
            places = witnesses
        places = places[:MAX_WITNESSES]
        listing = ("--literal-pathspecs", "rev-list", "--topo-order", "--reverse")
        edits = self._lines(*listing, f"{commit}..{self._head}", "--", *places)
        is_lacking = partial(self._lacks, reference, places)
        if not (edits and is_lacking(edits[-1])):
            return None
        return edits[bisect_left(edits, True, hi=len(edits) - 1, key=is_lacking)]

    def _lacks(self, reference: Reference, places: list[str], commit: str) -> bool:
        return not self._showing(reference, self._listed(commit, places))

    def _listed(self, commit: str, paths: Sequence[str]) -> dict[str, str]:
        listed = self._git("--literal-pathspecs", "ls-tree", "-z", commit, "--", *paths)
        rows = (row.partition("\t") for row in listed.split("\0") if row)
        return {path: about.split()[2] for about, _, path in rows}

    def _new_name(
        self, reference: Reference, witnesses: list[str], before: str, after: str | None
    ) -> str | None:
        if reference.kind == "path":
            return self._new_path(_named_part(reference, witnesses[0]), before, after)
        changes, names = self._changed(before, after), set[str]()
        for path in (each for each in witnesses[:MAX_WITNESSES] if each in changes):
            self._load(changes[path])
            old, new = (self._blobs.get(blob, b"") for blob in changes[path])
            new = new if after else _read(self._root / path)
            names.update(new_names(reference, path, old, new))
        return names.pop() if len(names) == 1 else None

    def _new_path(self, old: str, before: str, after: str | None) -> str | None:
        """Return where git sees the file go, or most of the folder's files."""
        asking = ("diff", "--find-renames", "--name-status", "--diff-filter=RD", "-z", before)
        words = iter(self._git(*asking, *filter(None, [after]), "--").split("\0"))
        places = Counter[str | None]()
        for status in filter(None, words):
            source, target = next(words), next(words) if status[0] == "R" else ""
            if f"{source}/".startswith(f"{old}/"):
                rest = source.removeprefix(old)
                if not (target or after):  # Git sees no rename to a file that it does not track.
                    blob, _ = self._changed(before, None).get(source, ("", ""))
                    target = self._untracked.get(blob, "")
                is_kept = target and target.endswith(rest)
                places[target.removesuffix(rest) + "/" * bool(rest) if is_kept else None] += 1
        return places.most_common(1)[0][0] if places else None

    @cached_property
    def _untracked(self) -> dict[str, str]:
        """Some of the files that git does not track yet, by their blobs."""
        listed = self._git("ls-files", "-zo", "--exclude-standard").split("\0")
        paths = [path for path in listed[:MAX_UNTRACKED] if _read(self._root / path)]
        blobs = self._lines("hash-object", "--no-filters", "--", *paths) if paths else []
        return dict(zip(blobs, paths, strict=False))

    def _showing(self, reference: Reference, blobs: dict[str, str]) -> list[str]:
        paths = [path for path in may_show_among(reference, blobs) if blobs[path]]
        if reference.kind == "path":
            return paths
        found: list[str] = []
        for first in range(0, len(paths), BLOBS_A_BATCH):
            batch = paths[first : first + BLOBS_A_BATCH]
            self._load(blobs[path] for path in batch)
            showing = (p for p in batch if shows(reference, p, lambda p: self._blobs[blobs[p]]))
            found += islice(showing, MAX_WITNESSES - len(found))
        return found

    def _changed(self, before: str, after: str | None) -> dict[str, tuple[str, str]]:
        """Return the old and the new blob of each file that differs; empty where there is none."""
        ends = (before, after) if after else (before,)
        if ends not in self._changes:
            words = self._git("diff", "--raw", "-z", "--no-renames", "--no-abbrev", *ends, "--")
            rows = zip(*[iter(words.split("\0"))] * 2, strict=False)
            self._changes[ends] = {path: _blobs_of(about) for about, path in rows}
        return self._changes[ends]

    def _load(self, blobs: Iterable[str]) -> None:
        wanted = set(filter(None, blobs))
        if not wanted.difference(self._blobs):
            return
        if sum(map(len, self._blobs.values())) > MAX_CACHED_BYTES:
            self._blobs.clear()
        wanted.difference_update(self._blobs)
        self._blobs |= dict.fromkeys(wanted, b"")
        rows = map(bytes.split, self._cat("--batch-check", wanted).splitlines())
        small = [
            row[0].decode() for row in rows if row[1] == b"blob" and int(row[2]) <= MAX_READ_BYTES
        ]
        output, at = self._cat("--batch", small), 0
        while (end := output.find(b"\n", at)) >= 0:
            blob, _, size = output[at:end].split()
            at = end + int(size) + 2
            self._blobs[blob.decode()] = output[end + 1 : at - 1]

    def _cat(self, mode: str, blobs: Iterable[str]) -> bytes:
        asked = "".join(f"{blob}\n" for blob in blobs).encode()
        return run_git(self._root, *OFFLINE, "cat-file", "--buffer", mode, stdin=asked).stdout

    def _lines(self, *args: str) -> list[str]:
        return self._git(*args).split()

    def _git(self, *args: str) -> str:
        if args not in self._answers:
            self._answers[args] = run_git(self._root, *OFFLINE, *args).stdout.decode(
                errors="replace"
            )
        return self._answers[args]


def _rows(log: str) -> Iterator[tuple[str, str, str]]:
    """Read `git log --raw -z`: for each changed file, its commit, its path and its new blob."""
    words, commit = iter(log.split("\0")), ""
    for word in filter(None, map(str.strip, words)):
        if word.startswith(":"):
            yield commit, next(words), _blobs_of(word)[1]
        else:
            commit = word


def _blobs_of(row: str) -> tuple[str, str]:
    _, _, old, new, status = row.split()
    return "" if status == "A" else old, "" if status == "D" else new


def _named_part(reference: Reference, witness: str) -> str:
    """Return the file or the folder that a path means, given a file that it leads to."""
    exact = (each for each in reference.within if f"{witness}/".startswith(f"{each}/"))
    end = f"/{witness}/".find(f"/{reference.name}/") + len(reference.name)
    return next(exact, witness[:end])


def _read(file: Path) -> bytes:
    is_readable = file.is_file() and not file.is_symlink() and file.stat().st_size <= MAX_READ_BYTES
    return file.read_bytes() if is_readable else b""
