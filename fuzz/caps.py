"""Stop an input that takes too much time or memory."""

import resource
import signal
from collections.abc import Iterator
from contextlib import contextmanager, suppress

MAX_INPUT_CPU_SECONDS = 1.0
MAX_PROCESS_BYTES = 2**30


class OutOfTime(BaseException):
    """No `except Exception` in a parser can swallow it."""


@contextmanager
def cpu_cap(seconds: float) -> Iterator[None]:
    """CPU time, so that a busy machine makes no findings. It interrupts a pattern too."""

    def stop(*_: object) -> None:
        raise OutOfTime(f"over {seconds:g} s of CPU time")

    previous = signal.signal(signal.SIGPROF, stop)
    signal.setitimer(signal.ITIMER_PROF, seconds)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)
        signal.signal(signal.SIGPROF, previous)


def cap_memory() -> None:
    with suppress(ValueError):  # macOS has no such limit, and a lower one may be set already.
        resource.setrlimit(resource.RLIMIT_AS, (MAX_PROCESS_BYTES, MAX_PROCESS_BYTES))
