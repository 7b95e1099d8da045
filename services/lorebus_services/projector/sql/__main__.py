"""Read a job, answer it, and wait to be ended."""

import os
import pickle
import resource
import signal
import sys
import threading
from typing import BinaryIO

import duckdb

from lorebus.features.sql.job import Job, Outcome, QueryLimits, Read, WriteResult, WriteViews
from lorebus_services.projector.sql.queries import table, write_result, write_views
from lorebus_services.projector.sql.sandbox import MEGABYTE, Stopped, explained, open_snapshots

# Python, DuckDB's code and the stacks of its threads, none of which DuckDB counts.
BASE_MEGABYTES = 256


def main() -> None:
    answers = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # Whatever DuckDB may print is no part of the answer.
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    job: Job = pickle.load(sys.stdin.buffer)
    threading.Thread(target=_end_with_parent, daemon=True).start()
    if not isinstance(job.work, WriteViews):
        _confine(job.work.limits)
    _send(answers, _answer(job))
    os._exit(0)


def _end_with_parent() -> None:
    os.read(0, 1)
    os._exit(1)


def _confine(limits: QueryLimits) -> None:
    """Have the kernel enforce the limits. DuckDB's own miss what one function call takes."""
    most = (limits.memory_megabytes + BASE_MEGABYTES) * MEGABYTE
    _lower(resource.RLIMIT_DATA, most)
    _lower(resource.RLIMIT_FSIZE, limits.result_megabytes * MEGABYTE)
    signal.signal(signal.SIGALRM, signal.SIG_DFL)
    signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGALRM])
    signal.setitimer(signal.ITIMER_REAL, limits.seconds)


def _lower(kind: int, most: int) -> None:
    _, hard = resource.getrlimit(kind)
    if hard == resource.RLIM_INFINITY or most < hard:
        resource.setrlimit(kind, (int(most), hard))


def _answer(job: Job) -> bytes:
    try:
        return pickle.dumps(Outcome("done", _do(job)))
    except Stopped as stopped:
        return pickle.dumps(stopped.outcome)
    except (duckdb.Error, MemoryError, ArithmeticError, RecursionError, ValueError) as error:
        return pickle.dumps(explained(error))


def _do(job: Job) -> object:
    db = open_snapshots(job)
    match job.work:
        case Read(queries, parameters, limits):
            return [table(db, query, parameters, limits) for query in queries]
        case WriteResult():
            return write_result(db, job.work)
        case WriteViews():
            return write_views(db, job.work, job.moment)


def _send(answers: BinaryIO, answer: bytes) -> None:
    signal.setitimer(signal.ITIMER_REAL, 0)
    answers.write(len(answer).to_bytes(8))
    answers.write(answer)
    answers.flush()


main()
