"""One request: which repository it is about, at which moment, and what it may do."""

import math
import time
from collections.abc import Awaitable, Callable, Sequence
from datetime import datetime
from typing import Any, Generic, TypeVar
from urllib.parse import parse_qsl, quote, urlencode

from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response

from lorebus.base.text import count
from lorebus.base.times import read_time
from lorebus.memory import status
from lorebus.node_api.questions.status import ViewStatus
from lorebus_services.console.catalogue import MemoryRow
from lorebus_services.console.open_repositories import OpenRepositories
from lorebus_services.console.rendering import render

MAX_FORM_BYTES = 500_000
# So that a number in an address fits 64 bits.
MAX_NUMBER_DIGITS = 18

_QUEUED = (
    "Queued for the bus: {}. The lists and the charts of growth and expiry count what is queued. "
    "SQL and the other figures come from the log, which does not have it yet."
)

T = TypeVar("T")


class RequestContext:
    view_status: ViewStatus
    # What keeps the pages from being whole or current, such as a bus that is away.
    notices: list[str]

    def __init__(self, request: Request, repositories: OpenRepositories, repos: list[str]) -> None:
        self.request, self.asked, self.repos = request, request.query_params, repos
        repo = self.asked.get("repo") or repos[0]
        if repo not in repos:
            raise HTTPException(404, "This console does not have that repository.")
        self.repo, self._is_read_only = repositories.of(repo), repositories.read_only
        self.reader, self.began = self.repo.reader, time.monotonic()
        self.now = self.reader.now()
        at = self.asked.get("at", "").strip()
        self.at = read_time(at, self.now, as_end=True) if at else None
        self.moment = self.at or self.now

    async def open(self) -> None:
        self.view_status = await self.repo.view_status(self.reader)
        team = self.view_status.team
        queued = team and team.queued and _QUEUED.format(count(team.queued, "write"))
        self.notices = [each for each in (await status.notice(self.reader), queued) if each]

    @property
    def is_in_place(self) -> bool:
        """Whether a page that is open asks for its own update."""
        return "x-in-place" in self.request.headers

    @property
    def is_checked(self) -> bool:
        """Whether pages show verdicts, which need a checkout and the present."""
        return self.repo.has_checkout and self.at is None

    @property
    def why_read_only(self) -> str | None:
        if self._is_read_only:
            return "This console was started with --read-only."
        if self.view_status.team and not self.view_status.team.may_write:
            return "Your login to the team's bus may read, and not write."
        return None

    @property
    def may_write(self) -> bool:
        return self.at is None and self.why_read_only is None

    async def rows(self) -> dict[str, MemoryRow]:
        if self.at is None:
            return await self.present_rows()
        # Each moment takes a replay, and a slider passes many that nobody then waits for.
        async with self.repo.replay_lock:
            if await self.request.is_disconnected():
                raise HTTPException(408)
            return await self.repo.catalogue.rows(self.view_status, self._folder_version, self.at)

    async def present_rows(self) -> dict[str, MemoryRow]:
        return await self.repo.catalogue.rows(self.view_status, self._folder_version)

    @property
    def _folder_version(self) -> object:
        return self.reader.folder and self.reader.folder.version

    def number(self, name: str, default: int) -> int:
        text = self.asked.get(name, "")
        is_number = text.isascii() and text.isdigit() and len(text) <= MAX_NUMBER_DIGITS
        return int(text) if is_number else default

    def link(self, path: str, **asked: object) -> str:
        """Link to another page, of the same repository and moment."""
        kept = {name: self.asked.get(name) for name in ("repo", "at")} | asked
        query = urlencode({name: value for name, value in kept.items() if value}, safe=":/")
        return quote(path) + (f"?{query}" if query else "")

    def link_here(self, **asked: object) -> str:
        """Link to the first page of this one, with some parameters changed."""
        return self.link(self.request.scope["path"], **{**self.asked, "page": None, **asked})

    async def page(self, template: str, **values: Any) -> Response:
        first = next(iter((await self.present_rows()).values()), None)
        began: datetime | None = first.created_at if first else None
        return render(template, context=self, began=began, **values)


class Page(Generic[T]):
    """One page of a list. A number past the end gives the last, as a list may shrink meanwhile."""

    def __init__(self, everything: Sequence[T], context: RequestContext, size: int) -> None:
        self.total, self.last = len(everything), max(math.ceil(len(everything) / size), 1)
        self.number = min(max(context.number("page", 1), 1), self.last)
        self.skipped = (self.number - 1) * size
        self.items = everything[self.skipped : self.skipped + size]


def with_context(
    answer: Callable[[RequestContext], Awaitable[Response]],
) -> Callable[[Request], Awaitable[Response]]:
    async def endpoint(request: Request) -> Response:
        repositories: OpenRepositories = request.app.state.repositories
        if not (repos := await repositories.names()):
            raise HTTPException(
                404,
                "This home has no repository yet.\n"
                "One appears with its first memory, or when it joins a team's bus.",
            )
        context = RequestContext(request, repositories, repos)
        await context.open()
        request.state.context = context
        return await answer(context)

    return endpoint


async def form_of(request: Request) -> dict[str, str]:
    body = b""
    async for chunk in request.stream():
        if len(body := body + chunk) > MAX_FORM_BYTES:
            raise HTTPException(413, f"A form holds at most {MAX_FORM_BYTES:,} bytes.\nShorten it.")
    fields = parse_qsl(body.decode(errors="replace"), keep_blank_values=True)
    return {name: value.replace("\r\n", "\n") for name, value in fields}
