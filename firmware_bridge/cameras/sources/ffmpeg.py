"""Network streams and files, through PyAV. Its errors quote the URL, password and all, so none of them is passed on."""

from __future__ import annotations

import time
import zlib
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import av
import numpy as np
from av.container import InputContainer

from firmware_bridge.cameras import address
from firmware_bridge.cameras.projection import Image
from firmware_bridge.cameras.sources.clock import ArrivalClock
from firmware_bridge.cameras.sources.shots import Shot, Shots, Trouble

OPEN_TIMEOUT_S = 8.0
READ_TIMEOUT_S = 1.0

_OPTIONS = {
    "analyzeduration": "200000",  # In microseconds. What is read meanwhile is only thrown away.
    "rtsp_flags": "prefer_tcp",
    "protocol_whitelist": "file,tcp,udp,rtp,srtp,tls,http,https,rtmp,rtmps,crypto",  # Else an SDP file may use none.
}


def stream_shots(url: str) -> Shots:
    try:
        with av.open(url, options=_OPTIONS, timeout=(OPEN_TIMEOUT_S, READ_TIMEOUT_S)) as container:
            yield from _live(container, _video(container))
        reason = "the stream ended"
    except av.ExitError:
        reason = "it timed out"
    except av.FFmpegError as error:
        reason = str(error.strerror)
    raise Trouble(f"cannot be read at {address.shown(url)}: {reason}")


def file_shots(path: str) -> Shots:
    """A video, over and over at its own pace, or one photograph."""
    try:
        while True:
            with Path(path).open("rb") as file, av.open(file, "r") as container:  # FFmpeg reads : and % in a name.
                stream, frame = _video(container), None
                for frame in container.decode(stream):
                    time.sleep(1 / float(stream.guessed_rate or 25))
                    yield Shot(time.monotonic_ns(), partial(_rgb, frame))
            if frame is None:
                raise Trouble(f"has no picture in {path}")
    except (av.FFmpegError, OSError) as error:
        raise Trouble(f"cannot be read from {path}: {error.strerror}") from None


def _video(container: InputContainer) -> av.VideoStream:
    if not container.streams.video or container.streams.video[0].codec_context is None:
        raise Trouble("has no video that FFmpeg can decode")
    stream = container.streams.video[0]
    stream.codec_context.thread_count = 1  # The other cores are for stopping the robot.
    return stream


def _live(container: InputContainer, stream: av.VideoStream) -> Iterator[Shot]:
    # Where the format has no timestamps, as with MJPEG over HTTP, FFmpeg makes some up at 25 Hz.
    is_timed = av.format.Flags.no_timestamps not in av.format.Flags(container.format.flags)
    clock = ArrivalClock()
    asked_ns = time.monotonic_ns()
    for packet in container.demux(stream):
        read_ns = time.monotonic_ns()
        timestamp_ns = round(packet.dts * packet.time_base * 10**9) if is_timed and packet.dts is not None else None
        sent_ns = clock.date(asked_ns, read_ns, timestamp_ns)
        if stream.codec.intra_only:
            if sent_ns is not None and packet.size:
                yield Shot(sent_ns, partial(_develop, packet), zlib.crc32(bytes(packet)))
        elif (frame := _decode(packet)) and sent_ns is not None:  # Each is needed to decode the next.
            yield Shot(sent_ns - _held_back_ns(packet, frame), partial(_rgb, frame))
        asked_ns = time.monotonic_ns()


def _held_back_ns(packet: av.Packet[av.VideoStream], frame: av.VideoFrame) -> int:
    """With B-frames, a packet can bring out a picture from before its own."""
    if packet.pts is None or frame.pts is None:
        return 0
    return max(round((packet.pts - frame.pts) * packet.time_base * 10**9), 0)


def _decode(packet: av.Packet[av.VideoStream]) -> av.VideoFrame | None:
    try:
        frames = [frame for frame in packet.decode() if not frame.is_corrupt]
    except av.InvalidDataError:  # As is usual until the first key frame.
        return None
    return frames[-1] if frames else None


def _develop(packet: av.Packet[av.VideoStream]) -> Image | None:
    return None if (frame := _decode(packet)) is None else _rgb(frame)


def _rgb(frame: av.VideoFrame) -> Image:
    return np.asarray(frame.to_ndarray(format="rgb24"), np.uint8)
