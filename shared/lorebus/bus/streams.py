"""One stream per repository."""

import msgspec

from lorebus.bus.link import ApiError, Link
from lorebus.bus.subjects import all_subjects, stream_name

STREAM_NOT_FOUND = 10059
DUPLICATE_WINDOW_SECONDS = 120


class StreamState(msgspec.Struct, frozen=True):
    # Changes when the stream is made anew, but at other times too: a hint, never an identity.
    created: str
    last_position: int


async def stream_state(link: Link, repo: str) -> StreamState:
    """Make the stream if there is none yet."""
    try:
        info = await link.api(f"STREAM.INFO.{stream_name(repo)}")
    except ApiError as error:
        if error.code != STREAM_NOT_FOUND:
            raise
        info = await link.api(f"STREAM.CREATE.{stream_name(repo)}", stream_config(repo))
    return StreamState(info["created"], info["state"]["last_seq"])


def stream_config(repo: str) -> dict[str, object]:
    return {
        "name": stream_name(repo),
        "description": repo,
        "subjects": [all_subjects(repo)],
        "storage": "file",
        "retention": "limits",
        "duplicate_window": DUPLICATE_WINDOW_SECONDS * 10**9,
        # Deleting one message stays allowed, so that a leaked secret can be erased.
        "deny_purge": True,
    }
