"""Learn from a clone's older history, then review each later commit with and without a slip."""

import re
from dataclasses import dataclass, field
from pathlib import Path

from benchmarks.review.omissions import Omission, Replaced, commit_without, git, omissions
from lorebus import BlockingLore
from lorebus.results import Finding

# The omissions' own record of what changed together reaches this far behind the split.
RECORD_COMMITS = 1_500


@dataclass
class Score:
    rules: int = 0
    commits: int = 0
    # For each omission: whether its rule was learnt, and whether it was caught.
    omissions: list[tuple[bool, bool]] = field(default_factory=list)
    misses: list[str] = field(default_factory=list)
    errors: list[str] = field(default_factory=list)


class Trial:
    def __init__(self, clone: Path, lore: BlockingLore, *, quick: bool) -> None:
        self._quick = quick
        self._clone, self._lore, self.score = clone, lore, Score()
        self._rules: dict[str, set[tuple[str, str]]] = {}

    def run(self, *, later: int, relearn: int, seed: int) -> Score:
        line = git(self._clone, "rev-list", "--first-parent", "HEAD").split()
        split = min(later, len(line) // 2)
        oldest = line[split + RECORD_COMMITS :][:1]
        drawn = omissions(self._clone, next(iter(oldest), None), seed)
        for step in range(split):
            before, after = line[split - step], line[split - step - 1]
            if step == 0 or (relearn and step % relearn == 0):
                self._learn(before)
            span = ("--no-merges", "--min-parents=1", "--reverse", f"{before}..{after}")
            for commit in git(self._clone, "rev-list", *span).split():
                if (due := drawn.get(commit, [])) or not self._quick:
                    self._review(commit, due)
        return self.score

    def _learn(self, commit: str) -> None:
        git(self._clone, "checkout", "--quiet", "--force", "-B", "main", commit)
        for rule in self._lore.learn_from_history():
            self._rules[rule.id] = {
                (cited.path, _plain(self._line(cited.path, cited.start)))
                for cited in rule.citations
            }
        self.score.rules = len(self._rules)

    def _line(self, path: str, number: int | None) -> str:
        return (self._clone / path).read_text(errors="replace").split("\n")[(number or 1) - 1]

    def _review(self, commit: str, due: list[Omission]) -> None:
        self.score.commits += 1
        if errors := self._errors(commit):
            said = (f"\n      {each.path}:{each.line} {each.message}" for each in errors[:3])
            self.score.errors.append(commit[:10] + "".join(said))
        for omission in due:
            place = omission.left_out
            found = self._errors(commit_without(self._clone, commit, place))
            is_caught = any((each.path, each.line) == (place.path, place.line) for each in found)
            is_learnt = self._is_learnt(omission)
            self.score.omissions.append((is_learnt, is_caught))
            if not is_caught:
                cause = "learnt" if is_learnt else "not learnt"
                what = f"{place.path}:{place.line} {place.old.strip()[:70]}"
                self.score.misses.append(f"{commit[:10]} ({cause}) {what}")

    def _errors(self, commit: str) -> list[Finding]:
        return [each for each in self._lore.review(range=commit).findings if each.level == "error"]

    def _is_learnt(self, omission: Omission) -> bool:
        """Whether one rule cites the place that is left out, and one that changes with it."""

        def key(replaced: Replaced) -> tuple[str, str]:
            return replaced.path, _plain(replaced.old)

        partners = set(map(key, omission.partners))
        return any(key(omission.left_out) in r and partners & r for r in self._rules.values())


def _plain(line: str) -> str:
    """A line's words, less its comment, those with a digit, and the months of its dates."""
    line = re.sub(r"(?<=\S) +(#|//) .*|\b[A-Z][a-z]{2} \d{4}", "", line)
    return " ".join(re.findall(r"\b[^\W\d]+\b", line))
