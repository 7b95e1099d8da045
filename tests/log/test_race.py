import asyncio

import pytest

from lorebus.log.link import race

HEAD_START_SECONDS = 0.001


async def hang():
    await asyncio.Event().wait()


async def fail():
    raise OSError("refused")


async def answer():
    return "answer"


def outcome(*attempts, **options):
    async def run():
        try:
            return await race(attempts, HEAD_START_SECONDS, **options)
        finally:
            assert asyncio.all_tasks() == {asyncio.current_task()}

    return asyncio.run(run())


def test_an_attempt_that_hangs_is_overtaken_and_ended():
    assert outcome(hang, hang, answer) == "answer"


def test_a_failure_ends_the_race_unless_it_is_to_be_outlasted():
    with pytest.raises(OSError, match="refused"):
        outcome(hang, fail, hang)
    assert outcome(fail, hang, answer, outlasts_failures=True) == "answer"
    with pytest.raises(OSError, match="refused"):
        outcome(fail, fail, outlasts_failures=True)
