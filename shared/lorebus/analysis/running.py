"""Have a job done in a process of its own, and say why if it is not."""

import asyncio
import math
import pickle
import signal
from typing import Any

from lorebus.analysis.job import Job, Outcome, QueryLimits, WriteViews
from lorebus.analysis.process import QueryProcess
from lorebus.errors import Refused, Unavailable

GIVE_WAY_AFTER_SECONDS = 2.0
MAX_QUERY_CHARS = 1_000_000
LEAST = QueryLimits(seconds=0.001, memory_megabytes=64, rows=1, result_megabytes=1)
MOST = QueryLimits(seconds=10**6, memory_megabytes=10**7, rows=10**12, result_megabytes=10**7)

# How a process ends when it is refused memory at a place where it cannot say so.
_CRASHES = (-signal.SIGABRT, -signal.SIGSEGV, -signal.SIGKILL)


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


async def run(process: QueryProcess, job: Job) -> Any:
    """Both ends of the pipe are this program, and pickle keeps DuckDB's many types as they are."""
    try:
        asked = pickle.dumps(job)
    except (pickle.PicklingError, TypeError, AttributeError) as error:
        raise Refused(f"A parameter is no value: {error}.\nGive text, numbers or times.") from error
    timer = asyncio.get_running_loop().call_later(GIVE_WAY_AFTER_SECONDS, process.give_way)
    try:
        answer, status = await asyncio.to_thread(process.ask, asked)
    finally:
        timer.cancel()
    limits = None if isinstance(job.work, WriteViews) else job.work.limits
    if not answer:
        raise _why_it_ended(status, limits)
    return _value_of(await asyncio.to_thread(pickle.loads, answer), limits or QueryLimits())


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
