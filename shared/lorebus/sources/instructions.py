"""Which files hold instructions, and the rules that one of them gives."""

import re
import unicodedata
from functools import cached_property
from itertools import islice
from typing import Any

import msgspec

from lorebus.domain.events import Kind
from lorebus.domain.state import INSTRUCTION, Revision
from lorebus.errors import Refused
from lorebus.evidence.secrets import find_secret
from lorebus.limits import MAX_FACT_CHARS
from lorebus.sources.text import refuse_long_markdown, text_of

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

    def saying(self, revision: Revision) -> Rule | None:
        rule = self._by_words.get(folded(revision.fact))
        return rule if set(self.globs_for(revision)) == set(revision.paths) else None

    @cached_property
    def _by_words(self) -> dict[str, Rule]:
        return {folded(each.fact): each for each in reversed(self.rules)}


def folded(fact: str) -> str:
    return " ".join(unicodedata.normalize("NFC", fact).split())


def is_instruction(revision: Revision) -> bool:
    return revision.origin == INSTRUCTION and INSTRUCTION in revision.tags


def is_prose(path: str) -> bool:
    return path.lower().endswith(PROSE_SUFFIXES)


def is_instruction_file(path: str) -> bool:
    return bool(_FILE.fullmatch(path))


def governed_folder(path: str) -> str:
    """With its last slash, or empty for the root."""
    match = _FILE.fullmatch(path)
    return (match["folder"] or "") if match else ""


def document_of(path: str, data: bytes) -> Document:
    from lorebus.sources.frontmatter import split_frontmatter
    from lorebus.sources.markdown import statements_in
    from lorebus.sources.prose import prose_of

    try:
        refuse_long_markdown(text := text_of(data))
        fields, body = split_frontmatter(text)
    except Refused as refusal:
        return Document(faults=((None, str(refusal)),))
    if set(_CONFLICT_MARK.findall(body)) == {"<" * 7, ">" * 7}:
        return Document(faults=((None, "It has merge-conflict markers. Resolve them."),))
    prose = prose_of(body)
    rules = [
        Rule(s.text, s.subject, s.start, s.end, "procedural" if s.is_steps else "semantic")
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
    """Found here, so that no secret is ever served from the file, or cached."""
    if len(rule.fact) > MAX_FACT_CHARS:
        return f"The rule has over {MAX_FACT_CHARS:,} characters. Split it."
    kind = find_secret(f"{rule.subject}\n{rule.fact}")
    return kind and f"The rule holds what looks like {kind}. Say where it is kept instead."


def globs_of(path: str, fields: dict[str, Any]) -> tuple[str, ...] | None:
    from lorebus.sources.frontmatter import globs_in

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
