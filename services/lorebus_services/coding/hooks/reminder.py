"""Whether to ask an agent, as its turn ends, to store what it has learnt."""

import asyncio
from contextlib import suppress

from lorebus.errors import Unavailable
from lorebus.home import Home
from lorebus.lore import Lore
from lorebus.settings import read_settings
from lorebus_services.coding.agents import agent_of
from lorebus_services.coding.hooks.sessions import Record
from lorebus_services.coding.hooks.signals import Signal

# Reading so many files is real work, as any edit is.
FILES_READ_FOR_WORK = 5
RECENT_MEMORIES = 20

REMINDER = (
    "Before you finish: did this task teach you something durable about this repository that is "
    "not obvious from one file, such as a convention, a trap, or places that must change together? "
    "If so, keep it with lorebus's store_memory, citing the lines. If not, just finish. "
    "You will not be asked again."
)


async def is_reminder_due(home: Home, lore: Lore, record: Record, signal: Signal) -> bool:
    did_work = record.has_edited or len(record.paths) >= FILES_READ_FOR_WORK
    if not did_work or record.has_stored or record.was_reminded or signal.is_prolonged:
        return False
    with suppress(Unavailable):
        if not (await asyncio.to_thread(read_settings, home)).remind:
            return False
    recent = await lore.recall(limit=RECENT_MEMORIES, since=record.began, scope="repo")
    own = (agent_of(signal.client), "cli")
    return not any(memory.agent in own for memory in recent.memories + recent.needs_review)
