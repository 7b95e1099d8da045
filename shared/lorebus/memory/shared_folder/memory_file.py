"""One memory as a file of the shared folder: YAML frontmatter, and then the fact.

People review and edit these, and anyone who can open a pull request can write one. So a file holds
no text of the code, nothing that changes with use, and nothing about who wrote it or for whom.
"""

import math
import re
from collections.abc import Iterator
from datetime import UTC, datetime
from typing import Any, cast

import msgspec
import yaml
from msgspec.structs import asdict, replace

from lorebus import limits
from lorebus.checkout.anchors import is_plain_path
from lorebus.checkout.anchors.digests import DIGEST
from lorebus.checkout.vouching import vouching_key
from lorebus.domain import events
from lorebus.domain.citation import Citation, Place
from lorebus.domain.commands import Statement
from lorebus.domain.ids import derived_id
from lorebus.domain.state import (
    FOLDER_AGENT,
    SHARED_FOLDER,
    EvidenceSet,
    Filed,
    MemoryState,
    Revision,
)
from lorebus.draft import Draft, notes_of, statement_of
from lorebus.errors import Refused
from lorebus.language.refusals import refuse_secret
from lorebus.language.secrets import find_secret, mask_secrets

MAX_FILE_BYTES = 2**20
MAX_SLUG_CHARS = 48
MAX_ECHOED_CHARS = 60
# Who a memory is by, if this machine knows it from its file alone.
AUTHOR = "team"
# Follows a name that existed, though not in the file where the fact puts it.
ANYWHERE = " (anywhere)"

_ID_IN_NAME = re.compile(r"(?:.*-)?([0-9a-f]{12,64})\.md", re.DOTALL)
_CITATION = re.compile(
    rf"(?P<path>.+?)(?:(?::|#L)(?P<start>\d{{1,9}})(?:-L?(?P<end>\d{{1,9}}))?)?"
    rf"(?: \((?P<digest>{DIGEST})\))?"
)
_RULE = re.compile(r"^---[ \t]*$", re.MULTILINE)
_CONFLICT = re.compile(r"^(?:<{7}|>{7})(?: |$)", re.MULTILINE)
_LISTS = ("citations", "notes", "paths", "tags", "names")
YES_AND_NO = {"yes": "true", "no": "false"}
_EPOCH = datetime.fromtimestamp(0, UTC)


class MemoryFile(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True):
    """The fields of a file, in the order in which they are written. To add one, add it here.

    One that `Draft` has too is checked as a draft's, and reaches the revision under that name.
    """

    # Only if the file's name cannot hold it.
    id: events.Id | None = None
    fact: str = ""
    subject: str = ""
    reason: str = ""
    # Each is a place, and then its digest in brackets.
    citations: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    paths: tuple[str, ...] = ()
    forbid: str = ""
    tags: tuple[str, ...] = ()
    kind: events.Kind = "semantic"
    happened_at: events.Time | None = None
    sync: bool = False
    # What the places of a sync rule held.
    value: events.Label = ""
    # Of a fact that cites no code: the names in it that existed.
    names: tuple[events.Label, ...] = ()
    # A commit that has the cited files as they were cited.
    commit: events.CommitId | None = None
    confirmed: bool = False
    # How often it was vouched for again while its lines were the same.
    checks: int = 0
    pinned: bool = False

    @classmethod
    def saying(cls, said: events.Stating | Revision) -> "MemoryFile":
        return cls(**{name: getattr(said, name) for name in _WORDS})

    def statement(self) -> Statement:
        return Statement(**{name: getattr(self, name) for name in _WORDS})

    @property
    def cited(self) -> list[tuple[Place, str]]:
        return list(map(_read_citation, self.citations))

    def text(self) -> str:
        """Write the file. A fact that would not be read back as it is goes in the frontmatter."""
        is_plain = "\r" not in self.fact and "\0" not in self.fact
        body = self.fact if is_plain and not _CONFLICT.search(self.fact) else ""
        fields = msgspec.json.decode(msgspec.json.encode(replace(self, fact="") if body else self))
        head = yaml.dump(
            fields, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=math.inf
        )
        return f"---\n{head if fields else ''}---\n" + (f"\n{body}\n" if body else "")

    def memory(self, path: str, text: str, *, version: str = "", at: str = "") -> MemoryState:
        """Return what it gives. Its citations get their anchors when a checkout verifies it."""
        memory_id, cited = self.id or id_in(path), self.cited
        filed = Filed(
            path=path,
            key=vouching_key(text),
            version=version,
            at=at,
            digests=tuple(each for _, each in cited),
            commit=self.commit,
            value=self.value,
            names=tuple(
                events.Named(each.removesuffix(ANYWHERE), in_place=not each.endswith(ANYWHERE))
                for each in self.names
            ),
        )
        citations = tuple(Citation(place.path, place.start, place.end) for place, _ in cited)
        revision = Revision(
            id=memory_id,
            number=1,
            author=AUTHOR,
            agent=FOLDER_AGENT,
            created_at=_EPOCH,
            renewed_at=_EPOCH,
            notes=self.notes,
            evidence=(EvidenceSet(id=filed.key, citations=citations),) if citations else (),
            confirmed=self.confirmed,
            filed=filed,
            **{name: getattr(self, name) for name in _WORDS},
        )
        return MemoryState(id=memory_id, revisions=(revision,), pinned=self.pinned)


_WORDS = tuple(sorted({*MemoryFile.__struct_fields__} & {*Statement.__struct_fields__}))
_TYPES = {field.name: field.type for field in msgspec.structs.fields(MemoryFile)}


class BadFile(Refused):
    def __init__(self, line: int, message: str) -> None:
        self.line = line
        super().__init__(mask_secrets(" ".join(message.split())))


def path_for(memory_id: str, file: MemoryFile) -> str:
    """Name a new file. The name stays through corrections, so it leaves numbers out."""
    words = re.findall(r"[a-z]+", (file.subject or file.fact).lower().replace("'", ""))
    slug = f"{'-'.join(words)}-"[: MAX_SLUG_CHARS + 1].rpartition("-")[0] or "memory"
    return f"{SHARED_FOLDER}/{slug}-{memory_id.replace(':', '_')}.md"


def id_in(path: str) -> str:
    """Return the id that a file's name ends in. A name with none stands for an id of its own."""
    name = path.rpartition("/")[2]
    return found[1] if (found := _ID_IN_NAME.fullmatch(name)) else derived_id("file", name)


def citation_text(place: Place, digest: str) -> str:
    return f"{Place(place.path, place.start, place.end)}{f' ({digest})' if digest else ''}"


def read_file(text: str) -> MemoryFile:
    """Read a file's text, and check it as any new memory is checked. Raises `BadFile`."""
    if found := _CONFLICT.search(text):
        raise BadFile(_line_at(text, found.start()), "It has a merge conflict. Keep one side.")
    head, body = _split(text)
    fields, lines = dict[str, Any](), dict[str, int]()
    for name, value, line in _fields(head):
        if name in lines:
            raise BadFile(line, f"`{name}` is given twice. Keep one.")
        fields[name], lines[name] = _converted(name, value, line), line
    body_line = _line_at(text, len(text) - len(body.lstrip()))
    if body.strip() and fields.get("fact"):
        raise BadFile(body_line, "The fact is given twice. Keep one.")
    fields["fact"] = fields.get("fact") or body
    file = MemoryFile(**fields)
    try:
        return _checked(file)
    except Refused as refusal:
        raise BadFile(_line_of_refusal(text, file, lines) or body_line, str(refusal)) from None


def _split(text: str) -> tuple[str, str]:
    """Return the frontmatter, whose lines keep their numbers, and the rest."""
    opening = _RULE.match(text, len(text) - len(text.lstrip()))
    if opening is None:
        return "", text
    if (closing := _RULE.search(text, opening.end())) is None:
        raise BadFile(_line_at(text, opening.start()), "Its fields do not end. Add a line `---`.")
    return text[: closing.start()].replace("---", "", 1), text[closing.end() :]


def _fields(head: str) -> Iterator[tuple[str, str | list[str], int]]:
    """Yield each field and its line. It reads YAML's events, so no nesting is ever built."""
    try:
        stream = yaml.parse(head, Loader=yaml.CBaseLoader)
        for event in stream:
            if isinstance(event, yaml.MappingStartEvent):
                while not isinstance(key := next(stream), yaml.MappingEndEvent):
                    yield _scalar(key), _value(next(stream), stream), _line(key)
            elif isinstance(event, yaml.NodeEvent):
                raise BadFile(_line(event), "This is no field. Write it as `name: value`.")
    except yaml.MarkedYAMLError as error:
        is_unended = "end of stream" in str(error.problem) or "simple key" in str(error.context)
        mark = error.context_mark if is_unended else error.problem_mark
        message = f"It is not YAML: {error.problem}. Put the value in single quotes."
        raise BadFile(mark.line + 1 if mark else 1, message) from None
    except yaml.reader.ReaderError as error:
        line = head.encode().count(b"\n", 0, error.position) + 1
        raise BadFile(line, "It holds a control character. Take that out.") from None
    except UnicodeError:
        raise BadFile(1, "It holds half of a character. Take that out.") from None


def _value(event: yaml.Event, stream: Iterator[yaml.Event]) -> str | list[str]:
    if not isinstance(event, yaml.SequenceStartEvent):
        return _scalar(event)
    items = []
    while not isinstance(item := next(stream), yaml.SequenceEndEvent):
        items.append(_scalar(item))
    return items


def _scalar(event: yaml.Event) -> str:
    if not isinstance(event, yaml.ScalarEvent) or event.tag or event.anchor:
        raise BadFile(_line(event), "This is not plain text. Put it in single quotes.")
    return event.value


def _line(event: yaml.Event) -> int:
    return cast(yaml.Mark, event.start_mark).line + 1


def _line_at(text: str, at: int) -> int:
    return text.count("\n", 0, at) + 1


def _converted(name: str, value: str | list[str], line: int) -> object:
    if name not in _TYPES:
        known = ", ".join(each for each in _TYPES if each not in ("id", "fact"))
        message = f"A memory has no field `{name[:MAX_ECHOED_CHARS]}`. Its fields are: {known}."
        raise BadFile(line, message)
    if value == "":
        return getattr(MemoryFile(), name)
    if isinstance(value, str) and _TYPES[name] is bool:
        value = YES_AND_NO.get(value.lower(), value)
    given = [value] if name in _LISTS and isinstance(value, str) else value
    try:
        return msgspec.convert(given, _TYPES[name], strict=False)
    except msgspec.ValidationError as error:
        raise BadFile(line, f"`{name}` is wrong: {error}. Mend it.") from None


def _checked(file: MemoryFile) -> MemoryFile:
    if len(file.citations) > limits.MAX_CITATIONS or len(file.names) > limits.MAX_WATCHED_NAMES:
        raise Refused("It lists too many.\nKeep the few that show the fact best.")
    if "\b" in file.forbid:
        raise Refused("In double quotes, `\\b` is a backspace.\nPut the pattern in single quotes.")
    places = (place.path for place, _ in file.cited)
    refuse_secret("file", "\n".join((*places, *file.names, file.value, file.id or "")))
    draft = Draft(notes=file.notes, **{name: getattr(file, name) for name in _WORDS})
    said = asdict(statement_of(draft, _EPOCH)) | {"happened_at": file.happened_at}
    return replace(file, notes=notes_of(draft), **{name: said[name] for name in _WORDS})


def _line_of_refusal(text: str, file: MemoryFile, lines: dict[str, int]) -> int | None:
    """Find the line of a secret, or else of the first field or item that is refused by itself."""
    rows = text.split("\n")
    if secret := next((at for at, row in enumerate(rows, 1) if find_secret(row)), None):
        return secret
    for name, line in lines.items():
        value = getattr(file, name)
        items = value if name in _LISTS else ()
        for item in (each for each in items if _is_refused(file, name, (each,))):
            return next((at for at, row in enumerate(rows[line - 1 :], line) if item in row), line)
        if _is_refused(file, name, value):
            return line
    return None


def _is_refused(file: MemoryFile, name: str, value: object) -> bool:
    try:
        _checked(replace(MemoryFile(fact="-", kind=file.kind), **{name: value}))
    except Refused:
        return True
    return False


def _read_citation(text: str) -> tuple[Place, str]:
    found = _CITATION.fullmatch(text) if len(text) <= 2 * limits.MAX_PATH_CHARS else None
    path = found["path"].removeprefix("./").removesuffix("/") if found else ""
    is_path = 0 < len(path) <= limits.MAX_PATH_CHARS and (path == "." or is_plain_path(path))
    if found and is_path and not re.search(r":\S*\d| \(\d+-", path.rpartition("/")[2]):
        start, end = int(found["start"] or 1), int(found["end"] or found["start"] or 1)
        if 1 <= start <= end:
            return Place(path, start, end) if found["start"] else Place(path), found["digest"] or ""
    raise Refused(
        f"'{text[:MAX_ECHOED_CHARS]}' is no citation.\nWrite PATH:FIRST-LAST, from the "
        "repository's root, and leave its digest as it was or take that out."
    )


class OneLineDumper(yaml.SafeDumper):
    def represent_str(self, data: str) -> yaml.ScalarNode:
        """Keep each value on its own line, so that none can pass for a key or for the end."""
        style = None if data.isprintable() else '"'
        return self.represent_scalar("tag:yaml.org,2002:str", data, style=style)


OneLineDumper.add_representer(str, OneLineDumper.represent_str)


class _Dumper(OneLineDumper):
    def increase_indent(self, flow: bool = False, indentless: bool = False) -> None:
        """Indent lists, as formatters of Markdown do."""
        super().increase_indent(flow, indentless=False)
