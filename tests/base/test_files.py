"""The one way in which a file is decoded, and the one in which it is replaced."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from lorebus.base.files import rewrite, write_private
from lorebus.base.text import as_text, exact_encoding
from lorebus.errors import Unavailable


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be"])
@pytest.mark.parametrize("text", ["", "# Größe\r\n", "规则 one"])
def test_a_byte_order_mark_tells_the_encoding(text, encoding):
    assert as_text(f"\ufeff{text}".encode(encoding)) == text


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be"])
def test_text_without_a_mark_is_known_by_its_zeros(encoding):
    assert as_text("# Größe".encode(encoding)) == "# Größe"


@pytest.mark.parametrize("text", [".\0./src\0", "\0\0\0\0{}"])
def test_other_zeros_do_not_make_text_utf_16(text):
    assert as_text(text.encode()) == text


def test_a_byte_that_is_not_utf_8_changes_no_other_character():
    data = "Größe ".encode() + "“café”".encode("cp1252")
    assert as_text(data) == "Größe “café”"
    assert as_text(data, stray="latin-1") == "Größe \x93café\x94"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be"])
def test_the_exact_encoding_keeps_the_byte_order(encoding):
    assert exact_encoding("\ufeffa = 1".encode(encoding)) == encoding


def test_threads_that_replace_one_file_leave_it_whole(tmp_path):
    path, versions = tmp_path / "file", [bytes([n]) * 1_000 * n for n in range(1, 17)]
    with ThreadPoolExecutor(8) as threads:
        list(threads.map(lambda data: write_private(path, data), versions))
    assert path.read_bytes() in versions
    assert list(tmp_path.iterdir()) == [path]


def test_a_file_in_the_place_of_a_folder_is_explained(tmp_path):
    (tmp_path / "folder").touch()
    with pytest.raises(Unavailable, match="Cannot write in"):
        write_private(tmp_path / "folder/file", b"")


def test_a_users_file_keeps_its_permissions_and_a_new_one_gets_the_usual(tmp_path):
    script, new, usual = (tmp_path / name for name in ("script", "new", "usual"))
    usual.touch(), script.touch(), script.chmod(0o751)
    rewrite(script, b"one"), rewrite(new, b"two")
    assert (script.read_bytes(), script.stat().st_mode & 0o777) == (b"one", 0o751)
    assert (new.read_bytes(), new.stat().st_mode) == (b"two", usual.stat().st_mode)
