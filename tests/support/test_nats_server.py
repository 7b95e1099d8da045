"""The NATS fixture gives a ready server of one's own, and takes it away again."""

import asyncio
import socket
from pathlib import Path
from urllib.parse import urlsplit

import nats
import pytest

from tests.support.nats_server import running_nats


async def sequence_of_a_new_event(url: str) -> int:
    fail_at_once = {"allow_reconnect": False, "max_reconnect_attempts": 1, "reconnect_time_wait": 0}
    async with await nats.connect(url, **fail_at_once) as client:
        await client.jetstream().add_stream(name="EVENTS", subjects=["events"])
        return (await client.jetstream().publish("events", b"one")).seq


def test_jetstream_is_ready_at_once_on_loopback(tmp_path: Path) -> None:
    with running_nats(tmp_path / "not made yet") as url:
        assert urlsplit(url).hostname == "127.0.0.1"
        assert asyncio.run(sequence_of_a_new_event(url)) == 1


def test_two_servers_share_nothing(tmp_path: Path) -> None:
    with running_nats(tmp_path / "a") as first, running_nats(tmp_path / "b") as second:
        assert asyncio.run(sequence_of_a_new_event(first)) == 1
        assert asyncio.run(sequence_of_a_new_event(second)) == 1


def test_the_server_stops_even_when_its_user_fails(tmp_path: Path) -> None:
    with pytest.raises(LookupError), running_nats(tmp_path) as url:
        raise LookupError
    with pytest.raises(ConnectionRefusedError):
        socket.create_connection(("127.0.0.1", urlsplit(url).port or 0), timeout=5)
