"""Keeps the calibration in force, and hands `navd calibrate` what it measures from.

The file is read once in the daemon's life, so neither an edit nor a restarted process can change a walking robot.
"""

import asyncio
import base64
import time
from collections.abc import Sequence

from appliance.config import Config
from appliance.console.governor import Governor
from appliance.errors import InputError, NavdError
from appliance.field.calibration.stored import Calibration, load_calibration, store_calibration
from appliance.field.doctor import mount
from appliance.field.doctor.check import Blocks, Check
from appliance.ipc import codec
from appliance.ipc.bus import Bus
from appliance.topics import channels
from appliance.topics.messages import Document, InForce
from firmware_bridge.bodies import Body
from firmware_bridge.interfaces import Cloud

POLL_S = 0.1
REMAPPED_AFTER_CLOUDS = 20
REMAPPING_S = 8.0
CLOUDS_JUDGED = 6


class Calibrator:
    def __init__(self, config: Config, bus: Bus) -> None:
        self._config = config
        self._bus = bus
        self._clouds = bus.reader(channels.CLOUDS)
        self._in_force = bus.writer(channels.CALIBRATION)
        self._corrections = bus.writer(channels.CORRECTION)
        if inherited := bus.reader(channels.CALIBRATION).latest():
            self.calibration, self._trouble = Calibration.model_validate_json(inherited.json), inherited.trouble
            return
        try:
            self._publish(load_calibration(config.state_dir, config.robot))
        except NavdError as error:
            self._publish(Calibration.factory(config.robot), error.message)

    @property
    def body(self) -> Body:
        return self.calibration.on(self._config.body)

    def document(self) -> Document:
        calibration = self.calibration
        return {
            "calibration": calibration.model_dump(mode="json"),
            "digest": calibration.digest,
            "trouble": self._trouble,
        }

    async def checks(self, is_standing: bool, blocks: Blocks) -> list[Check]:
        is_calibrated, clouds = self.calibration.stood_at is not None, self._clouds.recent(CLOUDS_JUDGED)
        return [
            mount.calibration(self.calibration, self._trouble, self._config.cameras),
            await asyncio.to_thread(mount.mount, clouds, self.body, is_standing, blocks, is_calibrated),
        ]

    async def adopt(self, calibration: Calibration, governor: Governor) -> None:
        """Returns once the terrain has been mapped anew. The caller keeps the daemon disarmed until then."""
        if misfit := calibration.misfit(self._config.robot):
            raise InputError(f"That calibration cannot be used: {misfit}.")
        await asyncio.to_thread(store_calibration, self._config.state_dir, calibration)
        self._publish(calibration)
        governor.refit(self.body)
        await self._gather(REMAPPED_AFTER_CLOUDS, REMAPPING_S)

    async def clouds(self, seconds: float) -> Document:
        count = round(seconds * self.body.lidar_rate_hz)
        clouds = await self._gather(count, 2 * seconds + 1)
        return {"clouds": [base64.b64encode(codec.CLOUD.encode(cloud)).decode() for cloud in clouds]}

    async def ticks(self) -> Document:
        reports = (tick.outputs.report for tick in self._bus.reader(channels.TICKS).recent(channels.TICKS.entries))
        return {"ticks": [(report.stamp.ns, report.sent, report.pose) for report in reports if report.pose]}

    async def _gather(self, count: int, patience_s: float) -> Sequence[Cloud]:
        reader, deadline = self._bus.reader(channels.CLOUDS).skip_backlog(), time.monotonic() + patience_s
        clouds: list[Cloud] = []
        while len(clouds) < count and time.monotonic() < deadline:
            await asyncio.sleep(POLL_S)
            clouds += reader.drain()
        return clouds

    def _publish(self, calibration: Calibration, trouble: str = "") -> None:
        self.calibration, self._trouble = calibration, trouble[:1000]
        self._corrections.send(calibration.cameras.of(self._config.cameras).correction.model_dump_json())
        self._in_force.send(InForce(calibration.model_dump_json(), self._trouble))
