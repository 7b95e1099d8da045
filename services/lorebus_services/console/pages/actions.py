"""The writes. Each answers with a sentence for the person who asked."""

from starlette.exceptions import HTTPException
from starlette.responses import JSONResponse, Response

from lorebus.errors import Refused
from lorebus.lore import Lore
from lorebus.memory.workspace import look_up
from lorebus.results import Revised
from lorebus_services.console.rendering import sanitized
from lorebus_services.console.request_context import RequestContext, form_of

_DONE = {"conflict": "Corrected. It now conflicts with another memory."}
_QUEUED = "It waits for the team's bus."


async def revise(context: RequestContext) -> Response:
    verb = context.request.path_params["verb"]
    form = await _permitted(context)
    memory = (await look_up(context.repo.reader, context.request.path_params["id"])).memory
    if form.get("seen", memory.revisions[-1].id) != memory.revisions[-1].id:
        raise Refused("Someone has corrected this memory since. Nothing was changed.\nReload it.")
    if verb in ("confirm", "correct"):
        _require_checkout(context)
    done = await _revised(context.repo.lore, verb, memory.id, form)
    if verb in ("confirm", "correct") and not done.warning:
        context.repo.inbox.drop(memory.id)
    outcome = _DONE.get(done.outcome, f"{done.outcome.capitalize()}.")
    return _answer(outcome, done.warning, _QUEUED if done.queued else None)


async def resolve(context: RequestContext) -> Response:
    form, conflict_id = await _permitted(context), context.request.path_params["id"]
    warnings: list[str] = []
    if "fact" in form:
        _require_checkout(context)
        await context.repo.lore.resolve(
            conflict_id, replace=form["fact"], citations=_cited(form), warn=warnings.append
        )
    else:
        await context.repo.lore.resolve(conflict_id, keep=form.get("keep", ""))
    team = (await context.repo.view_status()).team
    return _answer("Resolved.", *warnings, _QUEUED if team and team.queued else None)


async def _revised(lore: Lore, verb: str, memory_id: str, form: dict[str, str]) -> Revised:
    match verb:
        case "confirm":
            return await lore.confirm(memory_id, citations=_cited(form))
        case "correct":
            return await lore.correct(
                memory_id, form.get("fact", ""), citations=_cited(form), reason=form.get("reason")
            )
        case "forget":
            return await lore.forget(memory_id, reason=form.get("reason", ""))
        case "pin" | "unpin":
            return await lore.pin(memory_id, pinned=verb == "pin")
    raise HTTPException(404)


async def _permitted(context: RequestContext) -> dict[str, str]:
    if not context.may_write:
        why = context.why_read_only or "Only the present can be changed."
        raise HTTPException(403, f"{why}\nNothing was changed.")
    return await form_of(context.request)


def _require_checkout(context: RequestContext) -> None:
    if not context.repo.has_checkout:
        raise Refused("That takes the code, and this console has none.\nStart one in a checkout.")


def _cited(form: dict[str, str]) -> list[str]:
    return [text] if (text := form.get("citations", "").strip()) else []


def _answer(*sentences: str | None) -> Response:
    return JSONResponse({"message": sanitized(" ".join(filter(None, sentences)))})
