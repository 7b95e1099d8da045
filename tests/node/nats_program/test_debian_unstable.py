"""The real apt takes nats-server from a mirror on disk, which a key of the test's own signs."""

import hashlib
import shutil
import subprocess
from email.utils import formatdate

import pytest

from lorebus_services.node.nats_program import sources
from lorebus_services.node.nats_program.program import StepFailed, examine
from tests.node.nats_program.test_nats_program import nats_server

pytestmark = pytest.mark.skipif(
    not all(map(shutil.which, ("apt-get", "dpkg-deb", "gpg"))), reason="needs apt and gpg"
)


def run(*command):
    return subprocess.run(command, check=True, capture_output=True).stdout


def digest(path):
    return hashlib.sha256(path.read_bytes()).hexdigest()


class Mirror:
    def __init__(self, root):
        self.root, self.keys = root / "mirror", root / "keys"
        self.keys.mkdir(mode=0o700)
        self.gpg = ("gpg", "--homedir", self.keys, "--batch", "--yes", "--passphrase", "")
        for name in ("archive", "stranger"):
            run(*self.gpg, "--quick-generate-key", f"{name}@example.com", "ed25519", "sign")
        (root / "archive.gpg").write_bytes(run(*self.gpg, "--export", "archive@example.com"))

    def publish(self, suite, version, *, key="archive", origin="Debian"):
        machine = run("dpkg", "--print-architecture").decode().strip()
        control = f"Package: nats-server\nVersion: {version}\nArchitecture: {machine}\n"
        tree, package = self.root / version, self.root / f"{version}.deb"
        nats_server(tree / "usr/sbin", version)
        (tree / "DEBIAN").mkdir(exist_ok=True)
        (tree / "DEBIAN/control").write_text(control)
        run("dpkg-deb", "--nocheck", "--build", tree, package)
        dist, name = self.root / "dists" / suite, f"main/binary-{machine}/Packages"
        (index := dist / name).parent.mkdir(parents=True, exist_ok=True)
        index.write_text(
            f"{control}Filename: {package.name}\nSize: {package.stat().st_size}\n"
            f"SHA256: {digest(package)}\n"
        )
        (header := index.with_name("Release")).write_text(f"Origin: {origin}\n")
        (dist / "Release").write_text(
            f"Origin: {origin}\nLabel: {origin}\nSuite: {suite}\n"
            f"Date: {formatdate(0, usegmt=True)}\n"
            f"Architectures: {machine}\nComponents: main\n"
            f"SHA256:\n {digest(index)} {index.stat().st_size} {name}\n"
            f" {digest(header)} {header.stat().st_size} {header.relative_to(dist)}\n"
        )
        signer = ("--local-user", f"{key}@example.com", "--clearsign")
        run(*self.gpg, *signer, "--output", dist / "InRelease", dist / "Release")
        return package


@pytest.fixture
def mirror(tmp_path_factory, monkeypatch):
    """The only source of a system that pins itself to stable, and lets unsigned packages in."""
    root = tmp_path_factory.mktemp("apt")
    mirror, etc = Mirror(root), root / "etc"
    mirror.publish("stable", "2.9.10")
    (etc / "apt.conf.d").mkdir(parents=True)
    (root / "lists/partial").mkdir(parents=True)
    source = f"deb [signed-by={root}/archive.gpg] copy:{mirror.root} stable main\n"
    (etc / "sources.list").write_text(source)
    (etc / "preferences").write_text("Package: *\nPin: release a=unstable\nPin-Priority: -1\n")
    (etc / "apt.conf").write_text(
        f'Dir::Etc "{etc}"; APT::Sandbox::User "root"; APT::Default-Release "stable";\n'
        f'Dir::State::Lists "{root}/lists"; Dir::Cache "{root}";\n'
        'APT::Get::AllowUnauthenticated "true"; Acquire::AllowInsecureRepositories "true";\n'
    )
    monkeypatch.setenv("APT_CONFIG", str(etc / "apt.conf"))
    monkeypatch.setattr(sources, "DEBIAN_KEYRING", root / "archive.gpg")
    yield mirror
    run("gpgconf", "--homedir", mirror.keys, "--kill", "gpg-agent")


def test_unstable_comes_from_the_mirror_that_the_system_names(mirror, tmp_path):
    mirror.publish("unstable", "2.15.1")
    (folder := tmp_path / "the cache").mkdir()
    assert examine(sources.unpack_from_debian_unstable(folder)).version == (2, 15, 1)


def test_a_system_that_has_lists_needs_none_of_its_sources_to_answer(mirror, tmp_path):
    mirror.publish("unstable", "2.15.1")
    run("apt-get", "update")
    shutil.rmtree(mirror.root / "dists/stable")
    assert examine(sources.unpack_from_debian_unstable(tmp_path)).version == (2, 15, 1)


def test_a_list_that_another_key_signed_is_refused(mirror, tmp_path):
    mirror.publish("unstable", "2.15.1", key="stranger")
    with pytest.raises(StepFailed, match="not signed"):
        sources.unpack_from_debian_unstable(tmp_path)


def test_a_package_that_differs_from_its_list_is_refused(mirror, tmp_path):
    package = mirror.publish("unstable", "2.15.1")
    package.write_bytes(package.read_bytes()[:-1] + b"!")
    with pytest.raises(StepFailed, match="Hash Sum mismatch"):
        sources.unpack_from_debian_unstable(tmp_path)


def test_another_systems_mirror_is_not_asked_for_unstable(mirror, tmp_path):
    mirror.publish("stable", "2.9.10", origin="Ubuntu")
    with pytest.raises(StepFailed, match="no mirror of Debian"):
        sources.unpack_from_debian_unstable(tmp_path)
