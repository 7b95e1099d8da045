import asyncio

import pytest

from lorebus_services.projector import outage
from tests.support.repos import WAIT_SECONDS


@pytest.mark.parametrize(("away", "pause"), [(0, 0.5), (2, 0.5), (20, 5), (86_400, 15)])
def test_the_pause_grows_with_the_outage_up_to_a_limit(away, pause):
    assert outage.pause_after(away) == pause


def test_a_reset_cuts_a_long_pause_short(monkeypatch):
    monkeypatch.setattr(outage, "SHORTEST_PAUSE_SECONDS", 0)
    monkeypatch.setattr(outage, "pause_after", lambda _: 86_400)

    async def paused_until_reset():
        away = outage.Outage()
        away.reset()  # One from before the pause does not count.
        pausing = asyncio.create_task(away.pause())
        for _ in range(10):
            await asyncio.sleep(0)
        assert not pausing.done()
        away.reset()
        await asyncio.wait_for(pausing, WAIT_SECONDS)

    asyncio.run(paused_until_reset())
