"""The Go2's front camera, one JPEG for each call."""

from unitree_sdk2py.go2.video import video_api

from firmware_bridge.unitree.service import Call, Service
from firmware_bridge.unitree.session import Session


class FrontCamera:
    def __init__(self, interface: str) -> None:
        self._session = Session(interface)
        self._service = Service(self._session, video_api.VIDEO_SERVICE_NAME, depth=4)

    def fetch(self, timeout_s: float) -> bytes | None:
        reply = self._service.call(Call(video_api.VIDEO_API_ID_GETIMAGESAMPLE), timeout_s)
        return reply.binary if reply and reply.code == 0 and reply.binary else None

    def close(self) -> None:
        self._session.close()
