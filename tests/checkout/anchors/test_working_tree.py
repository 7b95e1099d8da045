"""What a long-lived process keeps of files never hides a twin, and stays small."""

import os
import time

import pytest
from hypothesis import given
from hypothesis import strategies as st

from lorebus.checkout.anchors import disk, working_tree
from lorebus.checkout.anchors.tokens import only_word_bytes, short_hash, words_of
from lorebus.checkout.anchors.working_tree import Vocabularies, Vocabulary, vocabularies_of
from tests.checkout.anchors.sandbox import BILLING

UNRELATED = "x".ljust(len(BILLING))


def twin_files(box):
    return box.cite("billing.py:8").anchor.twins.files


def warm(box):
    for _ in range(working_tree.OPERATIONS_BEFORE_KEEPING + 1):
        twin_files(box)


def wait_for_next_tick(box, path):
    probe = box.root.parent / "probe"
    probe.touch()
    while probe.stat().st_ctime_ns <= (box.root / path).stat().st_ctime_ns:
        probe.touch()


@pytest.fixture
def warmed(box, monkeypatch):
    monkeypatch.setattr(disk, "SETTLED_AFTER_NS", 0)
    box.write("lib/other.py", UNRELATED)
    wait_for_next_tick(box, "lib/other.py")
    warm(box)
    version = disk.Disk(str(box.root)).version("lib/other.py")
    assert vocabularies_of(box.root).of("lib/other.py").version == version
    return box


def test_an_edit_that_keeps_the_size_and_the_time_is_seen(warmed):
    before = (warmed.root / "lib/other.py").stat()
    warmed.write("lib/other.py", BILLING)
    os.utime(warmed.root / "lib/other.py", ns=(before.st_atime_ns, before.st_mtime_ns))
    assert twin_files(warmed) == (short_hash("lib/other.py"),)


def test_a_new_file_counts_until_it_is_ignored(warmed):
    warmed.write("copy.py", BILLING)
    assert twin_files(warmed) == (short_hash("copy.py"),)
    warmed.write(".gitignore", "copy.py\n")
    assert twin_files(warmed) == ()


def test_a_file_that_could_change_again_within_its_tick_has_no_version(box, monkeypatch):
    written = (box.root / "billing.py").stat().st_ctime_ns
    monkeypatch.setattr(time, "time_ns", lambda: written + 2 * 10**9)
    assert disk.Disk(str(box.root)).version("billing.py") is None


def test_a_link_has_no_version_since_its_target_may_change(warmed):
    (warmed.root / "link.py").symlink_to("billing.py")
    (warmed.root / "linked").symlink_to("lib")
    files = disk.Disk(str(warmed.root))
    assert (files.version("link.py"), files.version("linked/other.py")) == (None, None)


def test_when_full_only_files_that_are_gone_make_room(monkeypatch):
    monkeypatch.setattr(working_tree, "MAX_BYTES_A_CHECKOUT", working_tree.ENTRY_OVERHEAD_BYTES + 9)
    kept = Vocabularies()
    first, second = Vocabulary((1,), b"first first"), Vocabulary((1,), b"second")
    kept.keep("a.py", first)
    kept.keep("b.py", second)
    assert (kept.of("a.py"), kept.of("b.py")) == (first, None)
    kept.begin_operation(["b.py"])
    kept.keep("b.py", second)
    assert (kept.of("a.py"), kept.of("b.py")) == (None, second)


@given(st.text())
def test_a_vocabulary_never_denies_a_word_of_its_text(text):
    vocabulary = Vocabulary((1,), only_word_bytes(text.encode()))
    assert vocabulary.may_have([word.encode() for word in words_of(text)], 0)


def test_a_vocabulary_denies_most_other_words():
    vocabulary = Vocabulary((1,), b" ".join(b"name_%d" % number for number in range(500)))
    assert sum(vocabulary.may_have([b"other_%d" % number], 0) for number in range(1_000)) < 100
