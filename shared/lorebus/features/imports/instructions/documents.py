"""Find a checkout's instruction files, and parse the rules that each one gives."""

import hashlib
import os
import posixpath
import re
import unicodedata
from collections import deque
from collections.abc import Iterable, Iterator
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import msgspec

from lorebus.base.files import keep_for_this_build, kept_by_this_build
from lorebus.checkout.anchors import File, Tree
from lorebus.checkout.git import ask_git
from lorebus.domain.citation import Place
from lorebus.domain.events import Kind
from lorebus.domain.ids import derived_id, text_key
from lorebus.domain.state import Revision
from lorebus.errors import Refused
from lorebus.features.imports.source_text import refuse_long_markdown, text_of
from lorebus.language.secrets import find_secret
from lorebus.limits import MAX_FACT_CHARS

if TYPE_CHECKING:
    from lorebus.features.imports.passages import Passage

MAX_RULES_A_FILE = 5_000
PROSE_SUFFIXES = (".md", ".mdc", ".markdown", ".txt", ".cursorrules")

_FILE = re.compile(
    r"(?P<folder>(?:[^/]+/)*?)"
    r"(?:(?:\.claude/)?CLAUDE\.md|AGENTS\.md|GEMINI\.md|\.cursorrules"
    r"|\.github/copilot-instructions\.md|\.github/.+\.instructions\.md"
    r"|\.claude/rules/.+\.md|\.cursor/rules/.+\.mdc?)"
    r"|.+\.instructions\.md"
)
_MAY_BE_ON_REQUEST = re.compile(r"(.+/)?\.cursor/rules/.+|.+\.instructions\.md")
_EVERYWHERE = {"*", "**", "**/*", "**/**"}
_COLOUR_CODE = re.compile(r"\x1b\[[\d;]*m")
_CONFLICT_MARK = re.compile(r"^(<{7}|>{7}) ", re.MULTILINE)

_RULE_FOLDERS = (".claude/", ".cursor/", ".github/", "/rules/", "/instructions/")
_IN_RULE_FOLDERS = ("*", "rules/**/*", "instructions/**/*")


class Rule(msgspec.Struct, frozen=True):
    # Its context, and then its own words.
    fact: str
    subject: str
    # The lines of its own words, and where those start in the fact.
    start: int
    end: int
    text_at: int = 0
    kind: Kind = "semantic"
    # The smaller rules that it is made of, such as a list's items.
    parts: tuple["Rule", ...] = ()

    @property
    def context(self) -> str:
        return self.fact[: self.text_at]

    @property
    def text(self) -> str:
        return self.fact[self.text_at :]


class PlacedRule(msgspec.Struct, frozen=True, dict=True):
    """A rule, with its file and the files that it applies to."""

    path: str
    rule: Rule
    globs: tuple[str, ...]

    @cached_property
    def key(self) -> str:
        return text_key(self.rule.fact, self.globs)

    @property
    def place(self) -> Place:
        return Place(self.path, self.rule.start, self.rule.end)

    @cached_property
    def parts(self) -> list["PlacedRule"]:
        return [PlacedRule(self.path, each, self.globs) for each in self.rule.parts]


class Document(msgspec.Struct, frozen=True, kw_only=True, dict=True):
    rules: tuple[Rule, ...] = ()
    # None where it does not say, and so applies wherever the file that imports it does.
    globs: tuple[str, ...] | None = None
    # Whether its rules are only for an agent that asks for them.
    is_on_request: bool = False
    imports: tuple[tuple[int, str], ...] = ()
    # The lines that are no rules, and why.
    left_out: tuple[tuple[int, str], ...] = ()
    # The lines that cannot be stored, and why. With no line, the whole file cannot be read.
    faults: tuple[tuple[int | None, str], ...] = ()

    @property
    def is_unreadable(self) -> bool:
        return any(line is None for line, _ in self.faults)

    def globs_for(self, revision: Revision) -> tuple[str, ...]:
        return revision.paths if self.globs is None else self.globs

    def rule(self, fact: str) -> Rule | None:
        return self._by_words.get(normalised(fact))

    def rule_for(self, revision: Revision) -> Rule | None:
        is_alike = set(self.globs_for(revision)) == set(revision.paths)
        return self.rule(revision.fact) if is_alike else None

    @cached_property
    def _by_words(self) -> dict[str, Rule]:
        rules = list(self.rules)
        for rule in rules:
            rules += rule.parts
        return {normalised(each.fact): each for each in reversed(rules)}


class ScopedFile(NamedTuple):
    path: str
    globs: tuple[str, ...]


class SkippedFile(NamedTuple):
    path: str
    line: int | None
    why: str


class Documents:
    """The instruction files of one checkout, for one operation. Each is parsed once per change."""

    def __init__(self, tree: Tree, cache: Path | None = None) -> None:
        self.tree, self.cache = tree, cache
        # The files that are imported and missing.
        self.sought: set[str] = set()
        self._documents: dict[str, Document] = {}

    def document(self, path: str) -> Document:
        """Return a file's rules. One that is not there has none."""
        if path not in self._documents:
            self._documents[path] = self._read(path)
        return self._documents[path]

    def rules_of(self, files: Iterable[ScopedFile | SkippedFile]) -> list[PlacedRule]:
        read = (each for each in files if isinstance(each, ScopedFile))
        return [PlacedRule(p, rule, globs) for p, globs in read for rule in self.document(p).rules]

    def may_read(self, path: str) -> bool:
        return self.tree.exists(path) and not self.tree.is_ignored(path)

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
            near = posixpath.join(posixpath.dirname(importer.path), written)
            paths = [posixpath.normpath(each) for each in (near, written)]
            path = next(filter(self.tree.exists, paths), paths[0])
            why = self._why_not(written, path)
            if not why and self.document(importer.path).is_on_request:
                why = "was not read, since its rules would lose this file's condition"
            if why:
                yield SkippedFile(importer.path, line, f"@{written} {why}.")
            else:
                yield ScopedFile(path, importer.globs)

    def _why_not(self, written: str, path: str) -> str:
        if written.startswith(("~", "/")) or self._real(path) is None:
            return "lies outside the repository, so it was not read"
        if not self.tree.exists(path):
            self.sought.add(path)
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
        if self.cache is None:
            return document_of(path, file.data)
        saved, digest = self.cache / derived_id(path), hashlib.sha256(file.data).hexdigest()
        cached = kept_by_this_build(saved, tuple[str, Document])
        if cached is None or cached[0] != digest:
            keep_for_this_build(saved, cached := (digest, document_of(path, file.data)))
        return cached[1]


def normalised(fact: str) -> str:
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
    from lorebus.features.imports.markdown import Markdown
    from lorebus.features.imports.passages import passages_in

    try:
        refuse_long_markdown(text := text_of(data))
        fields, body = split_frontmatter(_COLOUR_CODE.sub("", text))
        if set(_CONFLICT_MARK.findall(body)) == {"<" * 7, ">" * 7}:
            raise Refused("It has merge-conflict markers. Resolve them.")
        markdown = Markdown(body, by_line=path.endswith(".cursorrules"))
        condition, is_on_request = _condition(path, fields)
        passages = passages_in(markdown, condition)
        if len(passages) > MAX_RULES_A_FILE:
            raise Refused(f"It has over {MAX_RULES_A_FILE:,} rules. Split it.")
    except Refused as refusal:
        return Document(faults=((None, str(refusal)),))
    faults: list[tuple[int | None, str]] = []
    return Document(
        rules=tuple(_storable(map(_rule_of, passages), faults)),
        globs=globs_of(path, fields),
        is_on_request=is_on_request,
        imports=tuple(each for each in markdown.imports if not find_secret(each[1])),
        left_out=tuple(sorted(markdown.left_out)),
        faults=tuple(faults),
    )


def _condition(path: str, fields: dict[str, Any]) -> tuple[str, bool]:
    """Return when a file applies, in its own words, and whether it does only on request."""
    if _is_always(fields):
        return "", False
    given = fields.get("description")
    description = " ".join(given.split()) if isinstance(given, str) else ""
    if fields and _MAY_BE_ON_REQUEST.fullmatch(path) and not _globs_in(fields):
        return f"On request ({description or posixpath.basename(path)})", True
    return description, False


def _rule_of(passage: "Passage") -> Rule:
    fact, parts = passage.fact, tuple(map(_rule_of, passage.parts))
    kind: Kind = "procedural" if passage.is_steps else "semantic"
    text_at = len(fact) - len(passage.text)
    return Rule(fact, passage.subject, passage.start, passage.end, text_at, kind, parts)


def _storable(rules: Iterable[Rule], faults: list[tuple[int | None, str]]) -> Iterator[Rule]:
    """Yield the rules that can be stored. One item's fault does not cost its whole list."""
    for rule in rules:
        if not (fault := _fault_of(rule)):
            yield rule
        elif any(map(_fault_of, rule.parts)):
            yield from _storable(rule.parts, faults)
        else:
            faults.append((rule.start, fault))


def _fault_of(rule: Rule) -> str | None:
    """Say why a rule cannot be stored. Checked here, no secret is ever served or cached."""
    if len(rule.fact) > MAX_FACT_CHARS:
        return f"The rule has over {MAX_FACT_CHARS:,} characters. Split it."
    kind = find_secret(f"{rule.subject}\n{rule.fact}")
    return kind and f"The rule holds what looks like {kind}. Say where it is kept instead."


def globs_of(path: str, fields: dict[str, Any]) -> tuple[str, ...] | None:
    folder, given = governed_folder(path), _globs_in(fields)
    globs = [] if _is_always(fields) else given
    wanted = [glob for glob in globs if not glob.startswith("!")]
    unwanted = [f"!{_within(folder, glob[1:])}" for glob in globs if glob.startswith("!")]
    if wanted and _EVERYWHERE.isdisjoint(wanted):
        return (*(_within(folder, glob) for glob in wanted), *unwanted)
    if folder or unwanted:
        return (f"{folder}**", *unwanted)
    return () if given or is_instruction_file(path) else None


def _globs_in(fields: dict[str, Any]) -> list[str]:
    from lorebus.features.imports.frontmatter import globs_in

    return [glob for key in ("applyto", "globs", "paths") for glob in globs_in(fields.get(key))]


def _is_always(fields: dict[str, Any]) -> bool:
    return str(fields.get("alwaysapply")).lower() in ("true", "yes")


def _within(folder: str, glob: str) -> str:
    if glob.startswith(folder):
        return glob
    return folder + (glob.removeprefix("./") if "/" in glob else f"**/{glob}")
