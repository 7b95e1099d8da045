"""Delete single messages from a stream. The server overwrites their bytes in its files."""

from collections.abc import Iterable
from contextlib import aclosing

from lorebus.log.codec import Mark
from lorebus.log.follow import follow
from lorebus.log.link import ApiError, Link
from lorebus.log.subjects import stream_name

# What the versions of the server say of a message that is gone already.
_GONE = ("not found", "no message found")


async def delete(link: Link, repo: str, positions: Iterable[int]) -> None:
    for position in positions:
        try:
            await link.api(f"STREAM.MSG.DELETE.{stream_name(repo)}", {"seq": position})
        except ApiError as error:
            if not str(error).endswith(_GONE):
                raise


async def still_holds(link: Link, repo: str, position: int) -> bool:
    """Return whether the stream still has a message. The right to read is enough for that."""
    async with aclosing(follow(link, repo, Mark(position - 1))) as batches:
        batch = await anext(batches)
    return bool(batch.messages) and batch.messages[0].position == position
