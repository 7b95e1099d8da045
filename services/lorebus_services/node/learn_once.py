"""Learn from one clone's history up to a commit, as the node's child, and print how that went."""

import asyncio
import os
import sys

import msgspec

from lorebus.domain.state import REVIEWER
from lorebus.errors import LorebusError
from lorebus.lore import Lore
from lorebus.node_api.questions.background import Learning


async def learn(home: str, root: str, commit: str, given_name: str) -> Learning:
    try:
        async with Lore(root, repo=given_name or None, agent=REVIEWER, home=home) as lore:
            memories = await lore.learn_from_history(at=commit)
    except LorebusError as error:
        return Learning(is_done=True, error=str(error))
    return Learning(is_done=True, facts=tuple(each.fact for each in memories))


if __name__ == "__main__":
    home, root, commit, niceness, given_name = sys.argv[1:]
    os.nice(int(niceness))
    sys.stdout.buffer.write(msgspec.json.encode(asyncio.run(learn(home, root, commit, given_name))))
