"""A robot or a bridge that is in one table is in all that it needs."""

import pkgutil
from typing import get_args

from firmware_bridge.bodies import BODIES, BUILDS, BodyName
from firmware_bridge.catalogue import BRIDGES, BridgeName
from sim_shim.hardware import HARDWARE


def test_every_robot_has_a_body_a_build_and_simulated_hardware():
    assert set(get_args(BodyName)) == set(BODIES) == set(BUILDS) == set(HARDWARE)
    assert all(len(build.joints) == len(build.standing) for build in BUILDS.values())


def test_every_bridge_can_be_opened():
    assert set(get_args(BridgeName)) == set(BRIDGES)
    assert all(callable(pkgutil.resolve_name(entry.opener)) for entry in BRIDGES.values())
