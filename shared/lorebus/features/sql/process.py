"""Run one SQL job in a process of its own, and say why if it fails.

The process ends when its input does, so it cannot outlive its parent. Loading DuckDB takes as long
as all the rest of a command, so the process can be started ahead.
"""

import asyncio
import atexit
import math
import os
import pickle
import signal
import subprocess
import sys
from contextlib import suppress
from typing import Any

from lorebus.errors import Refused, Unavailable
from lorebus.features.sql.job import Job, Outcome, QueryLimits, WriteViews

_MODULE = "lorebus_services.projector.sql"
NICENESS = 5

LOWER_PRIORITY_AFTER_SECONDS = 2.0
MAX_QUERY_CHARS = 1_000_000
LEAST = QueryLimits(seconds=0.001, memory_megabytes=64, rows=1, result_megabytes=1)
MOST = QueryLimits(seconds=10**6, memory_megabytes=10**7, rows=10**12, result_megabytes=10**7)

# How a process ends when it is refused memory at a place where it cannot say so.
_CRASHES = (-signal.SIGABRT, -signal.SIGSEGV, -signal.SIGKILL)


async def run(process: "QueryProcess", job: Job) -> Any:
    """Return a job's result. Both ends of the pipe are ours, and pickle keeps DuckDB's types."""
    try:
        asked = pickle.dumps(job)
    except (pickle.PicklingError, TypeError, AttributeError) as error:
        raise Refused(f"A parameter is no value: {error}.\nGive text, numbers or times.") from error
    timer = asyncio.get_running_loop().call_later(
        LOWER_PRIORITY_AFTER_SECONDS, process.lower_priority
    )
    try:
        answer, status = await asyncio.to_thread(process.ask, asked)
    finally:
        timer.cancel()
    limits = None if isinstance(job.work, WriteViews) else job.work.limits
    if not answer:
        raise _why_it_ended(status, limits)
    return _value_of(await asyncio.to_thread(pickle.loads, answer), limits or QueryLimits())


class QueryProcess:
    def __init__(self) -> None:
        # -P, and a folder of our own, keep a repository's files from being imported as ours.
        self._child = subprocess.Popen(
            [sys.executable, "-P", "-m", _MODULE],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            cwd="/",
            process_group=0,
        )

    def ask(self, job: bytes) -> tuple[bytes, int]:
        """Wait for the answer. With none, return the status that the process ended with."""
        assert self._child.stdin and self._child.stdout
        with suppress(OSError, ValueError):
            self._child.stdin.write(job)
            self._child.stdin.flush()
            size = int.from_bytes(self._child.stdout.read(8))
            if size and len(answer := self._child.stdout.read(size)) == size:
                return answer, 0
        return b"", self._child.wait()

    def lower_priority(self) -> None:
        """Let recall have the processor first. By its group, as that reaches all its threads."""
        with suppress(OSError):
            if self._child.poll() is None:
                os.setpriority(os.PRIO_PGRP, self._child.pid, NICENESS)

    def end(self) -> None:
        self._child.kill()
        with suppress(OSError), self._child:
            pass


_waiting: list[QueryProcess] = []


def start_ahead() -> None:
    _waiting.append(QueryProcess())
    atexit.register(_waiting[-1].end)


def take_process() -> QueryProcess:
    return _waiting.pop() if _waiting else QueryProcess()


class SnapshotGone(Unavailable):
    def __init__(self) -> None:
        super().__init__("The snapshot was removed each time before it was read.\nTry again.")


def checked_limits(limits: QueryLimits | None) -> QueryLimits:
    limits = limits or QueryLimits()
    for name, given, least, most in zip(limits._fields, limits, LEAST, MOST, strict=True):
        if math.isnan(given) or not least <= given <= most:
            raise Refused(f"The limit of {name} is {given}.\nGive one from {least:,} to {most:,}.")
    return limits


def checked_query(query: str) -> str:
    if len(query) > MAX_QUERY_CHARS:
        raise Refused(f"A query has at most {MAX_QUERY_CHARS:,} characters.\nShorten this one.")
    if "\0" in query or query.encode(errors="replace").decode() != query:
        raise Refused("The query is not text.\nWrite it in UTF-8, with chr(0) for a zero byte.")
    return query.removeprefix("\ufeff")


def _why_it_ended(status: int, limits: QueryLimits | None) -> Exception:
    if limits and status == -signal.SIGALRM:
        return _stopped(f"ran for {limits.seconds:g} s", "--max-seconds")
    if limits and status in _CRASHES:
        return _stopped(f"crashed, which {limits.memory_megabytes:,} MB may cause", "--max-memory")
    return Unavailable(f"DuckDB's process ended with status {status}.\nRun `lorebus doctor`.")


def _value_of(outcome: Outcome, limits: QueryLimits) -> Any:
    match outcome.kind:
        case "gone":
            raise SnapshotGone
        case "refused":
            raise Refused(outcome.value)
        case "unavailable":
            raise Unavailable(outcome.value)
        case "memory":
            raise _stopped(f"needs over {limits.memory_megabytes:,} MB of memory", "--max-memory")
        case "rows":
            raise _stopped(f"gives over {limits.rows:,} rows", "--max-rows")
        case "size":
            raise _stopped(f"gives over {limits.result_megabytes:,} MB", "--max-size")
    return outcome.value


def _stopped(did: str, flag: str) -> Refused:
    return Refused(f"The query was stopped: it {did}.\nNarrow it, or raise the limit with {flag}.")
