"""Give a nats-server of a supported series, and fill the user's cache if there is none."""

import errno
import os
from collections.abc import Callable
from pathlib import Path

from lorebus.errors import Unavailable
from lorebus.log.server_versions import OLDEST_SUPPORTED, dotted
from lorebus_services.node.nats_program import cache
from lorebus_services.node.nats_program.command import StepFailed
from lorebus_services.node.nats_program.find import SETTING, find_nats_server
from lorebus_services.node.nats_program.program import NatsProgram, examine

# apt's lists take most of it, and are deleted afterwards.
ROOM_NEEDED_MEGABYTES = 200

_NO_ROOM = (errno.ENOSPC, errno.EDQUOT)


class NotFetched(Unavailable):
    def __init__(self, failures: list[str]) -> None:
        tried = "".join(f"  - {failure}\n" for failure in failures)
        # Other programs report a full disk only in words.
        if any(os.strerror(code) in tried for code in _NO_ROOM):
            remedy = f"Free {ROOM_NEEDED_MEGABYTES} MB on the disk of {cache.cache_folder()}"
        else:
            remedy = "Put that right"
        super().__init__(
            f"lorebus needs nats-server and could not fetch it. It tried:\n{tried}"
            f"{remedy} and try again, or install nats-server {dotted(OLDEST_SUPPORTED)} or newer "
            f"yourself and put it on PATH or name it in {SETTING}."
        )


def fetch_nats_server(
    say: Callable[[str], None], *, releases_url: str | None = None
) -> NatsProgram:
    """Return the nats-server to run. If there is none, or an outdated one, fetch one first.

    An outdated one that syncs each write is returned only if no source has a better one.
    `say` gets a sentence for each step. `releases_url` replaces the makers' download address.
    """
    if (found := find_nats_server()) and _will_do(found):
        return found
    try:
        with cache.locked_cache(say):
            found = find_nats_server()  # Another process may just have fetched it.
            return found if found and _will_do(found) else _fetch(found, say, releases_url)
    except OSError as error:
        return _settle_for(found, [f"writing to {cache.cache_folder()}: {error.strerror}"], say)


def _will_do(program: NatsProgram) -> bool:
    return program.is_supported or bool(os.environ.get(SETTING)) or cache.has_failed_lately()


def _fetch(
    best: NatsProgram | None, say: Callable[[str], None], releases_url: str | None
) -> NatsProgram:
    # Imported late: HTTP and tar are slow to load, and most runs find a program.
    from lorebus_services.node.nats_program.sources import available_sources

    failures = []
    for source in available_sources(releases_url):
        say(f"Fetching nats-server from {source.name}. This happens once and needs no root.")
        try:
            best = _install_if_newer(source.unpack, best)
        except (StepFailed, OSError) as error:
            failures.append(f"{source.name}: {error}")
            continue
        if best.is_supported:
            say(f"nats-server {dotted(best.version)} is now at {best.path}.")
            return best
        failures.append(f"{source.name}: it has nothing newer than {dotted(best.version)}")
    if best:
        cache.note_failure()
    return _settle_for(best, failures, say)


def _install_if_newer(unpack: Callable[[Path], Path], best: NatsProgram | None) -> NatsProgram:
    with cache.scratch_folder() as folder:
        program = examine(unpack(folder))
        if best and best.version >= program.version:
            return best
        return program._replace(path=cache.keep(program.path))


def _settle_for(
    outdated: NatsProgram | None, failures: list[str], say: Callable[[str], None]
) -> NatsProgram:
    if outdated is None:
        raise NotFetched(failures)
    say(
        f"Using nats-server {dotted(outdated.version)} at {outdated.path}. It syncs each write, "
        f"but its makers no longer support it. No newer one was in reach ({'; '.join(failures)})."
    )
    return outdated
