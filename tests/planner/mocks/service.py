"""A model service on loopback. It answers from a script, and refuses a request that breaks its provider's rules."""

import base64
import functools
import hashlib
import io
import itertools
import json
import re
import threading
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import jsonschema
from PIL import Image

API_KEY = "sk-mock-0123456789"


@dataclass
class Say:
    """A reply. Each call is a name and its arguments, which may be raw text where the API sends them as text."""

    calls: list = field(default_factory=list)
    text: str = ""
    ending: str = "whole"  # Or "cut", or "declined".


@dataclass
class Fail:
    status: int
    message: str = "mock failure"
    headers: dict = field(default_factory=dict)
    code: str | None = None
    page: bytes | None = None  # Instead of JSON, as from a proxy.


class Hang:
    """No answer, ever."""


def use(name, **arguments):
    return Say([(name, arguments)])


@dataclass
class Seen:
    """A request as the model would get it, the same for every provider."""

    body: dict
    system: str
    tools: list
    texts: list = field(default_factory=list)
    pictures: list = field(default_factory=list)
    replies: int = 0

    @property
    def text(self):
        return "\n".join(self.texts)


class Violation(Exception):
    pass


def require(condition, rule):
    if not condition:
        raise Violation(rule)


def require_shape(value, *typed_dicts):
    """The SDKs' request types are generated from the providers' own API descriptions."""
    known = set().union(*(shape.__annotations__ for shape in typed_dicts))
    require(set(value) <= known, f"unknown keys {set(value) - known}")


def require_tool(name, schema):
    require(re.fullmatch(r"[a-zA-Z0-9_-]{1,64}", name), "bad tool name")
    require(schema.get("type") == "object", "a tool's schema must be an object")
    _require_schema(json.dumps(schema))


@functools.cache  # Every request repeats the same tools, and checking them was most of a mock's work.
def _require_schema(text):
    jsonschema.Draft202012Validator.check_schema(json.loads(text))


def open_picture(media_type, data):
    picture = Image.open(io.BytesIO(base64.b64decode(data, validate=True)))
    require(picture.get_format_mimetype() == media_type, "the image does not match its media type")
    return picture


def open_data_url(url):
    match = re.fullmatch(r"data:(image/\w+);base64,(.*)", url)
    require(match, "an image must be a base64 data URL")
    return open_picture(*match.groups())


def digest(*values):
    return hashlib.sha256(json.dumps(values, sort_keys=True).encode()).hexdigest()


def prefixes(blocks):
    """For each prefix of the blocks, its digest and a made-up count of tokens."""
    chain, tokens = "", 0
    for block in blocks:
        chain, tokens = digest(chain, block), tokens + 1 + min(len(json.dumps(block)) // 4, 2000)
        yield chain, tokens


class MockService:
    """A step of a script is a Say, a Fail, a Hang, or a function from what was seen to one of these."""

    provider: str
    path: str
    base_path = ""

    def __init__(self):
        self.task, self.reviews = [], []
        self.seen, self.violations, self.headers = [], [], {}
        self.billed = {"input_tokens": 0, "cached_tokens": 0, "cache_write_tokens": 0, "output_tokens": 0}
        self.context_pictures = None  # More than this many overflow the model's context.
        self._cache = {}
        self._numbers = itertools.count()
        self._lock = threading.Lock()
        self._closed = threading.Event()
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), self._handler())
        self.url = f"http://127.0.0.1:{self._server.server_port}{self.base_path}"
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()

    def close(self):
        self._closed.set()
        self._server.shutdown()
        self._server.server_close()

    def new_id(self, prefix):
        return f"{prefix}_{next(self._numbers)}"

    def bill(self, input_tokens, cached_tokens, written_tokens=0, output_tokens=50):
        for name, count in zip(self.billed, (input_tokens, cached_tokens, written_tokens, output_tokens), strict=True):
            self.billed[name] += count
        return output_tokens

    def cache_any_prefix(self, blocks):
        """All tokens, and the cached ones, where caching is automatic."""
        chain = dict(prefixes(blocks))
        cached = max((tokens for key, tokens in chain.items() if key in self._cache), default=0)
        self._cache |= chain
        return max(chain.values()), cached

    def _answer(self, path, headers, data):
        self.headers = headers
        if path != self.path:
            return Fail(404, "no such path")
        if (key := headers.get("authorization", "").removeprefix("Bearer ")) != API_KEY:
            return Fail(401, f"Incorrect API key provided: {key}")
        try:
            require(headers["content-type"] == "application/json", "the body must be declared as JSON")
            seen = self.check(json.loads(data), headers, len(data))
        except (Violation, KeyError, TypeError, ValueError, OSError, jsonschema.SchemaError) as error:
            self.violations.append(repr(error))
            return Fail(400, repr(error))
        self.seen.append(seen)
        if self.context_pictures is not None and len(seen.pictures) > self.context_pictures:
            return self.overflow
        script = self.reviews if "judge_route" in seen.tools else self.task
        step = script.pop(0) if script else Fail(400, "the script has run out")
        step = step(seen) if callable(step) else step
        if isinstance(step, Say):
            with self._lock:
                return self.render(step, seen.body)
        return step

    def _handler(self):
        service = self

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                answer = service._answer(self.path, self.headers, self.rfile.read(int(self.headers["content-length"])))
                if isinstance(answer, Hang):
                    service._closed.wait()
                elif not isinstance(answer, Fail):
                    self.reply(200, {"content-type": "application/json"}, json.dumps(answer).encode())
                elif answer.page is not None:
                    self.reply(answer.status, {"content-type": "text/html"} | answer.headers, answer.page)
                else:
                    body = json.dumps(service.render_error(answer)).encode()
                    self.reply(answer.status, {"content-type": "application/json"} | answer.headers, body)

            def reply(self, status, headers, body):
                self.send_response(status)
                for name, value in (headers | {"content-length": len(body)}).items():
                    self.send_header(name, value)
                self.end_headers()
                self.wfile.write(body)

            def log_message(self, *arguments):
                pass

        return Handler
