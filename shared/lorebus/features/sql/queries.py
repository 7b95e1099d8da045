"""Run queries on snapshots. The node makes those, and a process of the caller's reads them."""

import asyncio
import os
import stat
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from datetime import datetime
from pathlib import Path
from typing import Any, NamedTuple

from lorebus.checkout.missed_hooks import missed_hooks
from lorebus.checkout.worktrees import NotARepository
from lorebus.draft import checked_choice
from lorebus.errors import Refused, Unavailable
from lorebus.features.sql.job import (
    VIEWS,
    Job,
    Parameters,
    QueryLimits,
    Read,
    SnapshotFormat,
    Table,
    Work,
    WriteResult,
    WriteViews,
)
from lorebus.features.sql.process import (
    SnapshotGone,
    checked_limits,
    checked_query,
    run,
    take_process,
)
from lorebus.features.sql.rows import Rows, Stats, Worth, Written
from lorebus.features.sql.stats import COUNTS, FIGURES, LISTS, WORTH
from lorebus.memory.raw_log import cut_at
from lorebus.memory.workspace import Workspace
from lorebus.node_api.questions.log import Snapshots, TakeSnapshots

ATTEMPTS = 5


class QueryScope(NamedTuple):
    """Which history a query sees."""

    as_of: datetime | int | None
    all_repos: bool


async def sql(
    workspace: Workspace,
    scope: QueryScope,
    query: str,
    parameters: Parameters,
    limits: QueryLimits | None,
) -> Rows:
    work = Read([checked_query(query)], _plain(parameters), checked_limits(limits))
    (table,), taken = await _run_on_snapshots(workspace, scope, work)
    return Rows(columns=table.columns, types=table.types, rows=_rows(table), notice=taken.notice)


async def sql_to_parquet(
    workspace: Workspace,
    scope: QueryScope,
    query: str,
    parameters: Parameters,
    limits: QueryLimits | None,
    path: Path,
) -> Written:
    query, parameters, limits = checked_query(query), _plain(parameters), checked_limits(limits)
    path = Path(os.path.realpath(path))
    _require_plain_file(path)
    with _staging_for(path) as folder:
        work = WriteResult(query, parameters, limits, str(folder / "result"))
        count, taken = await _run_on_snapshots(workspace, scope, work)
        (folder / "result").replace(path)
    return _written(path, {"result": count}, taken)


async def snapshot(
    workspace: Workspace,
    scope: QueryScope,
    path: Path,
    format: SnapshotFormat | None,
    *,
    replace: bool,
) -> Written:
    format = format or ("parquet" if _names_a_folder(path) else "duckdb")
    checked_choice("format", format, SnapshotFormat)
    files = {f"{view}.parquet": path / f"{view}.parquet" for view in VIEWS}
    targets = files if format == "parquet" else {"views.duckdb": path}
    if not replace and (there := next(filter(os.path.lexists, targets.values()), None)):
        raise Refused(f"{there} exists already.\nGive another path, or replace it with --force.")
    for target in targets.values():
        _require_plain_file(target)
    with _staging_for(path) as folder:
        counts, taken = await _run_on_snapshots(workspace, scope, WriteViews(format, str(folder)))
        for name, target in targets.items():
            target.parent.mkdir(exist_ok=True)
            Path(f"{target}.wal").unlink(missing_ok=True)  # It would be played into the new file.
            (folder / name).replace(target)
    return _written(path, counts, taken)


async def stats(workspace: Workspace, scope: QueryScope, limits: QueryLimits | None) -> Stats:
    queries = {"figures": FIGURES, "worth": WORTH, **COUNTS, **LISTS}
    work = Read(list(queries.values()), (), checked_limits(limits))
    answers, taken = await _run_on_snapshots(workspace, scope, work)
    tables = dict(zip(queries, answers, strict=True))
    fields = _rows(tables["figures"])[0]
    fields |= {name: dict(tables[name].rows) for name in COUNTS}
    fields |= {name: _rows(tables[name]) for name in LISTS}
    missed = await asyncio.to_thread(_hooks_missed, workspace, scope, taken.moment)
    fields["worth"] = Worth(**_rows(tables["worth"])[0], hooks_missed=missed)
    return Stats(repos=list(taken.paths), as_of=taken.moment, notice=taken.notice, **fields)


def _hooks_missed(workspace: Workspace, scope: QueryScope, moment: datetime) -> int:
    with suppress(NotARepository):  # The repository was given by its name.
        folder = None if scope.all_repos else workspace.checkout.root
        return sum(each.at <= moment for each in missed_hooks(workspace.home, folder))
    return 0


def _names_a_folder(path: Path) -> bool:
    with suppress(OSError):
        return path.suffix in ("", ".parquet") or path.is_dir()
    return False


def _require_plain_file(path: Path) -> None:
    """Refuse a device or a pipe, which replacing the file would do away with."""
    with suppress(OSError):
        if not stat.S_ISREG(path.stat().st_mode):
            raise Refused(f"{path} is no plain file.\nGive the name of one.")


@contextmanager
def _staging_for(path: Path) -> Iterator[Path]:
    """Make a folder beside the path, so that nothing appears there until it is whole."""
    try:
        beside = path.absolute() if path.is_dir() else path.absolute().parent
        with tempfile.TemporaryDirectory(prefix=".lorebus-", dir=beside) as folder:
            yield Path(folder)
    except OSError as error:
        raise Unavailable(f"Cannot write {path}: {error.strerror}.\nGive another path.") from error


async def _run_on_snapshots(
    workspace: Workspace, scope: QueryScope, work: Work
) -> tuple[Any, Snapshots]:
    """Have the work done, asking again if an erasure or a busy log removed a snapshot."""
    for _ in range(ATTEMPTS):
        process = take_process()
        try:
            taken = await workspace.view.ask(_snapshot_question(workspace, scope))
            with suppress(SnapshotGone):
                return await run(process, Job([*taken.paths.values()], taken.moment, work)), taken
        finally:
            process.end()
    raise SnapshotGone


def _snapshot_question(workspace: Workspace, scope: QueryScope) -> TakeSnapshots:
    cut = None if scope.as_of is None else cut_at(scope.as_of)
    if scope.all_repos and cut and cut.time is None:
        raise Refused("A position belongs to one repository's log.\nWith --all, give a time.")
    return TakeSnapshots(None if scope.all_repos else workspace.repo, workspace.now(), cut)


def _plain(parameters: Parameters) -> Parameters:
    if isinstance(parameters, Mapping):
        return dict(parameters)
    return [parameters] if isinstance(parameters, str | bytes) else list(parameters)


def _rows(table: Table) -> list[dict[str, Any]]:
    return [dict(zip(table.columns, row, strict=True)) for row in table.rows]


def _written(path: Path, tables: dict[str, int], taken: Snapshots) -> Written:
    return Written(
        path=str(path.absolute()),
        tables=tables,
        repos=list(taken.paths),
        as_of=taken.moment,
        notice=taken.notice,
    )
