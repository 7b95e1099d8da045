"""Copies of a view's file, for queries. Each holds one repository, and never changes.

Invariants:

* A snapshot's name says all that decides its rows, so one that exists can be used again.
* It is made in a folder of its own, and moved out only if nothing was erased meanwhile. An
  erasure that is folded after that finds it where it lies.
"""

import asyncio
import errno
import os
import shutil
import subprocess
import tempfile
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import NamedTuple

from lorebus.base.home import Home
from lorebus.domain.ids import derived_id
from lorebus.errors import DiskTrouble, Unavailable
from lorebus.node_api.protocol import Progress
from lorebus.node_api.questions.log import Cut
from lorebus_services.projector import log_copy
from lorebus_services.projector.log_copy import Extent, extent_of
from lorebus_services.projector.projection import Projection
from lorebus_services.projector.view_file import ViewDamaged, ViewFile

ATTEMPTS = 5
# Of each repository: those of its present, which the next event outdates, and of its past.
MAX_KEPT = {"present": 2, "past": 6}
UNUSED_SECONDS = 3_600.0


class Snapshot(NamedTuple):
    path: Path
    # The time of its last event, if it was asked for by position.
    ends_at: datetime | None


class _Outdated(Exception):
    """An erasure came between, or an event that changes what the cut keeps."""


class SnapshotStore:
    def __init__(self, home: Home) -> None:
        self._root = home.snapshots
        self._turns: defaultdict[tuple[Path, bool], asyncio.Lock] = defaultdict(asyncio.Lock)

    async def take(self, projection: Projection, cut: Cut | None, progress: Progress) -> Snapshot:
        for _ in range(ATTEMPTS):
            with suppress(_Outdated):
                return await self._take(projection, cut, progress)
        raise Unavailable("An erasure or an undo is under way.\nTry again once it is through.")

    def drop(self, view: Path) -> None:
        shutil.rmtree(self._root / view.stem, ignore_errors=True)

    def prune(self) -> None:
        """Delete old snapshots, blocking. A query that has one open goes on reading it."""
        for folder in self._root.glob("*"):
            with suppress(OSError):
                _prune(folder)

    async def _take(self, projection: Projection, cut: Cut | None, progress: Progress) -> Snapshot:
        if (await projection.current(progress)).is_outdated:
            raise _Outdated
        projection.require_read_right()
        writer = _SnapshotWriter(projection, self._root / projection.file.path.stem, progress)
        await projection.compact()
        extent = await projection.read_file(partial(extent_of, cut=cut), progress)
        async with self._turns[writer.folder, extent.is_whole]:
            writer.require_no_erasure()
            if not _touched(path := writer.path_of(extent)):
                path = await writer.make(extent, cut)
                await asyncio.to_thread(self.prune)
        if cut is None or cut.position is None:
            return Snapshot(path, None)
        ends_at = partial(log_copy.time_at, position=cut.position)
        return Snapshot(path, await projection.file.use(ends_at))


class _SnapshotWriter:
    def __init__(self, projection: Projection, folder: Path, progress: Progress) -> None:
        self.folder, self._projection, self._progress = folder, projection, progress
        self._erasures = projection.fold.erasures

    def require_no_erasure(self) -> None:
        if self._projection.fold.erasures != self._erasures:
            raise _Outdated

    def path_of(self, extent: Extent) -> Path:
        kind = "present" if extent.is_whole else "past"
        return self.folder / f"{kind}-{derived_id(extent.key, str(self._erasures))}.duckdb"

    async def make(self, extent: Extent, cut: Cut | None) -> Path:
        with self._scratch_folder() as scratch:
            new, use = scratch / "new.duckdb", self._projection.file.use
            if cut and not extent.is_whole:
                await self._projection.rewind(cut, self._note_progress, new)
                if await use(partial(extent_of, cut=cut)) != extent:
                    raise _Outdated
            else:
                self._progress("Making a snapshot", 0, 0)
                extent = await use(partial(_copy, cut=cut, target=new))
            self.require_no_erasure()
            return new.replace(self.path_of(extent))

    def _note_progress(self, what: str, done: int, total: int) -> None:
        self.require_no_erasure()
        self._progress(what, done, total)

    @contextmanager
    def _scratch_folder(self) -> Iterator[Path]:
        """Give a folder to write in. An erasure in any repository may remove it meanwhile."""
        try:
            self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            with tempfile.TemporaryDirectory(
                prefix=f"making-{os.getpid()}-", dir=self.folder, ignore_cleanup_errors=True
            ) as folder:
                yield Path(folder)
        except (ViewDamaged, FileNotFoundError) as error:
            raise _Outdated from error
        except OSError as error:
            raise DiskTrouble(self.folder, error) from error


def _copy(file: ViewFile, cut: Cut | None, target: Path) -> Extent:
    """Copy the file with `cp`: if this process opened and closed it, DuckDB's lock would go."""
    if not (extent := extent_of(file, cut)).is_whole:
        raise _Outdated
    file.run("CHECKPOINT")
    command = [shutil.which("cp") or "/bin/cp", str(file.path), str(target)]
    done = subprocess.run(command, capture_output=True, env={"LC_ALL": "C"}, check=False)
    if done.returncode:
        said = done.stderr.decode(errors="replace").strip()
        codes = (each for each in errno.errorcode if said.endswith(os.strerror(each)))
        raise OSError(next(codes, errno.EIO), said)
    return extent


def _touched(path: Path) -> bool:
    with suppress(OSError):
        os.utime(path)
        return True
    return False


def _prune(folder: Path) -> None:
    for scratch in folder.glob("making-*"):
        if not scratch.name.startswith(f"making-{os.getpid()}-"):
            shutil.rmtree(scratch, ignore_errors=True)
    for kind, most in MAX_KEPT.items():
        used = sorted(((p.stat().st_mtime, p) for p in folder.glob(f"{kind}-*")), reverse=True)
        for rank, (used_at, path) in enumerate(used):
            if rank >= most or time.time() - used_at > UNUSED_SECONDS:
                path.unlink()
