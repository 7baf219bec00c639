import math
from types import SimpleNamespace

from appliance.daemon.policy import Desk
from appliance.ipc import codec
from engines.loading import open_engine
from engines.settings import PolicySettings
from firmware_bridge.geometry import Pose
from firmware_bridge.interfaces import Views
from tests.engines.support import random_frames


def test_a_failed_observation_is_told_at_that_episodes_next_prediction(tiny_engine):
    desk = Desk(open_engine(tiny_engine, PolicySettings()), lambda topic, event: None)

    def ask(episode, instruction, side=64):
        views = codec.VIEWS.encode(Views(1, Pose(), tuple(random_frames(0, side, side)), math.radians(120), 0.5))
        return desk.take(SimpleNamespace(episode=episode, ticket=1, views=views, instruction=instruction, keep=True))

    assert ask(1, None, side=16) is None and ask(1, None) is None
    told, after = ask(1, "Go."), ask(1, "Go.")
    assert "16x16 pixels" in told.failure and not told.waypoints
    assert not after.failure and len(after.waypoints) == 8
    ask(1, None, side=16)
    assert not ask(2, "Go.").failure
