"""Which versions of nats-server keep what they acknowledge, and which their makers support."""

Version = tuple[int, int, int]

# The first that can sync each write to disk.
OLDEST = (2, 10, 0)
# Before it, a deposed leader can store events that the other replicas never took.
OLDEST_IN_CLUSTER = (2, 10, 23)
# The makers mend their current series and the one before. Move it with the release that we fetch.
OLDEST_SUPPORTED = (2, 14, 0)


def dotted(version: tuple[int, ...]) -> str:
    return ".".join(map(str, version))


def unsafe_because(version: Version, *, in_cluster: bool) -> str | None:
    """Return a sentence on how this version loses acknowledged writes, if it does."""
    if in_cluster and version < OLDEST_IN_CLUSTER:
        return (
            f"A cluster of nats-server {dotted(version)} can lose acknowledged writes when a "
            f"server fails. It takes {dotted(OLDEST_IN_CLUSTER)} or newer."
        )
    if version < OLDEST:
        return (
            f"nats-server {dotted(version)} loses acknowledged writes in a power cut. "
            f"It takes {dotted(OLDEST)} or newer."
        )
    return None
