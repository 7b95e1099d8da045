"""Cut Markdown into statements, each of which makes sense alone.

A statement takes with it what it cannot do without: the line that introduces its list, a heading
that negates it, the bullets under it, and the command that it announces.
"""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple
from urllib.parse import unquote

from markdown_it import MarkdownIt
from markdown_it.tree import SyntaxTreeNode as Node

from lorebus.domain.events import Kind
from lorebus.limits import MAX_FACT_CHARS, MAX_SUBJECT_CHARS

_CODE = r"``[^\n]{1,1000}?``|`[^`\n]{1,1000}`"
_FENCE = r"^[ \t>]*(?:[-*+] |\d+[.)] )?(?P<mark>`{3,}+(?=[^`\n]*$)|~{3,}+).*"
_FENCED = rf"{_FENCE}(?:\n.*)*?(?:\n[ \t>]*(?P=mark)[`~]*[ \t]*$|\Z)"
_COMMENT = r"(?P<comment><!--[\s\S]*?(?:-->|\Z))"
_CODE_OR_COMMENT = re.compile(f"{_FENCED}|{_CODE}|{_COMMENT}", re.MULTILINE)
_CODE_SPAN = re.compile(_CODE)

_IMPORT = re.compile(r"(?<!\S)@((?:\\ |[^\s`])+)")
_ONLY_IMPORTS = re.compile(r"[ \t]*(?:[-*+] +)?(?:@(?=\S*[./\\])(?:\\ |\S)++[ \t]*)+")
_ONLY_TAGS = re.compile(r"[ \t]*(?:</?[A-Za-z][\w-]*(?:\s[^<>]*)?/?>[ \t]*)+")
_SUMMARY = re.compile(r"[ \t]*(?:<details>)?<summary>(.*)</summary>[ \t]*")
_CALLOUT = re.compile(r"^([ \t]*>[ \t]*)\[![A-Za-z]+\][-+]?")
_BULLET = re.compile(r"^([ \t]*)(?:[•◦▪▫‣⁃●○■·・][ \t]*|[–—−→➤][ \t]+|-(?=[A-Z][a-z]))")
_MARKED = re.compile(r"^([ \t]*)(?=[✅❌✓✔✗✘🚫⛔])")
_NUMBER = re.compile(r"^([ \t]*)\((\d{1,3})\)(?= )")

_LINK = re.compile(
    r"(!?)\[([^\[\]]{0,300})\]\(<?((?:[^()\s<>]|\([^()\s]*\)){0,500})>?(?: \"[^\"]*\")?\)"
)
_BOLD = re.compile(r"(?<![A-Za-z0-9/*])\*\*(?=[^\s/*])([^*]{1,1000})(?<=[^\s/])\*\*(?![/*])")
_ESCAPE = re.compile(r"\\([_*\[\]#<>])")
_HIDDEN = re.compile("\0(\\d+)\0")


MAX_CODE_LINES = 25
# A bullet that is longer with those under it is cut at them.
MAX_WHOLE_CHARS = 1_200
# Bullets of fewer words, on average, are the items of one statement.
FRAGMENT_WORDS = 2
MAX_STEPS_CHARS = 4_000
MAX_LABEL_WORDS = 3
# These two are read or copied again for each statement under them. One with a lead that was cut
# is still too long for a fact, so it is refused and never stored in part.
MAX_TITLE_CHARS = 1_000
MAX_LEAD_CHARS = MAX_FACT_CHARS + 100

_PARSER = MarkdownIt("commonmark", {"html": False}).enable("table").disable(["code", "inline"])
_LISTS = ("bullet_list", "ordered_list")
_SHELLS = ("sh", "bash", "zsh", "fish", "shell", "console", "powershell", "pwsh", "cmd", "bat")
_TASK = re.compile(r"\[[ xX]\](\s|$)")
_LABEL = re.compile(r"\W{0,4}\*\*[^*]{1,80}[^*.!]\*\*\W{0,2}")
_LAST_SENTENCE = re.compile(r"(.*(?<!e\.g)(?<!i\.e)[.!?]) (?=[A-Z])(.*)")
_ABOUT_THE_FILE = re.compile(r"This (file|document) (provides|contains|gives) (guid|instruct)")
_GOVERNS = re.compile(
    r"^(always|when|if|before|after|only)\b|[❌🚫⛔]|禁止|\b(don['’]?ts?|not|never|avoid|forbidden"
    r"|prohibited|banned|disallowed|deprecated|anti-?patterns?|bad|wrong|incorrect|mistakes"
    r"|ask first|off.limits|out of scope|non-goals)\b",
    re.IGNORECASE,
)
_BOTH_WAYS = re.compile(r"\bdo['’]?s? *(and|&|/|vs\.?) *do", re.IGNORECASE)
_OF_STEPS = re.compile(
    r"^(to|when|if|\w+ing an?|updating)\b"
    r"|\b(steps?|order|workflow|flow|process|procedure|how to|set ?up|start(ed)?|releas\w+"
    r"|deploy\w*|install\w*|adding|creating|running|before|after)\b",
    re.IGNORECASE,
)
_OF_RULES = re.compile(r"\b(rules|guidelines|principles|conventions|notes|tips)\b", re.IGNORECASE)


class Prose(NamedTuple):
    text: str
    # Each `@path` outside code, with its line.
    imports: list[tuple[int, str]]


class Passage(NamedTuple):
    text: str
    start: int
    end: int
    subject: str = ""
    kind: Kind = "semantic"


def prose_of(markdown: str) -> Prose:
    """Take out of Markdown what is not said to the reader. Every line keeps its number."""
    text = _CODE_OR_COMMENT.sub(_without_comment, markdown.replace("\0", ""))
    outside_code = _CODE_OR_COMMENT.sub(lambda m: re.sub(r"[^\n]+", "`", m[0]), text).split("\n")
    pairs = zip(text.split("\n"), outside_code, strict=True)
    lines = (line if seen == "`" else _plain_line(line) for line, seen in pairs)
    return Prose("\n".join(lines), list(_imports(outside_code)))


def statements_in(prose: str) -> Iterator[Passage]:
    headings: dict[str, str] = {}
    section: list[Node] = []
    for node in Node(_PARSER.parse(prose)).children:
        if node.type == "heading":
            yield from _under(headings, section)
            title = re.sub(r"^\d+(\.\d+)*[.)] ", "", _words(node)[:MAX_TITLE_CHARS])
            headings = {tag: t for tag, t in headings.items() if tag < node.tag} | {node.tag: title}
            section = []
        elif not (section and _joined(section[-1], node)):
            section.append(node)
    yield from _under(headings, section)


def sentence_of(inline: str) -> str:
    """Put text on one line, without bold or link marks. Code, underscores and stars stay."""
    spans: list[str] = []

    def hide(code: re.Match[str]) -> str:
        spans.append(code[0])
        return f"\0{len(spans) - 1}\0"

    def show(text: str) -> str:
        return _HIDDEN.sub(lambda m: spans[int(m[1])], text)

    text = _CODE_SPAN.sub(hide, " ".join(inline.replace("\0", "").split()))
    for _ in range(2):  # A badge is an image in a link.
        text = _LINK.sub(lambda m: "" if m[1] else _linked(show(m[2]), m[3]), text)
    return show(" ".join(_ESCAPE.sub(r"\1", _BOLD.sub(r"\1", text)).split()))


def _without_comment(match: re.Match[str]) -> str:
    return "\n" * match[0].count("\n") if match["comment"] else match[0]


def _imports(lines: list[str]) -> Iterator[tuple[int, str]]:
    for number, line in enumerate(lines, 1):
        for written in _IMPORT.findall(line):
            if path := written.partition("#")[0].rstrip(".,:;!?)*").replace("\\ ", " "):
                yield number, path


def _plain_line(line: str) -> str:
    line = line.replace("\xa0", " ").replace("\u200b", "").strip("\ufeff\x1a")
    if _ONLY_IMPORTS.fullmatch(line) or _ONLY_TAGS.fullmatch(line):
        return ""
    if summary := _SUMMARY.fullmatch(line):
        return f"###### {re.sub('</?[a-z]+>', '', summary[1])}"
    line = _MARKED.sub(r"\1- ", _BULLET.sub(r"\1- ", _CALLOUT.sub(r"\1", line)))
    return _NUMBER.sub(r"\1\2.", line)


def _linked(words: str, target: str) -> str:
    if target.startswith("#") or not (target and words):
        return words
    if "://" in target:
        return words if words == target else f"{words} ({target})"
    path = unquote(target.removeprefix("mdc:")).replace("\0", "").removeprefix("/")
    return path if f"/{path}".endswith("/" + words.strip("`")) else f"{words} ({path})"


def _is_only_link(inline: str) -> bool:
    """Return whether it is a link and no more, as in a table of contents."""
    return bool(_LINK.fullmatch(inline.strip(" *")))


def _joined(before: Node, node: Node) -> bool:
    """Join a fence to the bullet above it, since people seldom indent such code."""
    if before.type not in _LISTS or not (blocks := before.children[-1].children):
        return False
    is_announced = blocks[-1].type == "paragraph" and _is_lead(blocks[-1])
    is_close = _lines(node)[0] == _lines(before)[1] + 1
    if node.type == "fence" and (is_announced or (is_close and _is_shell(node))):
        blocks.append(node)
        return True
    if node.type == before.type == "ordered_list" and blocks[-1].type == "fence":
        before.children += node.children
        return True
    return False


def _under(headings: dict[str, str], nodes: list[Node]) -> Iterator[Passage]:
    titles = [t for tag, t in headings.items() if tag != "h1"] or list(headings.values())
    names = (re.sub(r"^[^\w`.@\[(]+", "", title).rstrip(":") for title in titles[-2:])
    subject = " / ".join(filter(None, names))[:MAX_SUBJECT_CHARS]
    governing = [t for t in titles if _GOVERNS.search(t) and not _BOTH_WAYS.search(t)]
    for passage in _blocks(nodes, titles[-1] if titles else ""):
        text = passage.text
        for title in reversed(governing):
            text = text if text.startswith(f"{title.rstrip(':')}:") else _led(title, text)
        if any(map(str.isalpha, passage.text)) and not _ABOUT_THE_FILE.match(passage.text):
            yield passage._replace(text=text, subject=subject)


def _blocks(nodes: Sequence[Node], title: str) -> Iterator[Passage]:
    at = 0
    while at < len(nodes):
        node, following = nodes[at], nodes[at + 1] if at + 1 < len(nodes) else None
        if following and _introduces(node, following):
            yield from _introduced(node, following, title)
            at += 1
        else:
            yield from _block(node, title)
        at += 1


def _block(node: Node, title: str) -> Iterator[Passage]:
    if node.type == "paragraph" and not (_is_only_link(_raw(node)) or _is_bare_label(node)):
        yield _at(node, _words(node))
    elif node.type in _LISTS:
        yield from _list(node, "", title)
    elif node.type == "table":
        yield from _rows(node, "")
    elif node.type == "blockquote":
        yield from _blocks(node.children, title)
    elif _is_shell(node) and (code := _code(node)):
        yield _at(node, _led_block(title or "Run", code))


def _introduces(node: Node, following: Node) -> bool:
    if node.type != "paragraph":
        return False
    if following.type == "paragraph":
        return _is_lead(node) and not _is_lead(following)
    return _is_shell(following) or (_is_lead(node) and following.type != "hr")


def _introduced(paragraph: Node, node: Node, title: str) -> Iterator[Passage]:
    lead = _words(paragraph)
    if node.type not in (*_LISTS, "table"):
        if body := _whole(node):
            yield Passage(_led_block(lead, body), _lines(paragraph)[0], _lines(node)[1])
        elif not _is_bare_label(paragraph):
            yield _at(paragraph, lead)
        return
    if sentences := _LAST_SENTENCE.fullmatch(lead):
        yield _at(paragraph, sentences[1])
        lead = sentences[2]
    yield from _rows(node, lead) if node.type == "table" else _list(node, lead, title)


def _list(node: Node, lead: str, title: str) -> Iterator[Passage]:
    items = [item for item in node.children if _is_statement(item)]
    texts, name = [_whole(item) for item in items], lead or title
    is_ordered = node.type == "ordered_list" and sum(map(len, texts)) <= MAX_STEPS_CHARS
    is_steps = any(map(_OF_STEPS.search, (lead, title))) and not _OF_RULES.search(name)
    if len(items) > 1 and is_ordered and is_steps:
        yield _at(node, _led(name, _whole(node), "\n"))._replace(kind="procedural")
    elif len(items) > 1 and name and _are_fragments(texts):
        yield _at(node, _led(name, "; ".join(texts)))
    else:
        yield from (passage for item in items for passage in _item(item, lead))


def _are_fragments(texts: list[str]) -> bool:
    """Tell mere items from rules. Short sentences are rules, as is a script without spaces."""
    has_sentences = any(t.endswith((".", "!")) or not t.isascii() for t in texts)
    return not has_sentences and sum(len(t.split()) for t in texts) < FRAGMENT_WORDS * len(texts)


def _item(item: Node, lead: str) -> Iterator[Passage]:
    head, *rest = item.children
    whole = _whole(item)
    is_group = head.type == "paragraph" and rest and all(each.type in _LISTS for each in rest)
    is_labelled = is_group and _is_lead(head) and rest[0].type == "bullet_list"
    if is_labelled or (is_group and len(whole) > MAX_WHOLE_CHARS):
        inner = _led(lead, _words(head))
        yield from (passage for each in rest for passage in _list(each, inner, ""))
    else:
        yield _at(item, _led(lead, whole))


def _rows(table: Node, lead: str) -> Iterator[Passage]:
    header, *rows = (row for part in table.children for row in part.children)
    names = [_words(cell) for cell in header.children]
    for row in rows:
        cells = zip(names, map(_words, row.children), strict=False)
        text = "; ".join(_led(name, cell) for name, cell in cells if cell)
        yield _at(row, _led(lead, text[:MAX_LEAD_CHARS]))


def _whole(node: Node) -> str:
    if node.type in ("paragraph", "heading"):
        return _words(node)
    if node.type == "fence":
        return _code(node)
    if node.type == "table":
        return "\n".join(passage.text for passage in _rows(node, ""))
    if node.type in _LISTS:
        items = (_whole(i).replace("\n", "\n  ") for i in node.children if _is_statement(i))
        mark = "{}." if node.type == "ordered_list" else "-"
        return "\n".join(f"{mark.format(n)} {text}" for n, text in enumerate(items, 1))
    return "\n".join(filter(None, map(_whole, node.children)))


def _code(fence: Node) -> str:
    lines = [line.rstrip() for line in fence.content.split("\n") if line.strip()]
    if not 0 < len(lines) <= MAX_CODE_LINES or fence.info.strip() in ("md", "markdown"):
        return ""
    if len(lines) == 1 and "`" not in lines[0]:
        return f"`{lines[0].strip()}`"
    return "\n".join(["```", *lines, "```"])


def _is_shell(node: Node) -> bool:
    return node.type == "fence" and node.info.strip().lower() in _SHELLS


def _is_statement(item: Node) -> bool:
    if not item.children or item.children[0].type != "paragraph":
        return bool(item.children)
    raw = _raw(item.children[0])
    return not (_TASK.match(raw) or _is_only_link(raw))


def _is_lead(paragraph: Node) -> bool:
    return _words(paragraph).endswith((":", "：")) or bool(_LABEL.fullmatch(_raw(paragraph)))


def _is_bare_label(paragraph: Node) -> bool:
    return _is_lead(paragraph) and len(_words(paragraph).split()) <= MAX_LABEL_WORDS


def _led(lead: str, text: str, gap: str = " ") -> str:
    colon = "" if lead.endswith((":", "：", ".", "!", "?")) else ":"
    return f"{lead[:MAX_LEAD_CHARS]}{colon}{gap}{text}" if lead and text else text


def _led_block(lead: str, block: str) -> str:
    return _led(lead, block, "\n" if "\n" in block else " ")


def _raw(node: Node) -> str:
    return node.children[0].content if node.children else ""


def _words(node: Node) -> str:
    return sentence_of(_raw(node))


def _at(node: Node, text: str) -> Passage:
    return Passage(text, *_lines(node))


def _lines(node: Node) -> tuple[int, int]:
    """Return a node's first and last line, without the blank ones that follow a list."""
    first, last = node.map or (0, 1)
    is_container = node.type in (*_LISTS, "list_item") and node.children
    return first + 1, _lines(node.children[-1])[1] if is_container else last
