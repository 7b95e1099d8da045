"""Delete erased memories' messages from a stream, or see that someone else has."""

from contextlib import suppress

from lorebus.bus.deleting import delete, still_holds
from lorebus.bus.link import Bus
from lorebus_services.projector.projection import Projection
from lorebus_services.projector.view_file import Damaged


async def delete_doomed(projection: Projection, bus: Bus) -> None:
    """Newest first: a replay in the meantime then finds a memory whole, or its end missing."""
    fold = projection.stored.fold
    if (positions := list(fold.doomed)) and not (fold.is_outdated or projection.stored.is_in_doubt):
        await delete(await bus.link(), fold.repo, reversed(positions))
        await _forget_positions(projection, positions)


async def notice_deletions(projection: Projection, bus: Bus) -> None:
    fold = projection.stored.fold
    if positions := list(fold.doomed):
        for end in {positions[0], positions[-1]}:
            if await still_holds(await bus.link(), fold.repo, end):
                return
        await _forget_positions(projection, positions)


async def _forget_positions(projection: Projection, positions: list[int]) -> None:
    stored, gone = projection.stored, set(positions)
    stored.fold.doomed = [each for each in stored.fold.doomed if each not in gone]
    stored.fold.counts["erased"] = len(stored.fold.doomed)
    statement = "DELETE FROM log WHERE disposition = 'erased' AND list_contains(?, position)"
    with suppress(Damaged):
        await stored.save()
        await stored.use(lambda file: file.run(statement, [positions]))
