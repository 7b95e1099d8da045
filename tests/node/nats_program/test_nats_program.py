"""Finding and fetching nats-server. Shell scripts stand in for programs, loopback for GitHub."""

import errno
import hashlib
import io
import os
import platform
import shlex
import subprocess
import sys
import tarfile
import threading
import time
from collections.abc import Iterator
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

from lorebus.errors import Unavailable
from lorebus_services.node.nats_program import (
    NatsProgram,
    fetch,
    fetch_nats_server,
    find_nats_server,
    program,
    sources,
)

pytestmark = pytest.mark.server

ARCHIVE = sources.archive_name(platform.system(), platform.machine())
MEMBER = f"{ARCHIVE.removesuffix('.tar.gz')}/nats-server"
WAIT_SECONDS = 60


def script(path: Path, body: str) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"#!/bin/sh\nPATH=/usr/bin:/bin\n{body}\n")
    path.chmod(0o755)
    return path


def nats_server(folder: Path, version: str) -> Path:
    return script(folder / "nats-server", f"echo 'nats-server: v{version}'")


def archive(version: str = "2.15.1", member: str = MEMBER) -> bytes:
    content = f"#!/bin/sh\necho 'nats-server: v{version}'\n".encode()
    entry = tarfile.TarInfo(member)
    entry.size = len(content)
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w:gz") as tar:
        tar.addfile(entry, io.BytesIO(content))
    return packed.getvalue()


def in_cache() -> set[str]:
    return {path.name for path in program.cache_folder().iterdir()} - {"lock"}


class Releases(ThreadingHTTPServer):
    """The makers' download site."""

    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), Download)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.files: dict[str, bytes] = {}
        self.asked_for: list[str] = []
        self.seconds_per_byte = 0.0

    def publish(self, content: bytes) -> None:
        sums = f"{'0' * 64}  other.zip\n{hashlib.sha256(content).hexdigest()}  {ARCHIVE}\n"
        self.files = {ARCHIVE: content, "SHA256SUMS": sums.encode()}

    def fetch(self) -> NatsProgram:
        return fetch_nats_server(print, releases_url=self.url)

    def failure(self) -> str:
        with pytest.raises(Unavailable) as raised:
            self.fetch()
        assert in_cache() == set()
        return str(raised.value)


class Download(BaseHTTPRequestHandler):
    server: Releases

    def do_GET(self) -> None:
        name = self.path.removeprefix(f"/{sources.RELEASE_TAG}/")
        self.server.asked_for.append(name)
        if name not in self.server.files:
            self.send_error(404)
            return
        self.send_response(200)
        self.end_headers()
        with suppress(ConnectionError):
            for byte in self.server.files[name]:
                self.wfile.write(bytes([byte]))
                time.sleep(self.server.seconds_per_byte)


@pytest.fixture(autouse=True)
def on_path(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> Path:
    """The only folder on the PATH of a machine with no nats-server and no package manager."""
    monkeypatch.delenv("LOREBUS_NATS_SERVER", raising=False)
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "the cache"))
    monkeypatch.setenv("no_proxy", "*")
    monkeypatch.setattr(program, "SYSTEM_FOLDER", tmp_path / "sbin")
    monkeypatch.setattr(sources, "DEBIAN_KEYRING", tmp_path / "debian.gpg")
    return tmp_path / "bin"


@pytest.fixture
def releases() -> Iterator[Releases]:
    with Releases() as server:
        server.publish(archive())
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


def install_apt(
    on_path: Path, *, update: str = ":", download: str = "touch nats.deb", version: str = "2.14.5"
) -> None:
    script(on_path / "apt-get", f'case "$*" in *update) {update};; *) {download};; esac')
    packaged = shlex.quote(str(nats_server(on_path.parent / "packaged", version)))
    script(on_path / "dpkg", f'mkdir -p "$3/usr/sbin" && cp {packaged} "$3/usr/sbin"')


def test_finding_nothing_writes_nothing() -> None:
    assert find_nats_server() is None
    assert not program.cache_folder().exists()


def test_the_setting_leads_then_path_then_sbin_then_the_cache(
    tmp_path: Path, on_path: Path, monkeypatch: pytest.MonkeyPatch
) -> None:
    for folder in (program.cache_folder(), tmp_path / "sbin", on_path):
        newcomer = nats_server(folder, "2.14.0")
        assert find_nats_server() == NatsProgram(newcomer, (2, 14, 0))
    chosen = nats_server(tmp_path / "mine", "2.10.7")
    monkeypatch.setenv("LOREBUS_NATS_SERVER", "~/mine/nats-server")
    assert find_nats_server() == fetch_nats_server(print) == NatsProgram(chosen, (2, 10, 7))


def test_the_cache_does_not_move_with_the_home(
    tmp_path: Path, monkeypatch: pytest.MonkeyPatch
) -> None:
    cached = nats_server(program.cache_folder(), "2.16.0-RC.1")
    monkeypatch.setenv("LOREBUS_HOME", str(tmp_path / "elsewhere"))
    assert find_nats_server() == NatsProgram(cached, (2, 16, 0))


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("missing", "does not exist"),
        ("old", "is not a file"),
        ("plain", "is not executable"),
        ("garbage", "did not start"),
        ("other", "is not nats-server"),
        ("crashing", "failed: no libc"),
        ("old/nats-server", "version 2.9.25, which is too old"),
    ],
)
def test_a_bad_setting_is_an_error_even_with_a_good_program_on_path(
    name: str, cause: str, tmp_path: Path, on_path: Path, monkeypatch: pytest.MonkeyPatch
) -> None:
    nats_server(on_path, "2.15.1")
    nats_server(tmp_path / "old", "2.9.25")
    (tmp_path / "plain").touch()
    (tmp_path / "garbage").touch(mode=0o755)
    script(tmp_path / "other", "echo git version 2.39.5")
    script(tmp_path / "crashing", "echo no libc >&2; exit 1")
    monkeypatch.setenv("LOREBUS_NATS_SERVER", str(tmp_path / name))
    with pytest.raises(Unavailable, match=f"(?s)LOREBUS_NATS_SERVER names .*{cause}.*unset it"):
        find_nats_server()


@pytest.mark.parametrize("body", ["echo 'nats-server: v2.9.10'", "exit 1", "printf '\\377'"])
def test_an_old_or_broken_program_on_path_is_passed_over(
    body: str, tmp_path: Path, on_path: Path, monkeypatch: pytest.MonkeyPatch
) -> None:
    script(on_path / "nats-server", body)
    good = nats_server(tmp_path / "later", "2.10.27")
    monkeypatch.setenv("PATH", f"{on_path}:{good.parent}")
    assert find_nats_server() == NatsProgram(good, (2, 10, 27))


def test_a_program_that_hangs_is_passed_over(
    on_path: Path, monkeypatch: pytest.MonkeyPatch
) -> None:
    script(on_path / "nats-server", "sleep 60; echo 'nats-server: v2.15.1'")
    monkeypatch.setattr(program, "VERSION_TIMEOUT_SECONDS", 0.1)
    assert find_nats_server() is None


def test_a_checkout_cannot_supply_the_program(
    tmp_path: Path, monkeypatch: pytest.MonkeyPatch
) -> None:
    monkeypatch.chdir(nats_server(tmp_path / "checkout" / "bin", "2.15.1").parents[1])
    monkeypatch.setenv("PATH", "bin")
    assert find_nats_server() is None


def test_a_fetched_release_is_announced_and_found_from_then_on(releases: Releases) -> None:
    said: list[str] = []
    fetched = fetch_nats_server(said.append, releases_url=releases.url)
    assert fetched == find_nats_server() == NatsProgram(program.cached_path(), (2, 15, 1))
    assert "official release" in said[0]
    assert str(fetched.path) in said[-1]


def test_a_fetch_clears_what_a_killed_one_left_and_replaces_a_broken_program(
    releases: Releases,
) -> None:
    script(program.cache_folder() / "fetching-abc" / "half", "")
    script(program.cached_path(), "exit 1")
    assert releases.fetch().version == (2, 15, 1)
    assert in_cache() == {"nats-server"}


def test_an_archive_that_differs_from_its_sum_is_discarded(releases: Releases) -> None:
    releases.files[ARCHIVE] = archive("2.99.0")
    assert "does not match its SHA256SUMS" in releases.failure()


def test_an_archive_without_a_sum_is_not_downloaded(releases: Releases) -> None:
    releases.files["SHA256SUMS"] = b"<html>Sign in to use this network</html>"
    assert "SHA256SUMS does not list" in releases.failure()
    assert releases.asked_for == ["SHA256SUMS"]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"no archive", "not a readable archive"),
        (archive()[:60], "not a readable archive"),
        (archive(member="README.md"), "holds no nats-server"),
        (archive("2.8.0"), "too old"),
    ],
    ids=["garbage", "cut short", "no program", "too old"],
)
def test_a_useless_archive_leaves_nothing(content: bytes, cause: str, releases: Releases) -> None:
    releases.publish(content)
    assert cause in releases.failure()


def test_names_in_an_archive_do_not_decide_where_files_go(
    releases: Releases, tmp_path: Path
) -> None:
    releases.publish(archive(member="../../nats-server"))
    fetched = releases.fetch()
    assert list(tmp_path.rglob("nats-server")) == [fetched.path]


@pytest.mark.parametrize(
    ("limit", "value", "cause"),
    [
        ("DOWNLOAD_TIMEOUT_SECONDS", 0.1, "did not arrive within 0.1 s"),
        ("REACH_TIMEOUT_SECONDS", 0.001, "timed out"),
        ("MAX_SUMS_BYTES", 2, "larger than 2 bytes"),
    ],
)
def test_a_download_has_limits(
    limit: str, value: float, cause: str, releases: Releases, monkeypatch: pytest.MonkeyPatch
) -> None:
    releases.seconds_per_byte = 0.05
    monkeypatch.setattr(sources, limit, value)
    assert cause in releases.failure()


def test_a_machine_without_a_build_is_told_so(
    releases: Releases, monkeypatch: pytest.MonkeyPatch
) -> None:
    monkeypatch.setattr(platform, "machine", lambda: "vax")
    assert "no build for" in releases.failure()


@pytest.mark.parametrize("update", [":", "echo 'E: one source is gone' >&2; exit 100"])
def test_apt_follows_the_release_even_if_one_source_is_broken(
    update: str, releases: Releases, on_path: Path
) -> None:
    install_apt(on_path, update=update)
    releases.files.clear()
    assert releases.fetch().version == (2, 14, 5)
    assert releases.asked_for == ["SHA256SUMS"]
    assert in_cache() == {"nats-server"}


def test_apt_may_not_hang(
    releases: Releases, on_path: Path, monkeypatch: pytest.MonkeyPatch
) -> None:
    install_apt(on_path, download="sleep 60; touch nats.deb")
    releases.files.clear()
    monkeypatch.setattr(sources, "DOWNLOAD_TIMEOUT_SECONDS", 0.1)
    assert "apt-get did not finish" in releases.failure()


@pytest.mark.parametrize("version", ["2.9.10", "2.10.27", "2.12.1"])
@pytest.mark.parametrize("place", ["bin", "sbin", "the cache/lorebus/nats"])
def test_an_outdated_program_gives_way_to_the_release(
    version: str, place: str, releases: Releases, on_path: Path, tmp_path: Path
) -> None:
    install_apt(on_path)
    nats_server(tmp_path / place, version)
    assert releases.fetch() == find_nats_server() == NatsProgram(program.cached_path(), (2, 15, 1))


def test_a_program_that_cannot_sync_is_no_last_resort(releases: Releases, on_path: Path) -> None:
    nats_server(on_path, "2.9.10")
    install_apt(on_path, version="2.9.10")
    releases.files.clear()
    assert "2.9.10, which is too old" in releases.failure()


@pytest.mark.parametrize(("here", "packaged"), [("2.10.7", "2.10.27"), ("2.10.27", "2.10.7")])
def test_the_newest_outdated_program_serves_until_a_later_try_finds_better(
    here: str, packaged: str, releases: Releases, on_path: Path, monkeypatch: pytest.MonkeyPatch
) -> None:
    nats_server(program.cache_folder(), here)
    install_apt(on_path, version=packaged)
    releases.files.clear()
    said: list[str] = []
    assert fetch_nats_server(said.append, releases_url=releases.url).version == (2, 10, 27)
    assert "no longer support" in said[-1]
    releases.publish(archive())
    assert releases.fetch().version == (2, 10, 27)
    monkeypatch.setattr(fetch, "RETRY_SECONDS", 0)
    assert releases.fetch().version == (2, 15, 1)


def test_homebrew_supplies_its_bottle(releases: Releases, on_path: Path, tmp_path: Path) -> None:
    releases.files.clear()
    bottle = tmp_path / "bottle.tar.gz"
    bottle.write_bytes(archive("2.14.5", member="nats-server/2.14.5/bin/nats-server"))
    script(on_path / "brew", f'[ "$1" = fetch ] || echo {shlex.quote(str(bottle))}')
    assert releases.fetch().version == (2, 14, 5)


def test_one_message_lists_all_that_was_tried_and_what_to_do(
    releases: Releases, on_path: Path
) -> None:
    install_apt(on_path, download="echo 'E: Unable to locate package' >&2; exit 100")
    script(on_path / "brew", "echo 'Error: no bottle' >&2; exit 1")
    releases.files.clear()
    _, from_release, from_brew, from_apt, remedy = releases.failure().splitlines()
    assert "apt-get failed: E: Unable to locate package" in from_apt
    assert "brew failed: Error: no bottle" in from_brew
    assert "answered 404" in from_release
    assert "LOREBUS_NATS_SERVER" in remedy


def test_a_full_disk_is_named(releases: Releases, monkeypatch: pytest.MonkeyPatch) -> None:
    def full(descriptor: int) -> None:
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr(os, "fsync", full)
    assert f"Free 200 MB on the disk of {program.cache_folder()}" in releases.failure()


def test_apt_is_not_started_on_a_nearly_full_disk(
    releases: Releases, on_path: Path, monkeypatch: pytest.MonkeyPatch
) -> None:
    install_apt(on_path)
    releases.files.clear()
    monkeypatch.setattr(sources, "MIN_FREE_BYTES", sys.maxsize)
    assert "apt package: No space left on device" in releases.failure()


def test_a_cache_that_cannot_be_written_is_named(releases: Releases) -> None:
    script(program.cache_folder().parent, "a file where the folder should be")
    with pytest.raises(Unavailable, match=r"writing to .*: Not a directory"):
        releases.fetch()


def test_waiting_for_another_fetch_has_a_limit(
    releases: Releases, monkeypatch: pytest.MonkeyPatch
) -> None:
    monkeypatch.setattr(fetch, "LOCK_TIMEOUT_SECONDS", 0.1)
    with fetch.locked_cache(print):
        assert "Another process has been fetching" in releases.failure()


def test_eight_processes_at_once_download_once(releases: Releases) -> None:
    code = (
        "from lorebus_services.node.nats_program import fetch_nats_server as fetch;"
        f"fetch(lambda step: print(step, flush=True), releases_url={releases.url!r})"
    )
    # Held until all eight wait for it, so that they do race.
    with fetch.locked_cache(print):
        command = [sys.executable, "-c", code]
        racers = [subprocess.Popen(command, stdout=subprocess.PIPE) for _ in range(8)]
        assert all(racer.stdout and b"Waiting" in racer.stdout.readline() for racer in racers)
    for racer in racers:
        racer.communicate(timeout=WAIT_SECONDS)
    assert [racer.returncode for racer in racers] == [0] * 8
    assert releases.asked_for == ["SHA256SUMS", ARCHIVE]
    assert in_cache() == {"nats-server"}
