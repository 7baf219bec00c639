"""Network cameras on loopback, which send really encoded video and can misbehave."""

import base64
import contextlib
import io
import socket
import socketserver
import threading
import time

import av
from PIL import Image

from tests.cameras.support import noisy

RATE_HZ = 20


def jpeg_of(picture):
    Image.fromarray(picture).save(file := io.BytesIO(), "JPEG", quality=90)
    return file.getvalue()


class NetworkCamera(socketserver.ThreadingTCPServer):
    """Films a wall of `colour`. While `held`, what it films queues up, as behind a stalled link."""

    allow_reuse_address = daemon_threads = True
    block_on_close = False

    def __init__(self, colour, port=0, size=(160, 160)):
        super().__init__(("127.0.0.1", port), None)
        self.colour, self.size, self.held, self.frozen, self.running = colour, size, False, False, True
        self.port = self.server_address[1]
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def __exit__(self, *_):
        self.running = False
        self.shutdown()
        self.server_close()

    def finish_request(self, line, _):
        line.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        with contextlib.suppress(OSError):
            queued = b""
            for chunk in self.chunks(line):
                queued += chunk
                if not self.held:
                    line.sendall(queued)
                    queued = b""

    def pictures(self):
        picture = noisy(self.colour, *self.size)
        while self.running:
            yield picture
            time.sleep(1 / RATE_HZ)
            picture = picture if self.frozen else noisy(self.colour, *self.size)


class MjpegCamera(NetworkCamera):
    """Over HTTP, with no timestamps."""

    login = None

    @property
    def url(self):
        return f"http://127.0.0.1:{self.port}/video"

    def chunks(self, line):
        request = line.recv(65536)
        if self.login and base64.b64encode(self.login.encode()) not in request:
            yield b'HTTP/1.0 401 Unauthorized\r\nWWW-Authenticate: Basic realm="camera"\r\nContent-Length: 0\r\n\r\n'
            return
        yield b"HTTP/1.0 200 OK\r\nContent-Type: multipart/x-mixed-replace; boundary=frame\r\n\r\n"
        for jpeg in map(jpeg_of, self.pictures()):
            yield b"--frame\r\nContent-Type: image/jpeg\r\nContent-Length: %d\r\n\r\n%s\r\n" % (len(jpeg), jpeg)


class H264Camera(NetworkCamera):
    """In MPEG-TS over TCP, stamped by the camera's own clock."""

    @property
    def url(self):
        return f"tcp://127.0.0.1:{self.port}"

    def chunks(self, _):
        sink = _Sink()
        with av.open(sink, "w", format="mpegts", options={"flush_packets": "1"}) as container:
            for _ in encode_h264(container, self.pictures(), self.size):
                yield sink.drain()


class RtpCamera(contextlib.AbstractContextManager):
    """H.264 in RTP over UDP, as a Go2 multicasts it, with the SDP file that describes it."""

    def __init__(self, colour, sdp):
        self.colour, self.size, self.frozen, self.running, self.url = colour, (160, 160), False, True, sdp
        with socket.socket(type=socket.SOCK_DGRAM) as probe:
            probe.bind(("127.0.0.1", 0))
            self._port = probe.getsockname()[1] & ~1
        sdp.write_text(f"v=0\nc=IN IP4 127.0.0.1\nm=video {self._port} RTP/AVP 96\na=rtpmap:96 H264/90000\n")
        self._thread = threading.Thread(target=self._send)
        self._thread.start()

    def __exit__(self, *_):
        self.running = False
        self._thread.join()

    def _send(self):
        with av.open(f"rtp://127.0.0.1:{self._port}", "w", format="rtp") as container:
            for _ in encode_h264(container, NetworkCamera.pictures(self), self.size):
                pass


def encode_h264(container, pictures, size):
    """Yields after each picture."""
    stream = container.add_stream(
        "libx264", 1000, {"preset": "ultrafast", "tune": "zerolatency", "g": "10", "qp": "25"}
    )
    stream.width, stream.height = size
    began, last = time.monotonic(), -1
    for picture in pictures:
        frame = av.VideoFrame.from_ndarray(picture, "rgb24")
        frame.pts = last = max(round((time.monotonic() - began) * 1000), last + 1)
        container.mux(stream.encode(frame))
        yield


class _Sink:
    written = b""

    def write(self, data):
        self.written += data

    def drain(self):
        written, self.written = self.written, b""
        return written
