"""The timed rows. Contenders take turns at each input, so that a busy machine slows all alike.

No query is asked twice, and every answer has five results. lorebus searches by meaning and verifies
each citation, in a fresh copy of the checkout. mem0 does a dense search only.
"""

import random
import subprocess
import sys
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from itertools import islice
from statistics import median
from typing import TypeVar

from benchmarks.drift.cases import BenchError
from benchmarks.peers.client import Answer, Call, Client
from benchmarks.peers.contender import Contender
from benchmarks.peers.corpus import RESULTS, corpus
from benchmarks.peers.figures import BARE_PYTHON, Timings
from benchmarks.peers.memories import Memory
from benchmarks.peers.ours import Lorebus
from benchmarks.peers.stores import outcome_of, store
from benchmarks.scratch import seconds

STARTS = 5
PROCESSES = 15
PATHS = 40
QUERIES = 130
CHECKED_QUERIES = 40
NEW_FACTS = 150
NEAR_FACTS = 60

Item = TypeVar("Item")


class Race:
    """The contenders, lorebus first, and the inputs, each of which is used only once."""

    def __init__(self, contenders: Sequence[Contender], share: float = 1) -> None:
        self.contenders, self.ours, self._share = contenders, contenders[0], share
        self._finder = corpus().finder
        inputs = ("new", "near", "queries", "paths", "words")
        self._inputs = {name: iter(getattr(corpus(), name)) for name in inputs}

    def take(self, name: str, count: int) -> list:
        if len(taken := list(islice(self._inputs[name], count))) < count:
            raise BenchError(f"The corpus has too few {name}.")
        return taken

    def rounds(self, most: int) -> int:
        return max(round(most * self._share), min(most, 3))

    def found_in(self, answer: str) -> list[Memory]:
        if "by keyword only" in answer:
            raise BenchError(f"lorebus did not search by meaning: {answer[:300]}")
        return self._finder.found_in(answer)

    def search(self, contender: Contender, call: Call, client: Client | None = None) -> Answer:
        answer = (client or contender.client).call(*call)
        self.found_in(answer.text)
        return answer

    def warm_up(self) -> None:
        """Connect, and load what is loaded late."""
        (query,), (fact,) = self.take("queries", 1), self.take("new", 1)
        for contender in self.contenders:
            self.search(contender, contender.search(query, RESULTS))
            store(contender, fact)
            contender.settle()


def by_meaning(race: Race, count: int = QUERIES) -> Timings:
    contenders = [each for each in race.contenders if each.searches_by_meaning]
    queries = race.take("queries", race.rounds(count))
    return _searches(race, contenders, queries, lambda each, query: each.search(query, RESULTS))


def by_meaning_once_checked(race: Race) -> Timings:
    """The checkout is a fresh copy, so until now most citations were seen for the first time."""
    took = race.ours.client.call("recall_memories", {"needs_review": True}).seconds
    timings = by_meaning(race, CHECKED_QUERIES)
    return timings._replace(note=f"checking all took {took:.1f} s; {timings.note}")


def by_path(race: Race) -> Timings:
    """No peer searches by path, so those that search by keyword look for one word."""

    def ask(contender: Contender, path_and_word: tuple[str, str]) -> Call:
        if isinstance(contender, Lorebus):
            return contender.search_path(path_and_word[0], RESULTS)
        return contender.search(path_and_word[1], RESULTS)

    contenders = [race.ours, *(each for each in race.contenders if not each.searches_by_meaning)]
    count = race.rounds(PATHS)
    inputs = list(zip(race.take("paths", count), race.take("words", count), strict=True))
    return _searches(race, contenders, inputs, ask)


def new_facts(race: Race) -> Timings:
    return _stores(race, race.take("new", race.rounds(NEW_FACTS)))


def near_facts(race: Race) -> Timings:
    return _stores(race, race.take("near", race.rounds(NEAR_FACTS)))


def first_results(race: Race) -> Timings:
    """From the start of the process. An answer that holds no memory is not counted."""
    taken, count = defaultdict(list), race.rounds(STARTS)
    inputs = list(zip(race.take("queries", count), race.take("words", count), strict=True))
    for contender in race.contenders:
        contender.stop()
    for (query, word), order in _in_turns(inputs, race.contenders):
        for contender in order:
            call = contender.search(query if contender.searches_by_meaning else word, RESULTS)
            began = time.perf_counter()
            answer = contender.client.call(*call)
            took = time.perf_counter() - began
            contender.stop()
            taken[contender.name] += [took] if race.found_in(answer.text) else []
    return Timings(taken)


def whole_processes(race: Race) -> Timings:
    def timed(*command: str) -> tuple[float, list[Memory]]:
        said, place = [], {"cwd": race.ours.repo, "env": race.ours.environment()}
        took = seconds(lambda: said.append(subprocess.check_output(command, text=True, **place)))
        return took, race.found_in(said[0])

    taken, program = defaultdict(list), str(race.ours.programs / "lorebus")
    for query in race.take("queries", race.rounds(PROCESSES)):
        took, found = timed(program, "recall", query, "--limit", str(RESULTS))
        taken[race.ours.name] += [took] if found else []
        taken[BARE_PYTHON].append(timed(sys.executable, "-c", "pass")[0])
    return Timings(taken)


def _searches(
    race: Race,
    contenders: Sequence[Contender],
    inputs: Sequence[Item],
    ask: Callable[[Contender, Item], Call],
) -> Timings:
    """A round counts only if every contender gave a full answer: fewer results are less work."""
    taken, short = defaultdict(list), Counter()
    for item, order in _in_turns(inputs, contenders):
        answers = {each.name: race.search(each, ask(each, item)) for each in order}
        counts = {name: len(race.found_in(answer.text)) for name, answer in answers.items()}
        short.update(odd := [name for name, count in counts.items() if count != RESULTS])
        for contender in () if odd else contenders:
            taken[contender.name].append(answers[contender.name].seconds)
    return Timings(taken, f"left out, with other than {RESULTS} results: {_listed(short)}")


def _stores(race: Race, facts: Sequence[Memory]) -> Timings:
    taken, outcomes = defaultdict(list), defaultdict(list)
    for fact, order in _in_turns(facts, race.contenders):
        for contender in order:
            answer = store(contender, fact)
            taken[contender.name].append(answer.seconds)
            if contender is race.ours:
                outcomes[outcome_of(answer)].append(1000 * answer.seconds)
    said = (f"{name} {len(ms)} (p50 {median(ms):.0f} ms)" for name, ms in sorted(outcomes.items()))
    return Timings(taken, f"lorebus said: {', '.join(said)}")


def _in_turns(
    inputs: Sequence[Item], contenders: Sequence[Contender]
) -> Iterator[tuple[Item, list[Contender]]]:
    """In a seeded order, so that nobody always follows another's background work."""
    rng = random.Random(1)
    return ((item, rng.sample(contenders, len(contenders))) for item in inputs)


def _listed(counts: Counter) -> str:
    return ", ".join(f"{name} {count}" for name, count in counts.most_common()) or "none"
