"""Carries a hand's input from its socket to control, which alone judges it: see `control/teleop.py`.

The daemon hands out a stamp 25 times a second, and a page answers each. So a page that hangs, or whose network does,
says nothing, and no timer in the browser has to be trusted.
"""

import asyncio
import contextlib
import time
from typing import Annotated

from pydantic import BaseModel, ConfigDict, Field, ValidationError
from starlette.status import WS_1008_POLICY_VIOLATION
from starlette.websockets import WebSocket, WebSocketDisconnect

from appliance.console.bodies import Int63
from appliance.console.sockets import texts
from appliance.console.status import Board
from appliance.control.teleop import HOLDER, SILENCE_NS, Effort, Steering
from appliance.ipc.bus import Bus
from appliance.mission.ports import Journal
from appliance.safety.authority import Stamp
from appliance.topics import channels

VERSION = 1
PROMPT_S = 0.04

Share = Annotated[float, Field(ge=-1, le=1)]


class Input(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True)

    stamp: tuple[Int63, Int63]  # The newest that the page has.
    pressed: tuple[Int63, Int63] | None  # The newest that it had when this press began. None lets go.
    forward: Share = 0.0
    left: Share = 0.0


class Wheel:
    """One hand has it at a time: the first to press, until that one lets go or falls silent."""

    def __init__(self, bus: Bus, board: Board, journal: Journal) -> None:
        self._steerings = bus.writer(channels.STEERING)
        self._board = board
        self._journal = journal
        self._hand: object = None
        self._steering: Steering | None = None
        self._heard_ns = 0

    def steer(self, hand: object, given: Input) -> None:
        if given.pressed is None:
            self.let_go(hand)
        elif not self._is_taken(hand):
            steering = Steering(Stamp(*given.pressed), Stamp(*given.stamp), Effort(given.forward, given.left))
            self._steerings.send(steering)
            if self._steering is None or self._steering.pressed != steering.pressed:
                self._note("drive by hand")
            self._hand, self._steering, self._heard_ns = hand, steering, time.monotonic_ns()

    def let_go(self, hand: object) -> None:
        if hand is self._hand and self._steering:
            self._steerings.send(self._steering._replace(effort=None))
            self._hand = self._steering = None
            self._note("let go")

    async def serve(self, websocket: WebSocket) -> None:
        """However this ends, the hand lets go first."""
        async with asyncio.TaskGroup() as tasks:
            prompting = tasks.create_task(self._prompt(websocket))
            try:
                is_sound = await self._listen(websocket)
            finally:
                self.let_go(websocket)
                prompting.cancel()
        if not is_sound:
            with contextlib.suppress(WebSocketDisconnect):
                await websocket.close(WS_1008_POLICY_VIOLATION, "That is no teleop input.")

    async def _listen(self, websocket: WebSocket) -> bool:
        """Whether all was sound until the other end left."""
        async for text in texts(websocket):
            try:
                self.steer(websocket, Input.model_validate_json(text))
            except ValidationError:
                return False
        return True

    async def _prompt(self, websocket: WebSocket) -> None:
        with contextlib.suppress(WebSocketDisconnect):
            while True:
                if report := self._board.report:
                    is_driven = report.grant is not None and report.grant.holder == HOLDER
                    facts = {"driving": is_driven and websocket is self._hand, "taken": self._is_taken(websocket)}
                    await websocket.send_json({"version": VERSION, "stamp": report.stamp, **facts})
                await asyncio.sleep(PROMPT_S)

    def _is_taken(self, hand: object) -> bool:
        is_anothers = self._hand is not None and self._hand is not hand
        return is_anothers and time.monotonic_ns() - self._heard_ns < SILENCE_NS

    def _note(self, request: str) -> None:
        report = self._board.report
        self._journal("operator", {"request": request, "pose": report and report.pose and report.pose.document()})
