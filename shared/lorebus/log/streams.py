"""One stream per repository."""

import msgspec

from lorebus.log.link import ApiError, Interrupted, Link
from lorebus.log.subjects import all_subjects, stream_name

STREAM_NOT_FOUND = 10059
DUPLICATE_WINDOW_SECONDS = 120
REPLICAS = 3


class StreamState(msgspec.Struct, frozen=True):
    # Changes when the stream is made anew, but at other times too: a hint, never an identity.
    created: str
    last_position: int
    # Positions up to the last one at which the server knows that it holds no message.
    gaps: int = 0
    is_replicated: bool = False


async def stream_state(link: Link, repo: str) -> StreamState:
    """Make the stream if there is none yet."""
    try:
        info = await link.insist(lambda: link.api(f"STREAM.INFO.{stream_name(repo)}"))
    except ApiError as error:
        if error.code != STREAM_NOT_FOUND:
            raise
        config = stream_config(repo, replicas=replicas_for(link.known_servers))
        info = await link.api(f"STREAM.CREATE.{stream_name(repo)}", config)
    state, is_replicated = info["state"], info["config"].get("num_replicas", 1) > 1
    if is_replicated and not info.get("cluster", {}).get("leader"):
        raise Interrupted("the cluster is choosing a leader")  # A follower's answer may be behind.
    return StreamState(
        # The servers of a cluster do not agree on it.
        created="" if is_replicated else info["created"],
        last_position=state["last_seq"],
        gaps=state["last_seq"] - state["messages"],
        is_replicated=is_replicated,
    )


def replicas_for(servers: int) -> int:
    return REPLICAS if servers >= REPLICAS else 1


def stream_config(repo: str, *, replicas: int = 1) -> dict[str, object]:
    return {
        "name": stream_name(repo),
        "description": repo,
        "subjects": [all_subjects(repo)],
        "storage": "file",
        "num_replicas": replicas,
        "retention": "limits",
        "duplicate_window": DUPLICATE_WINDOW_SECONDS * 10**9,
        # Deleting one message stays allowed, so that a leaked secret can be erased.
        "deny_purge": True,
    }
