"""The two steps of a calibration, as a client of the daemon. The robot moves only by ordinary missions."""

import base64
import contextlib
import dataclasses
import math
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime
from typing import NamedTuple

from pydantic import TypeAdapter

from appliance.config import Config
from appliance.errors import NavdError
from appliance.field.calibration import cameras, heading
from appliance.field.calibration.braking import Stop, Tick, measure_stop, worst_of
from appliance.field.calibration.floor import levelled
from appliance.field.calibration.points import difference, remounted
from appliance.field.calibration.stored import Calibration, CameraFitting, rig_digest
from appliance.ipc import codec
from appliance.ipc.client import Client, Document
from appliance.terrain import mask_learning
from appliance.terrain.self_mask import SelfMask
from firmware_bridge.bodies import Mount
from firmware_bridge.cameras.rig import rig_of
from firmware_bridge.geometry import Pose
from firmware_bridge.interfaces import Cloud, Stance, Views
from firmware_bridge.registration import displaced

ROOM = "2.5 m ahead of the robot, and 1 m on its other sides"
UNCHANGED = "The calibration is unchanged."
LOOK_S = 1.5
MAX_WALKING_YAW = math.radians(10)  # With the map turned farther than this, the gate would guard the wrong side.
BUMPED = math.radians(1)
STOP_LOOKS = 5

_TICKS = TypeAdapter(list[Tick])


class Leg(NamedTuple):
    """A leg is cut short at speed to show the braking, since a mission that arrives slows down gently."""

    instruction: str
    cut_m: float = math.inf
    cut_turn: float = math.inf


# A turn of 60 degrees cannot be taken for its opposite, as one of 90 can in a square room.
FIRST_STEP = Leg("walk forward 0.4 m")
LEGS = (
    Leg("walk forward 1.5 m", cut_m=0.6),
    Leg("turn left 60 degrees"),
    Leg("turn left 60 degrees"),
    Leg("turn left 150 degrees", cut_turn=math.radians(40)),
    Leg("walk forward 1.5 m", cut_m=0.6),
)


class Outcome(NamedTuple):
    calibration: Calibration
    stops: Sequence[Stop] = ()
    odometry_scale: float | None = None
    mended: Sequence[str] = ()
    warnings: Sequence[str] = ()


class Procedure:
    def __init__(self, config: Config, progress: Callable[[str], None]) -> None:
        self._config = config
        self._client = Client(config.runtime)
        self._progress = progress
        self._known = Calibration.model_validate(self._client.calibration()["calibration"])
        self._body = self._known.on(config.body)
        self._stands: list[list[Cloud]] = []
        self._views: list[Views] = []
        self._stops: list[Stop] = []

    def reset(self) -> Outcome:
        return Outcome(self._adopt(Calibration.factory(self._config.robot)))

    def stand(self) -> Outcome:
        status, known = self._client.status(), self._known
        if status["state"] != "disarmed":
            remedy = "Run `navd disarm` or `navd clear` first. For the second step, run `navd calibrate --walk`."
            raise NavdError(f"Cannot calibrate: the daemon is {status['state']}.", UNCHANGED, remedy)
        if status["stance"] != Stance.READY:
            raise NavdError(f"Cannot calibrate: its stance is {status['stance']}.", UNCHANGED, "Run `navd stand`.")
        self._progress(f"Looking at the floor. Keep {mask_learning.CLEARANCE_M} m clear all round the robot.")
        clouds = self._clouds(mask_learning.LEARNING_S)
        mount = levelled(clouds, self._body)
        # Whatever tilted the LiDAR may have turned it too.
        walked_at = known.walked_at if math.hypot(*difference(known.lidar, mount)[0]) < BUMPED else None
        mask = self._mask(clouds, mount)
        stood = known.changed(lidar=mount, mask=mask, stood_at=_now(), walked_at=walked_at, contradiction="")
        return Outcome(self._adopt(stood))

    def check_ready_to_walk(self) -> None:
        if self._known.stood_at is None:
            raise NavdError("The standing step comes first.", "Nothing moved.", "Disarm, and run `navd calibrate`.")
        if (state := self._client.status()["state"]) != "armed":
            remedy = f"Clear {ROOM}, end any open mission, and run `navd arm`."
            raise NavdError(f"Cannot walk: the daemon is {state}.", "Nothing moved.", remedy)

    def walk(self) -> Outcome:
        """Ends disarmed, since only then does a calibration take effect."""
        self.check_ready_to_walk()
        try:
            self._look(mask_learning.LEARNING_S)
            self._walk_leg(FIRST_STEP)
            self._insist_on_yaw()
            for leg in LEGS:
                self._walk_leg(leg)
            self._client.act("disarm")
            return self._conclude()
        except heading.Contradiction as error:
            self._client.act("disarm")
            with contextlib.suppress(NavdError):  # It may be latched, which the contradiction explains better.
                self._adopt(self._known.changed(contradiction=error.message, walked_at=None))
            raise NavdError(error.message, "The robot is not moving, and must not be armed.", error.remedy) from None

    def _insist_on_yaw(self) -> None:
        yaw = heading.rough_yaw(self._stands[0], self._stands[1], self._body)
        if abs(yaw) > MAX_WALKING_YAW:
            self._client.act("disarm")
            turned, _ = self._remounted(self._known, displaced(self._known.lidar, (0.0, 0.0, yaw)))
            self._adopt(turned.changed(walked_at=None))
            raise NavdError(
                f"The LiDAR was {math.degrees(yaw):.0f}° out, so the walk was ended. Its yaw is now corrected.",
                "The robot is disarmed.",
                "Run `navd arm`, then `navd calibrate --walk` again.",
            )

    def _conclude(self) -> Outcome:
        self._progress("Working it out.")
        known, found = self._known, cameras.examine(self._views)
        fitting = CameraFitting(
            rig=rig_digest(self._config.cameras),
            correction=known.cameras.of(self._config.cameras).correction.then(found.correction),
            defects=tuple(found.defects),
        )
        walked = known.changed(stopping=worst_of(known.stopping, self._stops), cameras=fitting)
        try:
            mount, scale = heading.aligned(self._stands, self._body)
        except heading.Contradiction:
            raise
        except NavdError as error:
            self._adopt(walked)
            robot = "Braking and cameras were stored, the mount was not, and the robot is disarmed."
            raise NavdError(" ".join([error.message, *found.mended, *found.defects]), robot, error.remedy) from None
        walked, warnings = self._remounted(walked, mount)
        warnings += [*found.defects, *found.doubts]
        for turning, kind in ((False, "a walk"), (True, "a turn")):
            if not any(stop.turning == turning for stop in self._stops):
                warnings.append(f"No stop from {kind} at speed was seen, so its braking was not measured.")
        if not self._views and rig_of(self._config.cameras, self._config.robot).views:
            warnings.append("The cameras gave no pictures, so they were not checked.")
        return Outcome(self._adopt(walked.changed(walked_at=_now())), self._stops, scale, found.mended, warnings)

    def _remounted(self, calibration: Calibration, mount: Mount) -> tuple[Calibration, list[str]]:
        """The outline was learned through the old mount, so it is learned again."""
        try:
            return calibration.changed(lidar=mount, mask=self._mask(self._stands[0], mount)), []
        except NavdError as error:
            return calibration.changed(lidar=mount), [f"The old outline is kept. {error.message} Run `navd calibrate`."]

    def _mask(self, clouds: Sequence[Cloud], mount: Mount) -> SelfMask:
        body = dataclasses.replace(self._config.body, lidar=mount)
        return mask_learning.learn(body, [remounted(cloud, self._known.lidar, mount) for cloud in clouds])

    def _walk_leg(self, leg: Leg) -> None:
        self._progress(f"Leg {len(self._stands)} of {len(LEGS) + 1}: {leg.instruction}.")
        start, was_cut = self._stands[-1][-1].state.pose, False
        result: Document = {}
        for result in self._client.run_mission(leg.instruction):  # Should we die, it is cancelled.
            if "outcome" not in result and not was_cut and (pose := self._client.status()["pose"]):
                moved = start.relative(_pose(pose))
                if was_cut := moved.x > leg.cut_m or moved.yaw > leg.cut_turn:
                    self._cut()
        if result.get("outcome") not in ("completed", "cancelled" if was_cut else "completed"):
            ticks = self._ticks()
            with contextlib.suppress(NavdError):  # Left open, `resume` would walk the leg with nobody measuring.
                self._client.act("cancel")
            heading.check_signs(ticks)
            raise NavdError(
                f"The walk ended early. {result.get('reason', '')}",
                f"The robot is not moving. {UNCHANGED}",
                f"Clear {ROOM}, and run it again.",
            )
        self._look(LOOK_S)

    def _cut(self) -> None:
        """The daemon remembers its ticks for less time than ending a mission may take, so they are read meanwhile."""
        with ThreadPoolExecutor(1) as aside:
            cancelling = aside.submit(self._client.act, "cancel")
            for _ in range(STOP_LOOKS):
                time.sleep(0.7)
                if stop := measure_stop(self._ticks()):
                    self._stops.append(stop)
                    break
            if cancelling.exception() and self._client.status()["state"] == "running":
                cancelling.result()

    def _look(self, seconds: float) -> None:
        self._stands.append(self._clouds(seconds))
        if rig_of(self._config.cameras, self._config.robot).views and (encoded := self._client.views()["views"]):
            self._views.append(codec.VIEWS.decode(base64.b64decode(encoded)))

    def _clouds(self, seconds: float) -> list[Cloud]:
        for _ in range(2):  # It may still have been settling.
            clouds = [codec.CLOUD.decode(base64.b64decode(each)) for each in self._client.clouds(seconds)]
            if len({cloud.fingerprint for cloud in clouds}) < seconds * self._body.lidar_rate_hz / 2:
                raise NavdError("Too few LiDAR clouds came.", UNCHANGED, "See `navd doctor`.")
            moves = [clouds[0].state.pose.relative(cloud.state.pose) for cloud in clouds]
            if all(math.hypot(*move.xy) < 0.03 and abs(move.yaw) < 0.03 for move in moves):
                return clouds
        raise NavdError("The robot does not stand still.", UNCHANGED, "Let go of the hand remote's sticks.")

    def _ticks(self) -> list[Tick]:
        return _TICKS.validate_python(self._client.ticks())

    def _adopt(self, calibration: Calibration) -> Calibration:
        self._client.calibration(calibration.model_dump(mode="json"))
        return calibration


def _pose(document: Document) -> Pose:
    return Pose(document["x"], document["y"], math.radians(document["yaw_deg"]))


def _now() -> datetime:
    return datetime.now(UTC).replace(microsecond=0)
