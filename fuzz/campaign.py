"""Run one target, and keep the shortest input for each way in which it fails."""

import traceback
from pathlib import Path
from time import thread_time
from typing import NamedTuple

from fuzz.caps import MAX_INPUT_CPU_SECONDS, OutOfTime, cpu_cap
from fuzz.mutating import Mutator, Stretch
from fuzz.target import Target
from lorebus.errors import LorebusError

# Each is four times the last, and the longest is within the limit on citations.
STRETCH_CHARS = (1_500, 6_000, 24_000, 96_000)
# Linear work takes four times as long at the next length, and quadratic work sixteen times.
SUSPECT_GROWTH = 6
MUTANTS_PER_STRETCH = 5
MAX_PROBLEM_CHARS = 200

_OUR_PACKAGES = {"lorebus", "lorebus_services", "targets"}


class Finding(NamedTuple):
    problem: str
    # Python for the input, since a long one is mostly repetition.
    source: str


class Campaign:
    def __init__(self, target: Target, seed: int, cap_seconds: float = MAX_INPUT_CPU_SECONDS):
        self.executions = 0
        # By the kind of error, and the line of ours that it came from.
        self.findings: dict[str, Finding] = {}
        self._check, self._cap_seconds = target.check, cap_seconds
        self._mutator = Mutator(target, seed)

    def run_for(self, cpu_seconds: float) -> None:
        end = thread_time() + cpu_seconds
        while thread_time() < end:
            self.try_mutants(MUTANTS_PER_STRETCH)
            self.try_stretch(self._mutator.stretch())

    def try_mutants(self, count: int) -> None:
        for _ in range(count):
            text = self._mutator.mutant()
            self._passes(text, ascii(text))

    def try_stretch(self, stretch: Stretch) -> None:
        """Long inputs are costly, so one grows only while its time grows faster than it does."""
        last_seconds = 0.0
        for chars in STRETCH_CHARS:
            start = thread_time()
            passes = self._passes(stretch.to(chars), stretch.source(chars))
            seconds = thread_time() - start
            if not passes or seconds < SUSPECT_GROWTH * last_seconds:
                return
            last_seconds = seconds

    def _passes(self, text: str, source: str) -> bool:
        self.executions += 1
        try:
            with cpu_cap(self._cap_seconds):
                self._check(text)
        except LorebusError:
            pass
        except (Exception, OutOfTime) as error:
            self._keep(error, source)
            return False
        return True

    def _keep(self, error: BaseException, source: str) -> None:
        frames = traceback.extract_tb(error.__traceback__)
        ours = [each for each in frames if _OUR_PACKAGES & {*Path(each.filename).parts[-4:]}]
        frame = (ours or frames)[-1]
        key = f"{type(error).__name__} at {Path(frame.filename).name}:{frame.lineno}"
        if key not in self.findings or len(source) < len(self.findings[key].source):
            self.findings[key] = Finding(ascii(str(error))[:MAX_PROBLEM_CHARS], source)
