"""What the operator does inside a repository's account: make its stream, and clear consumers."""

from collections.abc import Collection
from typing import Any

from lorebus.bus.link import ApiError, Link
from lorebus.bus.retry import patiently
from lorebus.bus.streams import stream_state
from lorebus.bus.subjects import stream_name
from lorebus.team.invitation import login_of
from lorebus_services.operating.access import Access
from lorebus_services.operating.roster import OPERATOR

CONSUMER_NOT_FOUND = 10014
# A consumer that goes by itself within this time is left to.
SHORT_LIVED_SECONDS = 300


async def keep_up(access: Access, repo: str, patience_seconds: float, *, sweep: bool) -> None:
    async def attempt(link: Link) -> None:
        await stream_state(link, repo)
        if sweep:
            await _sweep(link, repo, {OPERATOR, *access.team.roster.repos[repo]})

    async with access.bus(login_of(OPERATOR, repo), access.team.layout.urls) as bus:
        await patiently(bus, attempt, patience_seconds)


async def _sweep(link: Link, repo: str, principals: Collection[str]) -> None:
    """A consumer outlives the login that made it, and does not say whose it is."""
    for each in await _consumers(link, repo):
        if _is_abandoned(each, principals):
            try:
                await link.api(f"CONSUMER.DELETE.{stream_name(repo)}.{each['name']}")
            except ApiError as error:
                if error.code != CONSUMER_NOT_FOUND:
                    raise


async def _consumers(link: Link, repo: str) -> list[dict[str, Any]]:
    found: list[dict[str, Any]] = []
    while True:
        page = await link.api(f"CONSUMER.LIST.{stream_name(repo)}", {"offset": len(found)})
        found += page["consumers"] or ()
        if not page["consumers"] or len(found) >= page["total"]:
            return found


def _is_abandoned(consumer: dict[str, Any], principals: Collection[str]) -> bool:
    config = consumer["config"]
    if target := config.get("deliver_subject"):
        inboxes = tuple(f"_INBOX_{each}." for each in principals)
        return not (target.startswith(inboxes) and consumer.get("push_bound"))
    is_short_lived = 0 < config.get("inactive_threshold", 0) <= SHORT_LIVED_SECONDS * 10**9
    return not (is_short_lived or consumer.get("num_waiting"))
