"""Find a cited file as it was when it was cited, so that what has changed since can be weighed.

An anchor holds nothing readable of other lines, so the file comes from git. Where it had
uncommitted edits, the writer's checkout keeps it as an object that no ref names, which git never
pushes and prunes in time. Other checkouts take the first later commit that fits the anchor.
"""

from collections.abc import Iterator, Sequence

from lorebus.checkout.anchors import File, Located, Span, Tree, locate, shown
from lorebus.checkout.anchors.notes import keep_intact, note_intact, noted_blob, was_intact
from lorebus.checkout.anchors.source import Source, decode
from lorebus.checkout.anchors.syntax import syntax_of
from lorebus.checkout.anchors.tree import MAX_ANALYSED_BYTES
from lorebus.checkout.anchors.whole_files import is_origin, tiny_lines
from lorebus.checkout.git import COMMIT, OFFLINE, run_git
from lorebus.checkout.history import History
from lorebus.domain.anchor import ANCHOR_VERSION, HIDDEN
from lorebus.domain.citation import Citation, Place
from lorebus.domain.state import EvidenceSet

Baseline = tuple[Source, Span]


def note_capture(
    tree: Tree, commit: str | None, citations: Sequence[Citation], *, uncommitted: bool
) -> None:
    """Remember, in this checkout alone, what the files were that have just been cited."""
    for citation in citations:
        if type(file := tree.file(citation.path)) is File:
            blob = ""
            if uncommitted and len(file.data) <= MAX_ANALYSED_BYTES:
                stored = run_git(tree.root, "hash-object", "-w", "--stdin", stdin=file.data)
                blob = stored.stdout.decode().strip()
            note_intact(tree, (citation, commit), file, blob=blob)


def is_as_captured(tree: Tree, history: History, evidence: EvidenceSet, citation: Citation) -> bool:
    """Whether the file is byte for byte the one that was cited, here or in another checkout."""
    cited, file = (citation, evidence.commit), tree.file(citation.path)
    if type(file) is not File or tree.memo is None:
        return False
    if was_intact(tree, cited, file):
        return True
    if is_as_committed(tree, history, evidence, citation) and _shows_its_lines(tree, citation):
        keep_intact(tree, cited, file)
        return True
    return False


def is_as_committed(
    tree: Tree, history: History, evidence: EvidenceSet, citation: Citation
) -> bool:
    """Whether a file on the disk is as the commit that it was cited in has it."""
    file, commit = tree.file(citation.path), evidence.commit
    if type(file) is not File or tree.memo is None or commit is None or evidence.uncommitted:
        return False
    return history.has_kept(commit, citation.path, file.data)


def is_unedited(tree: Tree, history: History, evidence: EvidenceSet) -> bool:
    """Whether all the files of a set are as its commit has them, whatever their times say."""
    return all(is_as_committed(tree, history, evidence, each) for each in evidence.citations)


def _shows_its_lines(tree: Tree, citation: Citation) -> bool:
    """Whether an anchor says what these lines do. Its commit is only its writer's word."""
    anchor, source = citation.anchor, tree.source(citation)
    if anchor is None or anchor.version != ANCHOR_VERSION or anchor.value or anchor.names:
        return False
    if source is None or citation.start is None:
        return bool(source) and not anchor.text and tiny_lines(source) is None
    span = source.span(citation)
    is_whole = source.place(span) == Place(citation.path, citation.start, citation.end)
    return is_whole and bool(anchor.shape and anchor.text) and anchor.text == shown(source, span)


def was_weighed(tree: Tree, evidence: EvidenceSet, citation: Citation, fact: str) -> bool:
    """Whether nothing in the file, as it is now, was found to bear on the fact."""
    weighed, file = (citation, evidence.id, fact), tree.file(citation.path)
    return tree.memo is not None and type(file) is File and was_intact(tree, weighed, file)


def note_weighed(tree: Tree, evidence: EvidenceSet, citation: Citation, fact: str) -> None:
    if type(file := tree.file(citation.path)) is File:
        note_intact(tree, (citation, evidence.id, fact), file)


def version_of(tree: Tree, history: History, evidence: EvidenceSet, citation: Citation) -> str:
    """Name what `baseline_of` depends on: the cited blob, or HEAD if it has to search for that."""
    blob = noted_blob(tree, (citation, evidence.commit))
    if not blob and evidence.commit and not evidence.uncommitted:
        blob = history.blob_of(evidence.commit, citation.path)
    return blob or history.head or ""


def baseline_of(
    tree: Tree, history: History, evidence: EvidenceSet, citation: Citation
) -> Baseline | None:
    """Return the file as it was cited, with the cited rows; None if this clone lacks it."""
    blob = noted_blob(tree, (citation, evidence.commit))
    if COMMIT.fullmatch(blob):
        kept = run_git(tree.root, *OFFLINE, "cat-file", "blob", blob)
        if kept.returncode == 0 and (text := decode(kept.stdout)) is not None:
            source = Source(citation.path, text, syntax_of(citation.path))
            return source, source.span(citation)
    nearest, commits = None, list(_candidates(history, evidence, citation.path))
    for commit in commits:
        then = history.tree(commit)
        located = locate(then, citation, search=False)
        if located.holds and (found := then.source(located.place)):
            anchor = citation.anchor
            if len(commits) == 1 or (anchor and is_origin(then, citation.path, anchor)):
                return found, found.span(located.place)
            nearest = nearest or (found, found.span(located.place))
    return nearest


def _candidates(history: History, evidence: EvidenceSet, path: str) -> Iterator[str]:
    """Yield the commits that may have the file as it was cited, likeliest first."""
    if evidence.commit is None:
        return
    if (is_known := history.knows(evidence.commit)) and not evidence.uncommitted:
        yield evidence.commit
        return
    # Its edits were committed later, or its branch was squashed or rebased.
    since = history.fork_point(evidence.commit if is_known else evidence.default_commit)
    yield from reversed(history.edits((path,), since=since))
    yield from [since] if since else []


def from_anchor(citation: Citation, located: Located, now: Source) -> Baseline | None:
    """Put the text that an anchor shows back in its place, for a clone that has no history."""
    lines = citation.anchor.text.split("\n") if citation.anchor else []
    cited = Place(citation.path, citation.start, citation.end or citation.start)
    if cited.start is None or len(lines) != (cited.end or 0) - cited.start + 1:
        return None
    if any(line == HIDDEN or line.endswith("…") or line.startswith("… and") for line in lines):
        return None
    first, last = now.span(located.place)
    text = "\n".join([*now.lines[:first], *lines, *now.lines[last + 1 :]])
    return now.with_text(text + "\n"), Span(first, first + len(lines) - 1)
