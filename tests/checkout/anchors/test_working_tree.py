"""What a long-lived process keeps of a checkout never hides a twin, nor shows one that is gone."""

import os
import shutil
import time

import pytest
from hypothesis import given
from hypothesis import strategies as st

from lorebus.checkout.anchors import (
    WorkTree,
    catalogue,
    disk,
    inotify,
    prepare_for_captures,
    working_tree,
)
from lorebus.checkout.anchors.tokens import only_word_bytes, short_hash, words_of
from lorebus.checkout.anchors.vocabularies import Vocabularies, bloom_filter
from tests.checkout.anchors.sandbox import BILLING

UNRELATED = "x".ljust(len(BILLING))


def twin_files(box):
    return box.cite("billing.py:8").anchor.twins.files


def wait_for_next_tick(box):
    probe = box.root.parent / "probe"
    probe.touch()
    began = probe.stat().st_ctime_ns
    while probe.stat().st_ctime_ns == began:
        probe.touch()


def fill(box):
    """Do now what the background does later. Return the files that each search still reads."""
    twin_files(box)
    wait_for_next_tick(box)
    kept = catalogue.catalogue_of(box.root)
    kept.fill(lambda: WorkTree(box.root).list_afresh())
    return kept.may_have("python", [b"nowhere", b"at", b"all"], 0)


@pytest.fixture(params=["watched", "compared"])
def filled(request, box, monkeypatch):
    monkeypatch.setattr(disk, "SETTLED_AFTER_NS", 0)
    monkeypatch.setattr(catalogue, "OPERATIONS_BEFORE_FILLING", 1_000)
    if request.param == "compared":
        monkeypatch.setattr(inotify, "SHARE_OF_WATCHES", 0)
    box.write("lib/other.py", UNRELATED)
    box.write(".gitignore", "build/\nout/*\n!out/*.py\n")
    box.write(".git/info/exclude", "local/\n")
    for folder in ("build", "local"):
        box.write(f"{folder}/copy.py", BILLING)
    for folder in ("empty/inner", "out"):
        (box.root / folder).mkdir(parents=True)
    assert fill(box) == []
    return box


def edit_in_secret(box):
    before = (box.root / "lib/other.py").stat()
    box.write("lib/other.py", BILLING)
    os.utime(box.root / "lib/other.py", ns=(before.st_atime_ns, before.st_mtime_ns))


def swap_a_folder(box):
    shutil.rmtree(box.root / "lib")
    (box.root / "build").rename(box.root / "lib")


def name_other_rules(box):
    (box.root.parent / "rules").write_text("first.py")
    box.git("config", "core.excludesFile", str(box.root.parent / "rules"))
    box.write("first.py", BILLING)
    fill(box)
    (box.root.parent / "rules").write_text("")


@pytest.mark.parametrize(
    ("twin", "change"),
    [
        ("lib/other.py", edit_in_secret),
        ("empty/inner/a.py", lambda box: box.write("empty/inner/a.py", BILLING)),
        ("out/a.py", lambda box: box.write("out/a.py", BILLING)),
        ("new/a.py", lambda box: box.write("new/a.py", BILLING)),
        ("lib/copy.py", swap_a_folder),
        ("build/copy.py", lambda box: box.write(".gitignore", "")),
        ("build/copy.py", lambda box: box.git("add", "--force", "build")),
        ("local/copy.py", lambda box: box.write(".git/info/exclude", "")),
        ("first.py", name_other_rules),
    ],
)
def test_a_twin_counts_from_when_it_comes_until_it_goes(filled, twin, change):
    change(filled)
    assert twin_files(filled) == (short_hash(twin),)
    fill(filled)
    filled.write(twin, UNRELATED)
    assert fill(filled) == []
    filled.write(twin, BILLING)
    assert twin_files(filled) == (short_hash(twin),)
    filled.remove(twin)
    assert twin_files(filled) == ()


def test_the_list_is_the_one_that_git_gives_after_each_change(filled):
    for change in (
        lambda: filled.write("new.py", "new"),
        lambda: filled.write("out/ignored.txt", "ignored"),
        lambda: filled.git("add", "--force", "out/ignored.txt", "new.py"),
        lambda: filled.remove("new.py"),
        lambda: filled.git("rm", "--cached", "--force", "out/ignored.txt", "new.py"),
        lambda: (filled.root / "lib/other.py").rename(filled.root / "lib/a.py"),
    ):
        change()
        assert WorkTree(filled.root).paths == WorkTree(filled.root).list_paths()


def test_a_file_that_has_become_ignored_is_no_twin(filled):
    filled.write("copy.py", BILLING)
    fill(filled)
    filled.write("lib/.gitignore", "")
    filled.write(".git/info/exclude", "copy.py\n")
    assert twin_files(filled) == ()


def test_a_file_that_could_change_again_within_its_tick_has_no_version(box, monkeypatch):
    written = (box.root / "billing.py").stat().st_ctime_ns
    monkeypatch.setattr(time, "time_ns", lambda: written + 2 * 10**9)
    assert disk.Disk(str(box.root)).version("billing.py") is None


def test_links_and_what_there_is_no_room_for_are_read_in_each_search(filled, monkeypatch):
    (filled.root / "soft.py").symlink_to("build/copy.py")
    (filled.root / "hard.py").hardlink_to(filled.root / "local/copy.py")
    assert fill(filled) == ["hard.py", "soft.py"]
    monkeypatch.setattr(catalogue, "MAX_BYTES_A_CHECKOUT", 0)
    filled.write("more.py", UNRELATED)
    assert fill(filled) == ["hard.py", "more.py", "soft.py"]


@given(st.lists(st.text(), min_size=1, max_size=4))
def test_a_vocabulary_never_denies_a_word_of_its_text(texts):
    kept = Vocabularies()
    for number, text in enumerate(texts):
        kept.keep(f"{number % 2}.py", bloom_filter(only_word_bytes(text.encode())))
    words = [word.encode() for word in words_of(text)]
    assert f"{number % 2}.py" in kept.may_have([*words, b"other"], 1)


def test_a_vocabulary_denies_most_other_words():
    kept = Vocabularies()
    kept.keep("a.py", bloom_filter(b" ".join(b"name_%d" % number for number in range(500))))
    assert sum(len(kept.may_have([b"other_%d" % number], 0)) for number in range(1_000)) < 100


@pytest.mark.parametrize(("large_from", "unread"), [(1, []), (1_000, ["billing.py"])])
def test_only_a_large_checkout_is_read_before_its_first_capture(
    box, monkeypatch, large_from, unread
):
    monkeypatch.setattr(disk, "SETTLED_AFTER_NS", 0)
    monkeypatch.setattr(working_tree, "LARGE_TREE_FILES", large_from)
    box.git("add", ".")
    wait_for_next_tick(box)
    prepare_for_captures(box.root)
    if filler := catalogue.catalogue_of(box.root)._filler:
        filler.join()
    assert WorkTree(box.root).may_mention("python", [b"nowhere", b"at", b"all"], 0) == unread
