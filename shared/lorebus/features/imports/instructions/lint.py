"""Report the dead names in instruction files. It needs a checkout, and no home, node or model."""

from collections.abc import Iterable, Iterator, Sequence

from lorebus.base.text import count
from lorebus.checkout.anchors import Tree, WorkTree
from lorebus.checkout.history import History
from lorebus.checkout.references import Loss, Memo, Watch
from lorebus.checkout.worktrees import Checkout
from lorebus.errors import Refused
from lorebus.features.imports.instructions.dead_references import RuleNames, Use
from lorebus.features.imports.instructions.documents import Documents, ScopedFile, is_prose
from lorebus.language.references import Reference, sentence_with
from lorebus.results import Finding, Linted

# Of a longer line, a finding quotes only the sentence with the name.
MAX_QUOTED_CHARS = 200


def lint(checkout: Checkout, paths: Sequence[str] = ()) -> Linted:
    """Check these files and the instruction files in these folders, or else all of them."""
    tree, history = WorkTree(checkout.root), History(checkout, None)
    documents = Documents(tree)
    everything = _with_imports(documents, documents.found())
    chosen = [each for path in paths for each in _chosen(documents, checkout, path)]
    files = _with_imports(documents, chosen) if paths else everything
    names = RuleNames(documents, Watch(tree, history, Memo()), [*everything, *files])
    dead = names.dead(files)
    notices = [*_unreadable(documents, files), *_undecided(names, history)]
    return Linted(
        findings=findings_of(dead),
        files=files,
        names=len(names.checked),
        notice=" ".join(notices) or None,
    )


def killed_by(history: History, base: str, after: Tree) -> list[Finding]:
    """Report the names that a change takes from the rules that it leaves standing."""
    documents, watch = Documents(after), Watch(after, history, Memo())
    files = _with_imports(documents, documents.found())
    names = RuleNames(documents, watch, files)

    def witnesses(reference: Reference) -> list[str]:
        """The changed files that showed the name, unless one of them still does."""
        found = watch.past.witnesses(reference, base)
        return [] if any(watch.finder.is_witness(reference, path) for path in found) else found

    def loss_of(reference: Reference) -> Loss | None:
        found = witnesses(reference)
        return watch.past.loss_after(reference, base, found) if found else None

    uses = (use for path in files for use in names.uses(path))
    touched = (u for u in uses if witnesses(u.reference) or witnesses(u.reference.anywhere))
    outcomes = ((use, watch.outcome(use.reference, loss_of)) for use in touched)
    harms = ((use, names.harm_of(use, each)) for use, each in outcomes if isinstance(each, Loss))
    return findings_of(
        (use, loss) for use, loss in harms if loss and names.was_written_by(use, base)
    )


def findings_of(dead: Iterable[tuple[Use, Loss]]) -> list[Finding]:
    found = {(use.path, use.line, loss.text): _finding(use, loss) for use, loss in dead}
    return list(found.values())


def _finding(use: Use, loss: Loss) -> Finding:
    is_paragraph = len(use.text) > MAX_QUOTED_CHARS
    return Finding(
        rule="dead-reference",
        level="error",
        memory="",
        path=use.path,
        line=use.line,
        message=f"{loss.why[0].upper()}{loss.why[1:]}.",
        fact=sentence_with(use.text, loss.text) if is_paragraph else use.text.strip(),
        suggestion=loss.renamed_in(use.text, use.reference),
    )


def _with_imports(documents: Documents, starts: Iterable[str]) -> list[str]:
    return [each.path for each in documents.with_imports(starts) if isinstance(each, ScopedFile)]


def _chosen(documents: Documents, checkout: Checkout, given: str) -> list[str]:
    path = checkout.relative(given)
    if documents.tree.entries(path or ".") is not None:
        return [each for each in documents.found() if each.startswith(f"{path}/".lstrip("/"))]
    if not documents.tree.exists(path):
        raise Refused(f"This repository has no file or folder '{given}'.\nCheck the path.")
    if not is_prose(path):
        raise Refused(f"'{given}' is no instruction file.\nName a Markdown file, or a folder.")
    return [path]


def _unreadable(documents: Documents, files: list[str]) -> Iterator[str]:
    for path in files:
        for line, why in documents.document(path).faults:
            yield f"{path}{f':{line}' if line else ''} was not checked. {why}"


def _undecided(names: RuleNames, history: History) -> Iterator[str]:
    if not names.undecided:
        return
    missing = count(len(names.undecided), "missing name")
    if history.is_shallow:
        yield (
            f"This clone is shallow, so it cannot tell for {missing} what is gone from what was "
            "never here. Run `git fetch --unshallow`. With actions/checkout, set `fetch-depth: 0`."
        )
    else:
        yield (
            f"This clone lacks the old versions of its files, so it cannot tell for {missing} what "
            "is gone from what was never here. Run `git fetch --refetch --no-filter`."
        )
