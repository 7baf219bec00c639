"""The feed and the wheel, with no daemon."""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

from appliance.console import wheel
from appliance.console.live.topic import Topic
from appliance.console.wheel import Input, Wheel
from appliance.control.teleop import SILENCE_NS, Effort
from appliance.ipc.bus import Bus
from appliance.topics import channels


class Maker:
    def __init__(self):
        self.made = 0

    async def __call__(self):
        self.made += 1
        await asyncio.sleep(0)
        return b"edition %d" % self.made


def run(coroutine):
    """In a thread of its own, since Playwright keeps an event loop running in this one."""
    with ThreadPoolExecutor() as thread:
        return thread.submit(asyncio.run, coroutine).result()


def test_an_edition_is_made_once_for_all_viewers_even_if_the_first_leaves():
    async def watch():
        topic = Topic(make := Maker(), period_s=3600)
        first, *others = (asyncio.create_task(topic.after(0)) for _ in range(10))
        await asyncio.sleep(0)
        first.cancel()
        return {*await asyncio.gather(*others), await topic.after(0)}, make.made

    assert run(watch()) == ({(1, b"edition 1")}, 1)


def test_none_is_made_unasked_and_a_slow_viewer_skips_to_the_newest():
    async def watch():
        topic, number = Topic(make := Maker(), period_s=0.001), 0
        for _ in range(5):
            number, _ = await topic.after(number)
        await asyncio.sleep(0.05)
        return make.made, (await topic.after(1)).number

    assert run(watch()) == (5, 6)


def test_the_first_hand_keeps_the_wheel_until_it_lets_go_or_falls_silent(monkeypatch):
    clock = SimpleNamespace(monotonic_ns=lambda: 0)
    monkeypatch.setattr(wheel, "time", clock)
    bus, requests = Bus.create([channels.STEERING]), []
    shared = Wheel(bus, SimpleNamespace(report=None), lambda _, event: requests.append(event["request"]))
    efforts = bus.reader(channels.STEERING)

    def steer(hand, pressed, forward=0.0):
        shared.steer(hand, Input(stamp=(1, 9), pressed=pressed and (1, pressed), forward=forward))
        return [steering.effort for steering in efforts.drain()]

    assert steer("first", 5, 1.0) == steer("first", 5, 1.0) == [Effort(1.0, 0.0)]
    assert steer("second", 6, -1.0) == steer("second", None) == []
    assert steer("first", None) == [None]
    assert steer("second", 7, -1.0) == [Effort(-1.0, 0.0)]
    clock.monotonic_ns = lambda: SILENCE_NS
    assert steer("first", 8, 0.5) == [Effort(0.5, 0.0)]
    assert requests == ["drive by hand", "let go", "drive by hand", "drive by hand"]
