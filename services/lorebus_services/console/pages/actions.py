"""The writes. Each applies to what its page showed, names what it did, and can be undone.

A form's `seen` holds the fingerprints of the memories that were shown with it.
"""

from collections import Counter
from collections.abc import Awaitable, Callable, Iterable
from typing import NamedTuple

from starlette.exceptions import HTTPException
from starlette.responses import JSONResponse, Response

from lorebus.base.text import count
from lorebus.domain.ids import short_id
from lorebus.domain.state import MemoryState
from lorebus.errors import LorebusError, Refused, Unavailable
from lorebus.lore import Lore
from lorebus.memory.resolve import BOTH
from lorebus.memory.workspace import look_up
from lorebus.node_api.questions.lookup import ListConflicts
from lorebus.results import Memory, Revised
from lorebus_services.console import memory_detail
from lorebus_services.console.catalogue import MemoryRow
from lorebus_services.console.rendering import in_page_words, sanitized
from lorebus_services.console.request_context import RequestContext, form_of
from lorebus_services.console.undo import Action

MAX_QUOTED_CHARS = 100

_QUEUED = "It waits for the team's bus."

Form = dict[str, str]


class Done(NamedTuple):
    said: str
    warnings: tuple[str | None, ...] = ()


async def revise(context: RequestContext) -> Response:
    verb, form = context.request.path_params["verb"], await _permitted(context)
    entry = await look_up(context.reader, context.request.path_params["id"])
    if verb in ("confirm", "correct"):
        _require_checkout(context)
    shown = (await memory_detail.of_row(context, MemoryRow(entry, context.now))).memory

    async def write(lore: Lore) -> Done:
        done = await _revised(lore, verb, shown, form)
        return Done(_said(done, form.get("fact") or shown.fact), (done.warning,))

    return await _act(context, form.get("seen"), [entry.memory], write)


async def settle(context: RequestContext) -> Response:
    """Correct or confirm each memory that is ticked. One that is refused stops no other."""
    form, rows = await _permitted(context), await context.present_rows()
    _require_checkout(context)
    seen = {id: form[name] for id in rows if (name := f"seen-{id}") in form}
    if not seen:
        raise Refused("No memory is ticked.\nTick those that you have read.")

    async def write(lore: Lore) -> Done:
        done, errors = list[Revised](), list[LorebusError]()
        for id in seen:
            try:
                fact = form.get(f"fact-{id}")
                done.append(await (lore.correct(id, fact) if fact else lore.confirm(id)))
            except LorebusError as error:
                errors.append(error)
                if isinstance(error, Unavailable):
                    break
        if not done:
            raise errors[0]
        left = f"Left {len(seen) - len(done):,}: {errors[0]}" if errors else None
        warnings = (f"{short_id(each.id)}: {each.warning}" for each in done if each.warning)
        return Done(_summed_up(done), (left, *warnings))

    memories = [rows[id].entry.memory for id in seen]
    return await _act(context, " ".join(seen.values()), memories, write)


async def resolve(context: RequestContext) -> Response:
    form, conflict_id = await _permitted(context), context.request.path_params["id"]
    disputes = await context.reader.view.ask(ListConflicts(context.repo.name, context.now))
    if not (dispute := next((d for d in disputes if d.conflict.id == conflict_id), None)):
        raise HTTPException(409, "That conflict is no longer open, so nothing was done.")
    facts = [_quoted(revision.fact) for _, revision in dispute.revisions]

    async def keep(lore: Lore) -> Done:
        await lore.resolve(conflict_id, keep=(choice := form.get("keep", "")))
        if choice == BOTH:
            return Done(f"Kept both {facts[0]} and {facts[-1]}")
        kept, retired = facts[::-1] if choice == "2" else facts
        return Done(f"Kept {kept} and dropped {retired}")

    async def replace(lore: Lore) -> Done:
        _require_checkout(context)
        fact, warnings = form["fact"], list[str]()
        await lore.resolve(conflict_id, replace=fact, citations=_cited(form), warn=warnings.append)
        return Done(f"Replaced both with {_quoted(fact)}", tuple(warnings))

    memories = [each.memory for each in dispute.sides]
    return await _act(context, form.get("seen"), memories, replace if "fact" in form else keep)


async def undo(context: RequestContext) -> Response:
    form, actions = await _permitted(context), context.repo.actions
    if (action := actions.get(form.get("undone", ""))) is None:
        raise Refused("That is undone already, or too long ago.\nThe feed shows what was done.")
    await action.undo(context.repo.lore, has_queued_writes=await _has_queued_writes(context))
    actions.pop(action.session, None)
    return _answer([f"Undone: {action.said}", _QUEUED * await _has_queued_writes(context)])


async def _act(
    context: RequestContext,
    seen: str | None,
    memories: list[MemoryState],
    write: Callable[[Lore], Awaitable[Done]],
) -> Response:
    action = Action(context.repo.root, memories)
    async with context.repo.lore_in(action.session) as lore:
        done = await write(lore if seen is None else lore.having_seen(*seen.split()))
    action.finish(done.said, is_queued=(is_queued := await _has_queued_writes(context)))
    warnings = (in_page_words(each) for each in done.warnings if each)
    lines = [done.said, *warnings, _about_files(action), _QUEUED * is_queued]
    if not action.can_be_undone:
        return _answer(lines)
    context.repo.keep(action)
    return _answer(lines, undo=action.session)


async def _revised(lore: Lore, verb: str, shown: Memory, form: Form) -> Revised:
    match verb:
        case "confirm":
            return await lore.confirm(shown.id, citations=_cited(form))
        case "correct":
            _require_a_change(shown, form)
            words = {name: form.get(name) for name in ("reason", "subject")}
            fact = form.get("fact", "")
            return await lore.correct(shown.id, fact, citations=_cited(form), **words)
        case "forget":
            return await lore.forget(shown.id, reason=form.get("reason", ""))
        case "pin" | "unpin":
            return await lore.pin(shown.id, pinned=verb == "pin")
    raise HTTPException(404)


def _require_a_change(shown: Memory, form: Form) -> None:
    """Refuse to store the same words again, which would vouch for them without saying so."""
    # Of a withheld memory it is the fact that is in doubt, whatever else was edited.
    names = ("fact",) if shown.review else ("fact", "reason", "subject")
    old = {name: sanitized(getattr(shown, name)) for name in names}
    if not _cited(form) and all(form.get(n, was).split() == was.split() for n, was in old.items()):
        raise Refused(
            "Nothing changed: the fact reads as it did.\n"
            "Edit it, or if it is true as it stands, cancel and choose Confirm."
        )


def _said(done: Revised, fact: str) -> str:
    verb = {
        "corrected": "Corrected to",
        "conflict": "Corrected, and now in conflict with another memory:",
        "forgotten": "Forgot",
    }.get(done.outcome, done.outcome.capitalize())
    return f"{verb}{' and approved for the team' * bool(done.approved)} {_quoted(fact)}"


def _summed_up(done: list[Revised]) -> str:
    words = {"conflict": "corrected and now in conflict"}
    tally = Counter("approved" if e.approved else words.get(e.outcome, e.outcome) for e in done)
    parts = ", ".join(f"{number:,} {word}" for word, number in tally.items())
    return f"Settled {count(len(done), 'memory')}: {parts}."


def _about_files(action: Action) -> str | None:
    if not (files := action.changed_files):
        return None
    named = count(len(files), "shared file") if files[1:] else files[0]
    no_undo = "" if action.can_be_undone else " A new file cannot be undone from here."
    return f"Commit the change to {named}.{no_undo}"


def _quoted(fact: str) -> str:
    text = " ".join(sanitized(fact).split())
    return f"“{text[:MAX_QUOTED_CHARS]}{'…' * (len(text) > MAX_QUOTED_CHARS)}”"


async def _has_queued_writes(context: RequestContext) -> bool:
    team = context.view_status.team and (await context.repo.view_status()).team
    return bool(team and team.queued)


async def _permitted(context: RequestContext) -> Form:
    if not context.may_write:
        why = context.why_read_only or "Only the present can be changed."
        raise HTTPException(403, f"{why}\nNothing was changed.")
    return await form_of(context.request)


def _require_checkout(context: RequestContext) -> None:
    if not context.repo.has_checkout:
        raise Refused("That takes the code, and this console has none.\nStart one in a checkout.")


def _cited(form: Form) -> list[str]:
    return [text] if (text := form.get("citations", "").strip()) else []


def _answer(lines: Iterable[str | None], undo: str | None = None) -> Response:
    return JSONResponse({"message": sanitized("\n".join(filter(None, lines))), "undo": undo})
