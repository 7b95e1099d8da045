"""Which of two copies of one release is the newer."""

import os

import pytest

import lorebus
import lorebus_services
from lorebus.base import version


@pytest.fixture
def installed(tmp_path, monkeypatch):
    for package, modified_ns in ((lorebus, 5_000_000_000), (lorebus_services, 7_000_000_000)):
        source = tmp_path / package.__name__ / "inner" / "module.py"
        source.parent.mkdir(parents=True)
        source.touch()
        os.utime(source, ns=(modified_ns, modified_ns))
        monkeypatch.setattr(package, "__path__", [str(source.parent.parent)])
    monkeypatch.setattr(version, "__file__", str(tmp_path / "version.py"))
    monkeypatch.setattr(version, "_known", [])
    return tmp_path


def test_an_editable_install_is_as_new_as_its_newest_source_file(installed):
    assert version.build()[1] == 7_000_000_000


def test_a_wheel_is_as_new_as_its_stamp_said_when_the_process_first_asked(installed):
    (installed / "build.stamp").write_text("3\n")
    assert version.build()[1] == 3
    (installed / "build.stamp").write_text("4\n")
    assert version.build()[1] == 3
