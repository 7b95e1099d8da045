"""The site's routes, and what a failure looks like."""

import asyncio
from http import HTTPStatus
from pathlib import Path

from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles

from lorebus.errors import LorebusError, Refused
from lorebus.flows.workspace import UnknownMemory
from lorebus_services.console.desks import Desks
from lorebus_services.console.gate import Keys, login_page
from lorebus_services.console.pages import actions, charts, feed, memories, review, sql
from lorebus_services.console.rendering import render, said
from lorebus_services.console.visit import form_of, visited


def site(desks: Desks, keys: Keys, stopping: asyncio.Event) -> Starlette:
    async def log_in(request: Request) -> Response:
        form = await form_of(request)
        target = form.get("target", "/")
        if keys.redeem(form.get("token", "").strip()):
            return keys.admit(request, target)
        return login_page(target, was_wrong=True)

    routes = [
        Route("/", visited(memories.listing)),
        Route("/memories/{id}", visited(memories.one)),
        Route("/memories/{id}/{verb}", visited(actions.revise), methods=["POST"]),
        Route("/conflicts/{id}/resolve", visited(actions.resolve), methods=["POST"]),
        Route("/review", visited(review.page)),
        Route("/review/count", visited(review.count)),
        Route("/feed", visited(feed.page)),
        Route("/feed/bell", visited(feed.bell)),
        Route("/charts", visited(charts.page)),
        Route("/sql", visited(sql.page)),
        Route("/login", log_in, methods=["POST"]),
        Route("/login", lambda _: login_page("/", was_wrong=False)),
        Route("/healthz", lambda _: JSONResponse({"ok": True})),
        Mount("/static", StaticFiles(directory=Path(__file__).with_name("static"))),
    ]
    expected = dict.fromkeys((LorebusError, HTTPException, Exception), _failure)
    app = Starlette(routes=routes, exception_handlers=expected)
    app.state.desks, app.state.stopping = desks, stopping
    return app


def _failure(request: Request, error: Exception) -> Response:
    status, message = _explained(error)
    if request.method == "POST":
        return JSONResponse({"error": said(message)}, status)
    visit = getattr(request.state, "visit", None)
    return render("error.html", status, visit=visit, title=HTTPStatus(status).phrase, text=message)


def _explained(error: Exception) -> tuple[int, str]:
    if isinstance(error, HTTPException):
        is_bare = error.detail == HTTPStatus(error.status_code).phrase
        return error.status_code, "There is no such page." if is_bare else error.detail
    if isinstance(error, UnknownMemory):
        return 404, str(error)
    if isinstance(error, LorebusError):
        return 400 if isinstance(error, Refused) else 503, str(error)
    return 500, "This is a fault in lorebus.\nThe console's terminal shows where it lies."
