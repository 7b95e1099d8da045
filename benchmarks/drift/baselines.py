"""Naive verifiers. Each sees the cited place, the cited lines and the new release."""

from __future__ import annotations

import time
from collections.abc import Callable, Sequence

from benchmarks.drift.cases import Answer, Case, Place
from benchmarks.drift.releases import Tree

Lines = dict[str, list[str]]


def stripped(tree: Tree) -> Lines:
    return {
        path: [
            line.strip() for line in data.decode(errors="replace").removesuffix("\n").split("\n")
        ]
        for path, data in sorted(tree.items())
    }


def exists(cite: Place, text: list[str], new: Lines) -> Answer:
    """Trust the citation while its file still has that many lines."""
    return Answer("intact", cite) if len(new.get(cite.path, ())) >= cite.end else Answer("missing")


def same_line(cite: Place, text: list[str], new: Lines) -> Answer:
    """Compare the text at the cited line numbers."""
    if cite.path not in new:
        return Answer("missing")
    same = new[cite.path][cite.start - 1 : cite.end] == text
    return Answer("intact" if same else "changed", cite)


def first_match(cite: Place, text: list[str], new: Lines) -> Answer:
    """Like same-line, then take the first copy of the text: in the file, else anywhere."""
    answer = same_line(cite, text, new)
    if answer.status != "intact":
        for path in sorted(new, key=lambda path: path != cite.path):
            for i, line in enumerate(new[path]):
                if line == text[0] and new[path][i : i + len(text)] == text:
                    return Answer("moved", Place(path, i + 1, i + len(text)))
    return answer


BASELINES: dict[str, Callable[[Place, list[str], Lines], Answer]] = {
    "exists": exists,
    "same-line": same_line,
    "first-match": first_match,
}


def ask_baseline(
    cases: Sequence[Case], old: Tree, new: Tree, name: str
) -> tuple[dict[str, Answer], float]:
    before = stripped(old)
    began = time.perf_counter()
    after, answers = stripped(new), {}
    for case in cases:
        text = before[case.cite.path][case.cite.start - 1 : case.cite.end]
        answers[case.id] = BASELINES[name](case.cite, text, after)
    return answers, time.perf_counter() - began
