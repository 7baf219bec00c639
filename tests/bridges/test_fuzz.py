"""A spoilt message from a robot is refused with a ValueError, which the bridge logs, and in no other way."""

import dataclasses
from contextlib import suppress

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from firmware_bridge.bodies import G1, GO2
from firmware_bridge.geometry import STILL, Pose
from firmware_bridge.interfaces import BodyState
from firmware_bridge.registration import Sweep, register
from firmware_bridge.unitree import topics
from firmware_bridge.unitree.point_cloud import MAX_POINTS, read_returns
from firmware_bridge.unitree.service import Call
from sim_shim.unitree.clouds import pack
from tests.sim.fuzzing import fuzzed, with_other_bytes

STATES = [BodyState(10**9, Pose(), STILL, 0.3, 0, 0, 1)]
RETURNS = np.array([(1, 2, 3, -0.05), (4, 5, 6, -0.02), (7, 8, 9, 0)], np.float32)
CLOUD = pack(Sweep(RETURNS, STATES), GO2)
COUNT = st.integers(0, 40) | st.integers(0, 2**32 - 1)


def check_read(cloud):
    with suppress(ValueError):
        returns = read_returns(cloud, 0.1)
        assert returns.dtype == np.float32 and returns.shape[1] == 4 and len(returns) <= len(cloud.data)
        assert ((returns[:, 3] >= np.float32(-0.1)) & (returns[:, 3] <= 0)).all()


@pytest.mark.filterwarnings("error")
@fuzzed
@given(with_other_bytes(topics.CLOUD.encode(CLOUD)))
def test_a_cloud_with_any_bytes(data):
    with suppress(ValueError):
        check_read(topics.CLOUD.decode(data))


@pytest.mark.filterwarnings("error")
@fuzzed
@given(
    st.dictionaries(st.sampled_from(["width", "height", "point_step", "is_bigendian"]), COUNT, max_size=2),
    st.integers(0, 5),
    st.fixed_dictionaries({"offset": COUNT, "datatype": st.integers(0, 9)}),
    st.binary(min_size=len(CLOUD.data), max_size=len(CLOUD.data)),
)
def test_a_cloud_with_any_description(changes, index, field_changes, data):
    fields = list(CLOUD.fields)
    fields[index] = dataclasses.replace(fields[index], **field_changes)
    check_read(dataclasses.replace(CLOUD, **changes, row_step=0, fields=fields, data=data))


@fuzzed
@given(st.data())
def test_any_other_message(data):
    sound = {
        topics.REQUEST: Call(1008, {"x": 1}).request(1),
        topics.REMOTE_EVENT: topics.REMOTE_EVENT.blank(),
    }
    for wire_format, message in sound.items():
        with suppress(ValueError):
            assert wire_format.decode(data.draw(with_other_bytes(wire_format.encode(message)))) is not None


def test_a_cloud_has_a_limit_and_can_be_thinned():
    with pytest.raises(ValueError, match="over 500,000 points"):
        read_returns(dataclasses.replace(CLOUD, width=MAX_POINTS + 1), 0.1)
    cloud = register(Sweep(np.tile(RETURNS, (7, 1)), STATES), G1.lidar)
    assert [len(cloud.at_most(count).points) for count in (21, 20, 7, 1)] == [21, 11, 7, 1]
