"""The `remote` back end: a policy whose model, history and codec are on the far side of the authors' protocol."""

import json
import re

import httpx
import numpy as np

from engines.documents import Model, validate
from engines.errors import BadInput, EngineError
from engines.policy import Frames, PolicyInfo, Prediction, check_instruction
from engines.service.protocol import SIMULATOR_ONLY_HEADER, Act, ActReply, Info, encode_frames

MAX_REPLY_BYTES = 1 << 20
REMEDY = "Check that the VLA service is running, and the url under [policy]."

# The authors' service obeys control tokens in an instruction and crashes on its own image mark, and the protocol
# has no way to escape either. Every such token of Qwen's is a word in angle brackets.
MARKUP = r"<[^<>\s]+>"


class RemotePolicy:
    def __init__(self, url: str, timeout_s: float) -> None:
        try:
            # No proxy from the environment: camera frames go where the configuration says.
            self._client = httpx.Client(base_url=url, timeout=timeout_s, trust_env=False)
        except httpx.InvalidURL as error:
            raise BadInput(f"The url under [policy] is not valid: {error}.") from error
        self._service = f"VLA service at {self._client.base_url.copy_with(userinfo=b'')}".rstrip("/")
        try:
            info = self._understand(Info, self._call("GET", "info"))
        except EngineError:
            self.close()
            raise
        digest = str(info.model_version or info.model_name)
        self.info = PolicyInfo(f"the {self._service}", "remote", digest, info.simulator_only)
        self._takes_front_only = info.front_only

    def reset(self, seed: int | None = None) -> None:
        self._call("POST", "reset", {} if seed is None else {"seed": seed})

    def observe(self, frames: Frames) -> None:
        self._call("POST", "observe", self._encode(frames))

    def prepare(self) -> bool:
        return False  # The service works ahead by itself, or not at all.

    def act(self, frames: Frames, instruction: str, *, keep: bool = True) -> Prediction:
        """The protocol adds a step at every prediction, so `keep=False` is not honoured. The inputs say so."""
        check_instruction(instruction)
        if markup := re.search(MARKUP, instruction):
            raise BadInput(
                f"A remote VLA could take {markup[0]} in the instruction for a control token.",
                "Leave the brackets out.",
            )
        request = Act.model_validate({"text": instruction, **self._encode(frames)})
        reply = self._call("POST", "act", request.model_dump(exclude_none=True))
        _, waypoints = self._understand(ActReply, {"reply": reply}).reply
        return Prediction(np.array(waypoints), {"instruction": instruction, "kept": True})

    def close(self) -> None:
        self._client.close()

    def _encode(self, frames: Frames) -> dict[str, str]:
        if len(frames) == 1 and not self._takes_front_only:
            raise BadInput(
                f"The {self._service} needs four views, and only the front was given.",
                "Serve the model with `navd engine serve`, which also takes the front alone.",
            )
        return encode_frames(frames)

    def _call(self, method: str, path: str, request: object = None) -> object:
        body = b""
        try:
            with self._client.stream(method, path, json=request) as response:
                for chunk in response.iter_bytes():
                    body += chunk
                    if len(body) > MAX_REPLY_BYTES:
                        raise EngineError(f"The {self._service} sent over 1 MB in answer to /{path}.", REMEDY)
        except httpx.HTTPError as error:
            raise EngineError(f"The {self._service} did not answer /{path}: {error!r}.", REMEDY) from error
        if not response.is_success:
            kind = BadInput if response.status_code in (400, 413) else EngineError
            said = body[:300].decode(errors="replace")
            raise kind(f"The {self._service} answered /{path} with {response.status_code}: {said!r}.", REMEDY)
        if SIMULATOR_ONLY_HEADER in response.headers and path != "info" and not self.info.simulator_only:
            raise EngineError(f"The {self._service} now runs a model for the simulator only.", "Restart navd.")
        try:
            return json.loads(body)
        except (ValueError, RecursionError) as error:
            raise EngineError(f"The {self._service} did not answer /{path} with JSON.", REMEDY) from error

    def _understand(self, message: type[Model], reply: object) -> Model:
        try:
            return validate(message, reply, f"The {self._service} does not keep to the protocol")
        except BadInput as error:  # The fault is the service's, not the caller's.
            raise EngineError(error.message, REMEDY) from error
