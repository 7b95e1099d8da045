"""Find a checkout's instruction files, and parse the rules that each one gives."""

import hashlib
import os
import posixpath
import re
import unicodedata
from collections import deque
from collections.abc import Iterable, Iterator
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from lorebus.base.files import keep, kept
from lorebus.base.version import build
from lorebus.checkout.anchors import File, Tree
from lorebus.checkout.git import ask_git
from lorebus.domain.events import Kind
from lorebus.domain.ids import derived_id
from lorebus.domain.state import Revision
from lorebus.errors import Refused
from lorebus.features.imports.source_text import refuse_long_markdown, text_of
from lorebus.language.secrets import find_secret
from lorebus.limits import MAX_FACT_CHARS

MAX_RULES_A_FILE = 5_000
PROSE_SUFFIXES = (".md", ".mdc", ".markdown", ".txt", ".cursorrules")

_FILE = re.compile(
    r"(?P<folder>(?:[^/]+/)*?)"
    r"(?:(?:\.claude/)?CLAUDE\.md|AGENTS\.md|GEMINI\.md|\.cursorrules"
    r"|\.github/copilot-instructions\.md|\.github/.+\.instructions\.md"
    r"|\.claude/rules/.+\.md|\.cursor/rules/.+\.mdc?)"
    r"|.+\.instructions\.md"
)
_EVERYWHERE = {"*", "**", "**/*", "**/**"}
_CONFLICT_MARK = re.compile(r"^(<{7}|>{7}) ", re.MULTILINE)

_RULE_FOLDERS = (".claude/", ".cursor/", ".github/", "/rules/", "/instructions/")
_IN_RULE_FOLDERS = ("*", "rules/**/*", "instructions/**/*")


class Rule(msgspec.Struct, frozen=True):
    fact: str
    subject: str
    start: int
    end: int
    kind: Kind = "semantic"


class Document(msgspec.Struct, frozen=True, kw_only=True, dict=True):
    rules: tuple[Rule, ...] = ()
    # None where it does not say, and so applies wherever the file that imports it does.
    globs: tuple[str, ...] | None = None
    imports: tuple[tuple[int, str], ...] = ()
    # The lines that cannot be stored, and why. With no line, the whole file cannot be read.
    faults: tuple[tuple[int | None, str], ...] = ()

    @property
    def is_unreadable(self) -> bool:
        return any(line is None for line, _ in self.faults)

    def globs_for(self, revision: Revision) -> tuple[str, ...]:
        return revision.paths if self.globs is None else self.globs

    def rule_for(self, revision: Revision) -> Rule | None:
        rule = self._by_words.get(_normalised(revision.fact))
        return rule if set(self.globs_for(revision)) == set(revision.paths) else None

    @cached_property
    def _by_words(self) -> dict[str, Rule]:
        return {_normalised(each.fact): each for each in reversed(self.rules)}


class ScopedFile(NamedTuple):
    path: str
    globs: tuple[str, ...]


class SkippedFile(NamedTuple):
    path: str
    line: int | None
    why: str


class Documents:
    """The instruction files of one checkout, for one operation. Each is parsed once per change."""

    def __init__(self, tree: Tree, cache: Path) -> None:
        self.tree, self.cache = tree, cache
        self._documents: dict[str, Document] = {}

    def document(self, path: str) -> Document:
        """Return a file's rules. One that is not there has none."""
        if path not in self._documents:
            self._documents[path] = self._read(path)
        return self._documents[path]

    def found(self) -> list[str]:
        """List the instruction files, the nearest to the root first."""
        paths = (p for p in self.tree.paths if is_prose(p))
        there = (p for p in paths if is_instruction_file(p) and os.path.lexists(self.tree.root / p))
        return sorted(there, key=lambda path: (path.count("/"), path))

    def ignored(self) -> Iterator[str]:
        """List those that git ignores. An ignored folder such as node_modules is not entered."""
        root = self.tree.root
        listed = ask_git(root, "ls-files", "-zoi", "--exclude-standard", "--directory") or ""
        paths = set(listed.split("\0"))
        for folder in [path for path in paths if path.endswith(_RULE_FOLDERS)]:
            inside = (p for glob in _IN_RULE_FOLDERS for p in (root / folder).glob(glob))
            paths |= {path.relative_to(root).as_posix() for path in inside}
        named = (p for p in paths if is_instruction_file(p.replace("CLAUDE.local", "CLAUDE")))
        return (path for path in sorted(named) if self.tree.is_ignored(path))

    def with_imports(
        self, starts: Iterable[str], *, imports: bool = True
    ) -> list[ScopedFile | SkippedFile]:
        """List these files and those that they link to or import, each once."""
        found: list[ScopedFile | SkippedFile] = []
        seen: set[str] = set()
        for start in starts:
            folder = governed_folder(start)
            pending = deque([ScopedFile(start, (f"{folder}**",) if folder else ())])
            while pending:
                path, globs = pending.popleft()
                real = self._real(path)
                if real is None:
                    found.append(SkippedFile(path, None, "It links out of the repository."))
                elif not self.tree.exists(real):
                    found.append(SkippedFile(path, None, "It links to nothing."))
                elif real not in seen:
                    seen.add(real)
                    own = self.document(real).globs
                    found.append(here := ScopedFile(real, globs if own is None else own))
                    imported = list(self._imported(here)) if imports else []
                    pending += (each for each in imported if isinstance(each, ScopedFile))
                    found += (each for each in imported if isinstance(each, SkippedFile))
        return found

    def _imported(self, importer: ScopedFile) -> Iterator[ScopedFile | SkippedFile]:
        for line, written in self.document(importer.path).imports:
            if is_prose(written):
                near = posixpath.join(posixpath.dirname(importer.path), written)
                paths = [posixpath.normpath(each) for each in (near, written)]
                path = next(filter(self.tree.exists, paths), paths[0])
                if why := self._why_not(written, path):
                    yield SkippedFile(importer.path, line, f"@{written} {why}.")
                else:
                    yield ScopedFile(path, importer.globs)

    def _why_not(self, written: str, path: str) -> str:
        if written.startswith(("~", "/")) or self._real(path) is None:
            return "lies outside the repository, so it was not read"
        if not self.tree.exists(path):
            return "does not exist"
        return "is ignored by git, so it was not read" if self.tree.is_ignored(path) else ""

    def _real(self, path: str) -> str | None:
        root, real = self.tree.root.resolve(), Path(os.path.realpath(self.tree.root / path))
        return real.relative_to(root).as_posix() if real.is_relative_to(root) else None

    def _read(self, path: str) -> Document:
        if not (is_prose(path) and self.tree.exists(path)):
            return Document()
        file = self.tree.file(path)
        if not isinstance(file, File):
            return Document(faults=((None, f"The file {file.value}. Check it."),))
        key = f"{build()} {hashlib.sha256(file.data).hexdigest()}"
        cached = kept(self.cache / derived_id(path), _Cached)
        if cached is None or cached.key != key:
            cached = _Cached(key, document_of(path, file.data))
            keep(self.cache / derived_id(path), cached)
        return cached.document


def _normalised(fact: str) -> str:
    return " ".join(unicodedata.normalize("NFC", fact).split())


def is_prose(path: str) -> bool:
    return path.lower().endswith(PROSE_SUFFIXES)


def is_instruction_file(path: str) -> bool:
    return bool(_FILE.fullmatch(path))


def governed_folder(path: str) -> str:
    """Return the folder that a file's rules are for, with its last slash. The root is empty."""
    match = _FILE.fullmatch(path)
    return (match["folder"] or "") if match else ""


def document_of(path: str, data: bytes) -> Document:
    from lorebus.features.imports.frontmatter import split_frontmatter
    from lorebus.features.imports.markdown import prose_of, statements_in

    try:
        refuse_long_markdown(text := text_of(data))
        fields, body = split_frontmatter(text)
    except Refused as refusal:
        return Document(faults=((None, str(refusal)),))
    if set(_CONFLICT_MARK.findall(body)) == {"<" * 7, ">" * 7}:
        return Document(faults=((None, "It has merge-conflict markers. Resolve them."),))
    prose = prose_of(body)
    rules = [
        Rule(s.text, s.subject, s.start, s.end, s.kind)
        for s in islice(statements_in(prose.text), MAX_RULES_A_FILE + 1)
    ]
    if len(rules) > MAX_RULES_A_FILE:
        return Document(faults=((None, f"It has over {MAX_RULES_A_FILE:,} rules. Split it."),))
    faults = {rule: fault for rule in rules if (fault := _fault_of(rule))}
    return Document(
        rules=tuple(rule for rule in rules if rule not in faults),
        globs=globs_of(path, fields),
        imports=tuple(each for each in prose.imports if not find_secret(each[1])),
        faults=tuple((rule.start, fault) for rule, fault in faults.items()),
    )


def _fault_of(rule: Rule) -> str | None:
    """Say why a rule cannot be stored. Checked here, no secret is ever served or cached."""
    if len(rule.fact) > MAX_FACT_CHARS:
        return f"The rule has over {MAX_FACT_CHARS:,} characters. Split it."
    kind = find_secret(f"{rule.subject}\n{rule.fact}")
    return kind and f"The rule holds what looks like {kind}. Say where it is kept instead."


def globs_of(path: str, fields: dict[str, Any]) -> tuple[str, ...] | None:
    from lorebus.features.imports.frontmatter import globs_in

    folder = governed_folder(path)
    globs = [glob for key in ("applyto", "globs", "paths") for glob in globs_in(fields.get(key))]
    is_always = fields.get("alwaysapply") in ("true", "True", "yes")
    if globs and not is_always and _EVERYWHERE.isdisjoint(globs):
        return tuple(_within(folder, glob) for glob in globs)
    if folder:
        return (f"{folder}**",)
    return () if globs or is_instruction_file(path) else None


def _within(folder: str, glob: str) -> str:
    if glob.startswith(folder):
        return glob
    return folder + (glob.removeprefix("./") if "/" in glob else f"**/{glob}")


class _Cached(msgspec.Struct, frozen=True):
    key: str
    document: Document


class _Loading(NamedTuple):
    """Which instruction files a client loads by itself."""

    # Files that it loads from the folders between the root and where it was started.
    names: tuple[str, ...]
    # Loaded only where none of those is there.
    fallback: str = ""
    # Files that it loads once it works on what they are about.
    on_demand: str = ""
    follows_imports: bool = False


_COPILOT = (".github/copilot-instructions.md", "AGENTS.md")


_COPILOT_SCOPED = r"\.github/instructions/.+\.instructions\.md"


# By the start of the name that it gives over MCP, or goes by in a hook.
_LOADING = {
    "claude": _Loading(
        ("CLAUDE.md", ".claude/CLAUDE.md"), "AGENTS.md", r".+/CLAUDE\.md|\.claude/rules/.+", True
    ),
    "codex": _Loading(("AGENTS.md",)),
    "copilot": _Loading((*_COPILOT, "CLAUDE.md", "GEMINI.md"), on_demand=_COPILOT_SCOPED),
    "gemini": _Loading(("GEMINI.md",), on_demand=r".+/GEMINI\.md", follows_imports=True),
    "cursor": _Loading(("AGENTS.md", ".cursorrules"), on_demand=r"(.+/)?\.cursor/rules/.+\.mdc"),
    "vscode": _Loading(_COPILOT, on_demand=_COPILOT_SCOPED),
    "visual studio code": _Loading(_COPILOT, on_demand=_COPILOT_SCOPED),
    "opencode": _Loading(("AGENTS.md",), "CLAUDE.md"),
}


def loaded_by(agent: str, documents: Documents, known: list[str], subfolder: str) -> list[str]:
    """List the files that a client loads by itself. `known` are those that rules came from."""
    # A doubtful file is left out: a rule told twice does less harm than one never told.
    loading = next((h for name, h in _LOADING.items() if agent.lower().startswith(name)), None)
    if loading is None:
        return []
    parts = subfolder.split("/") if subfolder else []
    folders = ["".join(f"{part}/" for part in parts[:depth]) for depth in range(len(parts) + 1)]
    starts = _there(documents, folders, loading.names)
    starts = starts or _there(documents, folders, (loading.fallback,) if loading.fallback else ())
    beside = _there(documents, sorted(set(map(governed_folder, known))), loading.names)
    starts += [p for p in (*known, *beside) if re.fullmatch(loading.on_demand, p)]
    found = documents.with_imports(starts, imports=loading.follows_imports)
    return [each.path for each in found if isinstance(each, ScopedFile)]


def _there(documents: Documents, folders: list[str], names: tuple[str, ...]) -> list[str]:
    return [f + name for f in folders for name in names if documents.tree.exists(f + name)]
