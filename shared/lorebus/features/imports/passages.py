"""Cut Markdown into passages, each of which means alone what it meant in its place.

Only structure decides, so it works in any language. A passage carries its context: the headings
and tags around it, and what leads or closes its list. Where it is unclear how far a lead or a
remark reaches, the text stays together as it was written.
"""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from lorebus.errors import Refused
from lorebus.features.imports.markdown import (
    MAX_LABEL_BYTES,
    MAX_NESTING,
    Block,
    Markdown,
    is_sentence,
    led,
    size_of,
)
from lorebus.limits import MAX_FACT_CHARS, MAX_SUBJECT_CHARS

# How much stays in one passage: under a lead, as a table or a list of terms, and as steps.
MAX_LED_BYTES = 1_000
MAX_TABLE_BYTES = 2_000
MAX_STEPS_BYTES = 4_000
# A paragraph this short may be about what follows it, although another lead comes between.
MAX_INTRO_BYTES = 160
MAX_TERM_BYTES = 16
MAX_TOTAL_CHARS = 4 * 2**20

_GLOSSED = re.compile(r"`[^`]+`(\s*[:：(（→]|\s+[-–—#]|$)")
_FILE_NAME = re.compile(r"[\w-]*\.(mdc?|cursorrules)")


class Passage(NamedTuple):
    context: str
    text: str
    subject: str
    start: int
    end: int
    is_steps: bool = False
    # What it would be cut into, were it longer.
    parts: Sequence["Passage"] = ()

    @property
    def fact(self) -> str:
        return led(self.context, self.text)

    @property
    def chars(self) -> int:
        return len(self.context) + len(self.text) + sum(each.chars for each in self.parts)


class _Context(NamedTuple):
    text: str = ""
    headings: tuple[Block, ...] = ()
    depth: int = 0

    def under(self, lead: str, heading: Block | None = None) -> "_Context":
        if self.depth >= MAX_NESTING:
            raise Refused("Its tags are nested too deeply. Close them.")
        both = f"{self.text.rstrip(':：')} > {lead}" if self.text and lead else self.text or lead
        headings = (*self.headings, heading) if heading and lead else self.headings
        return _Context(both[: MAX_FACT_CHARS + 1], headings, self.depth + 1)

    def passage(self, text: str, start: int, end: int) -> Passage:
        titles = [each for each in self.headings if each.reach > 1] or self.headings
        subject = " > ".join(each.text[:MAX_SUBJECT_CHARS].rstrip(":：") for each in titles[-2:])
        return Passage(self.text, text, subject[:MAX_SUBJECT_CHARS], start, end)


class _Unit(NamedTuple):
    """Text that is one passage if it fits. If not, each member is read under the lead."""

    text: str
    start: int
    end: int
    lead: str = ""
    members: Sequence["_Unit"] = ()
    most_bytes: int = 0
    # What is said of it afterwards, which each of its passages carries.
    remark: str = ""


def passages_in(markdown: Markdown, condition: str = "") -> list[Passage]:
    """Return the passages in order, and add what is in none to `markdown.left_out`."""
    passages, chars = [], 0
    for passage in _sections(markdown.blocks, _Context(condition), markdown.left_out):
        passages.append(passage)
        if (chars := chars + passage.chars) > MAX_TOTAL_CHARS:
            raise Refused("Too many items repeat a long heading or lead. Shorten that.")
    return passages


def _sections(
    blocks: Sequence[Block], context: _Context, left_out: list[tuple[int, str]]
) -> Iterator[Passage]:
    at, inner = 0, context
    while at < len(blocks):
        head, end = blocks[at], _end_of(blocks, at)
        if head.kind in ("heading", "tag"):
            yield from _section(head, blocks[at + 1 : end], inner, left_out)
        else:
            body = list(blocks[at:end])
            intro = _intro(body, context) if end < len(blocks) else None
            inner = context.under(intro.text) if intro else context
            body = [each for each in body if each is not intro or ":" not in each.label]
            for unit in _units(body, left_out, is_introduced=at == 0 and bool(context.text)):
                yield from _cut(unit, context)
        at = end


def _section(
    head: Block, body: Sequence[Block], context: _Context, left_out: list[tuple[int, str]]
) -> Iterator[Passage]:
    title = "" if head.reach == 1 and _FILE_NAME.fullmatch(head.text) else head.text
    is_empty, is_heading = True, head.kind == "heading"
    for passage in _sections(body, context.under(title, head if is_heading else None), left_out):
        is_empty = False
        yield passage
    if is_empty and is_heading and title:
        if size_of(title) > MAX_TERM_BYTES and all(each.kind == "break" for each in body):
            yield context.passage(title, head.start, head.end)
        else:
            left_out.append((head.start, "it is a heading with no rule under it"))


def _end_of(blocks: Sequence[Block], at: int) -> int:
    """Return where a heading's or a tag's blocks end, or else a run of other blocks."""
    head, enclosed_to = blocks[at], 0
    for end in range(at + 1, len(blocks)):
        block = blocks[end]
        if head.kind == "tag":
            is_end = block.start > head.reach
        elif head.kind == "heading":
            enclosed_to = max(enclosed_to, block.reach if block.kind == "tag" else 0)
            is_peer = block.kind == "heading" and block.reach <= head.reach
            is_end = is_peer and block.start > enclosed_to
        else:
            is_end = block.kind in ("heading", "tag")
        if is_end:
            return end
    return len(blocks)


def _intro(body: list[Block], context: _Context) -> Block | None:
    """Return the paragraph that leads the sections after it. Under a title, it takes a colon."""
    said = [each for each in body if each.kind != "break"]
    if not said or said[-1].kind != "paragraph":
        return None
    is_in_section = any(each.reach > 1 for each in context.headings)
    is_short = len(said) == 1 and size_of(said[0].text) <= MAX_INTRO_BYTES
    return said[-1] if ":" in said[-1].label or (is_in_section and is_short) else None


def _cut(unit: _Unit, context: _Context) -> Iterator[Passage]:
    context = context.under(unit.remark) if unit.remark else context
    inner = context.under(unit.lead) if unit.lead else context
    parts = (passage for member in unit.members for passage in _cut(member, inner))
    # A long lead is not repeated for a few short items.
    most = min(max(unit.most_bytes, 3 * size_of(unit.lead)), MAX_STEPS_BYTES)
    if unit.members and size_of(unit.text) > most:
        yield from parts
    else:
        whole = context.passage(unit.text, unit.start, unit.end)
        yield whole._replace(is_steps=unit.most_bytes == MAX_STEPS_BYTES, parts=list(parts))


def _units(
    blocks: Sequence[Block], left_out: list[tuple[int, str]], *, is_introduced: bool = True
) -> Iterator[_Unit]:
    """Join each run to a short paragraph before it, with the runs that are labelled like it."""
    runs, at = _runs(blocks), 0
    while at < len(runs):
        (head, *rest), end, unit = runs[at], _end_of_group(runs, at), None
        if end > at + 1:
            unit = _group([head], [_of_run(each) for each in runs[at + 1 : end]])
        elif not rest and head.kind == "code" and (at or not is_introduced):
            left_out.append((head.start, "it is code that nothing introduces"))
        elif head.kind == "break":
            pass
        elif any(each.isalnum() for block in runs[at] for each in block.text):
            unit = _of_run(runs[at])
        else:
            left_out.append((head.start, "it has no words"))
        if unit and _is_remark(runs, end):
            unit, end = _closed_by(unit, runs[end][0]), end + 1
        if unit:
            yield unit
        at = end


def _end_of_group(runs: Sequence[list[Block]], at: int) -> int:
    """Return where the runs end that this one introduces, or else where it ends itself."""
    (head, *rest), end = runs[at], at + 1
    if not rest and head.kind == "paragraph" and size_of(head.text) <= MAX_INTRO_BYTES:
        while end < len(runs) and _is_like(runs[end], runs[at + 1], is_first=end == at + 1):
            end += 1
    return end


def _is_remark(runs: Sequence[list[Block]], at: int) -> bool:
    """Whether this run follows a list and introduces nothing, so that it may be about the list."""
    if at == len(runs) or len(runs[at]) > 1 or _end_of_group(runs, at) > at + 1:
        return False
    before, block = runs[at - 1][-1], runs[at][0]
    is_list = before.kind == "table" or any(each.kind == "item" for each in before.children)
    return is_list and block.kind in ("paragraph", "quote") and any(map(str.isalnum, block.text))


def _closed_by(unit: _Unit, remark: Block) -> _Unit:
    """Keep a list with the remark after it. If they are too long, each item carries a short one."""
    carried = remark.text if size_of(remark.text) <= MAX_INTRO_BYTES else ""
    members = [unit._replace(remark=carried), _of_block(remark)]
    most = max(MAX_LED_BYTES, unit.most_bytes)
    return _Unit(f"{unit.text}\n\n{remark.text}", unit.start, remark.end, "", members, most)


def _is_like(run: list[Block], first: list[Block], *, is_first: bool) -> bool:
    is_led = len(run) > 1 and run[0].kind == "paragraph"
    return is_led and (is_first or run[0].label == first[0].label != "")


def _runs(blocks: Sequence[Block]) -> list[list[Block]]:
    """Give each paragraph the lists and code after it, and each label its paragraphs too."""
    runs: list[list[Block]] = []
    for block in blocks:
        run = runs[-1] if runs else []
        if block.kind == "break" and len(run) == 1 and ":" in run[0].label:
            continue
        if not run or "break" in (block.kind, run[-1].kind):
            joins = False
        elif block.kind == "paragraph":
            is_open = run[0].label and run[-1].kind == "paragraph"
            joins = bool(is_open) and block.label in ("", "bare") and block.label != run[0].label
        elif block.kind in ("code", "quote"):
            joins = run[-1].kind in ("paragraph", "code", "quote")
        else:
            joins = run[0].kind in ("paragraph", "code", "quote") or _ends_in_label(run[-1])
        if joins:
            run.append(block)
        else:
            runs.append([block])
    return runs


def _ends_in_label(block: Block) -> bool:
    return block.kind == "list" and block.text.endswith((":", "："))


def _of_run(run: Sequence[Block]) -> _Unit:
    if len(run) == 1:
        return _of_block(run[0])
    lists = [n for n, each in enumerate(run) if each.kind in ("list", "steps", "table")]
    if run[0].kind == "list":  # Its last bullet leads a list of another kind.
        *items, lead = run[0].children
        members = [*_of_items(items), _group([lead], list(map(_of_block, run[1:])))]
        return _Unit("\n".join(each.text for each in run), run[0].start, run[-1].end, "", members)
    if run[1].kind == "paragraph":
        rest = [each._replace(label="") for each in run[1:]]
        return _group(run[:1], list(map(_of_run, _runs(rest))))
    first = lists[0] if lists else len(run)
    return _group(run[:first], list(map(_of_block, run[first:])))


def _group(head: Sequence[Block], members: Sequence[_Unit]) -> _Unit:
    lead = head[0].text
    for block in head[1:]:
        is_inline = block.kind == "code" and "\n" not in block.text and lead is head[0].text
        lead = led(lead, block.text) if is_inline else f"{lead}\n{block.text}"
    text = "\n".join([lead, *(each.text for each in members)])
    most = max((MAX_LED_BYTES, *(each.most_bytes for each in members)))
    return _Unit(text, head[0].start, (members or head)[-1].end, lead, members, most)


def _of_block(block: Block) -> _Unit:
    unit, items = _Unit(block.text, block.start, block.end), block.children
    if block.kind == "table":
        return unit._replace(members=list(map(_of_block, items)), most_bytes=MAX_TABLE_BYTES)
    if block.kind == "steps" and len(items) > 1:
        steps = [_numbered(each, n, len(items)) for n, each in enumerate(items, 1)]
        return unit._replace(members=steps, most_bytes=MAX_STEPS_BYTES)
    if block.kind in ("list", "steps"):
        are_terms = len(items) > 1 and 2 * sum(map(_is_term, items)) > len(items)
        return unit._replace(members=_of_items(items), most_bytes=MAX_TABLE_BYTES * are_terms)
    if len(items) > 1 and any(each.children for each in items[1:]):
        members = [_of_run(run) for run in _runs(items[1:]) if run[0].kind != "break"]
        return _group(items[:1], members)._replace(text=block.text, end=block.end)
    return unit


def _numbered(item: Block, number: int, count: int) -> _Unit:
    step, place = _of_block(item), f"({number}/{count}) "
    return step._replace(text=place + step.text, lead=step.lead and place + step.lead)


def _of_items(items: Sequence[Block]) -> list[_Unit]:
    """Let an item that is only a label, such as "Don't:", lead those after it."""
    groups: list[list[Block]] = []
    is_led = False
    for item, following in zip(items, [*items[1:], None], strict=False):
        head = item.children[0] if item.children else item
        is_short = size_of(head.text) <= MAX_LABEL_BYTES
        # A plain line or a lone word, with no full stop, before lines that have one.
        is_title = item.kind == "paragraph" or _is_word(head.text)
        is_title = is_title and following is not None and is_sentence(following.text)
        leads = ":" in head.label or (is_short and head.label == "bold")
        leads = leads or bool(head.label and is_title)
        if is_led and not (leads and (is_short or len(item.children) < 2)):
            groups[-1].append(item)
        else:
            groups.append([item])
            is_led = leads and len(item.children) < 2
    return [_of_siblings(*each) for each in groups]


def _of_siblings(lead: Block, *items: Block) -> _Unit:
    if not items:
        return _of_block(lead)
    text = "\n".join([lead.text, *(f"- {each.text}" for each in items)])
    return _group([lead], list(map(_of_block, items)))._replace(text=text)


def _is_word(text: str) -> bool:
    """Whether it is one word, perhaps after a sign such as ❌."""
    words = [each for each in text.split(" ") if any(map(str.isalnum, each))]
    return size_of(text) <= MAX_TERM_BYTES and len(words) < 2 and "`" not in text


def _is_term(item: Block) -> bool:
    """Whether an item is a name, perhaps with a gloss, and so says too little alone."""
    is_name = size_of(item.text) <= MAX_TERM_BYTES or _GLOSSED.match(item.text)
    return bool(is_name) and item.kind == "item" and not is_sentence(item.text)
