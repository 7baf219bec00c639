"""Each robot's services: their calls, their answers, and their numbers for a stance. No I/O."""

import json
from abc import ABC, abstractmethod
from typing import Any, Protocol

from unitree_sdk2py.g1.arm import g1_arm_action_api as arm
from unitree_sdk2py.g1.arm.g1_arm_action_client import action_map
from unitree_sdk2py.g1.audio import g1_audio_api as audio
from unitree_sdk2py.g1.loco import g1_loco_api as loco
from unitree_sdk2py.go2.sport import sport_api as sport
from unitree_sdk2py.rpc import internal as rpc

from firmware_bridge.geometry import STILL, Twist
from firmware_bridge.interfaces import Stance
from firmware_bridge.sim.protocol import SteadyStance

Answer = tuple[int, str]  # A code and its data.

DONE: Answer = (rpc.RPC_OK, "")
BAD_FSM_ID = 7302
BAD_ACTION_ID, WRONG_FSM_FOR_ACTION = 7402, 7404


class Legs(Protocol):
    def move(self, twist: Twist, hold_s: float | None = None) -> None: ...

    def assume(self, stance: SteadyStance) -> None: ...

    def perform(self, code: int) -> None: ...

    def say(self, text: str) -> None: ...


class Firmware(ABC):
    version: str

    def __init__(self, legs: Legs) -> None:
        self._legs = legs
        self.stance = Stance.READY

    def observe(self, stance: Stance) -> None:
        self.stance = stance

    def answer(self, api_id: int, parameter: str) -> Answer:
        if api_id == rpc.RPC_API_ID_INTERNAL_API_VERSION:
            return rpc.RPC_OK, self.version
        try:
            return self._carry_out(api_id, json.loads(parameter or "{}")) or (rpc.RPC_ERR_SERVER_API_NOT_IMPL, "")
        except (ValueError, LookupError, TypeError, OverflowError, RecursionError):
            return rpc.RPC_ERR_SERVER_API_PARAMETER, ""

    @abstractmethod
    def _carry_out(self, api_id: int, parameter: Any) -> Answer | None: ...


class Go2Firmware(Firmware):
    """The recent kind, `mcf`, whose state is in `error_code`. A Move holds for 1 s, if the robot balances."""

    version = sport.SPORT_API_VERSION

    @property
    def state_code(self) -> int:
        return _GO2_STATES[self.stance]

    def _carry_out(self, api_id: int, parameter: Any) -> Answer | None:
        if api_id == sport.SPORT_API_ID_MOVE:
            self._legs.move(Twist(parameter["x"], parameter["y"], parameter["z"]))
        elif api_id == sport.SPORT_API_ID_STOPMOVE:
            self._legs.move(STILL)
        elif api_id == sport.SPORT_API_ID_BALANCESTAND and self.stance is not Stance.LOCKED:
            pass  # It unlocks the joints, and does not raise the body.
        elif api_id in (sport.SPORT_API_ID_HELLO, sport.SPORT_API_ID_STRETCH):
            self._legs.perform(api_id)
        elif api_id in _GO2_POSTURES:
            self._legs.assume(_GO2_POSTURES[api_id])
        else:
            return None
        return DONE


class G1Firmware(Firmware):
    """A velocity holds for the duration that it names, and is answered with 0 whether or not it is obeyed."""

    version = loco.LOCO_API_VERSION
    _fsm_id = 500

    def observe(self, stance: Stance) -> None:
        if stance not in (self.stance, Stance.BUSY, _G1_STANCES[self._fsm_id]):
            self._fsm_id = _G1_FSM_IDS[stance]
        super().observe(stance)

    def _carry_out(self, api_id: int, parameter: Any) -> Answer | None:
        if api_id == loco.ROBOT_API_ID_LOCO_SET_VELOCITY:
            vx, vy, yaw_rate = parameter["velocity"]
            self._legs.move(Twist(vx, vy, yaw_rate), parameter.get("duration", 1.0))
            return DONE
        if api_id == loco.ROBOT_API_ID_LOCO_GET_FSM_ID:
            return rpc.RPC_OK, json.dumps({"data": self._fsm_id})
        return self._enter(parameter["data"]) if api_id == loco.ROBOT_API_ID_LOCO_SET_FSM_ID else None

    def _enter(self, fsm_id: int) -> Answer:
        if fsm_id not in _G1_STANCES:
            return BAD_FSM_ID, ""
        if fsm_id == 706 and self.stance is not Stance.READY:  # The toggle's other way. It reads 706 until it stands.
            self._legs.assume(Stance.READY)
        elif _G1_STANCES[fsm_id] is not Stance.READY:
            self._legs.assume(_G1_STANCES[fsm_id])
            self._fsm_id = fsm_id
        elif self.stance is Stance.LOCKED:  # The walk starts from nowhere else.
            self._legs.assume(Stance.READY)
        return DONE


class ArmActions(Firmware):
    version = arm.ARM_ACTION_API_VERSION

    def _carry_out(self, api_id: int, parameter: Any) -> Answer | None:
        if api_id != arm.ROBOT_API_ID_ARM_ACTION_EXECUTE_ACTION:
            return None
        action = parameter["data" if "data" in parameter else "action_id"]  # In the Python SDK, and in the C++ one.
        if action not in action_map.values():
            return BAD_ACTION_ID, ""
        if self.stance is not Stance.READY:
            return WRONG_FSM_FOR_ACTION, ""
        self._legs.perform(action)
        return DONE


class Voice(Firmware):
    version = audio.AUDIO_API_VERSION

    def _carry_out(self, api_id: int, parameter: Any) -> Answer | None:
        if api_id != audio.ROBOT_API_ID_AUDIO_TTS:
            return None
        self._legs.say(parameter["text"])
        return DONE


_GO2_STATES = {
    Stance.READY: 100,
    Stance.DAMPED: 1001,
    Stance.LOCKED: 1002,
    Stance.LYING: 1004,
    Stance.BUSY: 1006,
    Stance.SITTING: 1007,
}
_GO2_POSTURES: dict[int, SteadyStance] = {
    sport.SPORT_API_ID_DAMP: Stance.DAMPED,
    sport.SPORT_API_ID_BALANCESTAND: Stance.READY,
    sport.SPORT_API_ID_STANDUP: Stance.LOCKED,
    sport.SPORT_API_ID_STANDDOWN: Stance.LYING,
    sport.SPORT_API_ID_RECOVERYSTAND: Stance.READY,
    sport.SPORT_API_ID_SIT: Stance.SITTING,
    sport.SPORT_API_ID_RISESIT: Stance.READY,
}
_G1_STANCES: dict[int, SteadyStance] = {
    0: Stance.DAMPED,
    1: Stance.DAMPED,
    2: Stance.SITTING,
    3: Stance.SITTING,
    4: Stance.LOCKED,
    500: Stance.READY,
    706: Stance.SITTING,
}
_G1_FSM_IDS = {Stance.READY: 500, Stance.LOCKED: 4, Stance.SITTING: 706, Stance.LYING: 1, Stance.DAMPED: 1}
