"""The two ways in, and who gets through each.

The Unix socket's permissions are its check. On TCP a request brings its token in a header, never in a cookie or a URL,
so a browser sends none unasked, and no log of paths can hold one.
"""

import contextlib
import ipaddress
import socket
from pathlib import Path
from typing import Protocol
from urllib.parse import urlencode, urlsplit

from starlette.requests import HTTPConnection

from appliance.console.certificate import host_names, load_identity
from appliance.console.crowd import Crowd
from appliance.console.roles import LOCAL, STRANGER, Caller, Role
from appliance.console.settings import ApiSettings
from appliance.console.tokens import Tokens
from appliance.errors import NavdError

BEARER_SUBPROTOCOL = "bearer."  # A browser cannot put a header of its own on a WebSocket.


class Forbidden(NavdError):
    """The caller is known, or needs no name, and may not do this."""


class Unauthorized(Forbidden):
    """The token is missing, mistyped, expired or revoked."""


class Door(Protocol):
    def admit(self, connection: HTTPConnection, needed: Role) -> Caller:
        """Who this is. Raises `Forbidden` unless they have the role."""


class UnixDoor:
    def admit(self, connection: HTTPConnection, needed: Role) -> Caller:
        """A browser gets here only if the socket is forwarded to a port, and then any site could steer it."""
        if "origin" in connection.headers or "sec-fetch-site" in connection.headers:
            raise Forbidden("The Unix socket is not for browsers.", remedy="Configure [api], and use a login link.")
        return LOCAL


class TcpDoor:
    def __init__(self, settings: ApiSettings, crowd: Crowd, state_dir: Path, tokens: Tokens) -> None:
        self.identity = load_identity(settings, state_dir) if settings.uses_tls else None
        self._names = host_names(settings)
        self._crowd = crowd
        self._tokens = tokens
        self.url = f"{'https' if self.identity else 'http'}://{_best_name(settings)}:{crowd.getsockname()[1]}"

    @property
    def pin(self) -> str | None:
        return self.identity.pin if self.identity else None

    def login_link(self, token: str) -> str:
        """A browser sends no server what follows the #."""
        return f"{self.url}/#{urlencode({'token': token} | ({'pin': self.pin} if self.pin else {}))}"

    def admit(self, connection: HTTPConnection, needed: Role) -> Caller:
        host, origin = connection.headers.get("host", "").lower(), connection.headers.get("origin")
        if origin is not None and origin.lower() not in (f"http://{host}", f"https://{host}"):
            raise Forbidden("The request came from another site's page.", remedy="Use the robot's own console.")
        # A site can point its own name at this address, and so pass for our origin. A script's stop needs no such care.
        if not self._is_ours(host) and (needed is not Role.ANYONE or origin is not None):
            raise Forbidden("This robot does not go by that name.", remedy="Use its address, or add to [api] names.")
        caller = self._tokens.bearer_of(_token_in(connection)) or STRANGER
        if caller.role >= needed:
            if needed is not Role.ANYONE and connection.client:
                self._crowd.recognise(connection.client, caller.name)
            return caller
        if needed is Role.LOCAL:
            raise Forbidden("No token allows this.", remedy="Run the command on the robot itself.")
        if caller is STRANGER:
            remedy = "Get a login link with `navd token add NAME` on the robot. Anyone may stop it."
            raise Unauthorized("The token is missing, wrong, expired or revoked.", remedy=remedy)
        problem = f"This needs the role {needed.label}, and the token {caller.name} has the role {caller.role.label}."
        raise Forbidden(problem, remedy="Ask an operator. Anyone may stop the robot.")

    def _is_ours(self, host: str) -> bool:
        """Any port will do, since a tunnel changes it; and any address, since no site can rebind one."""
        with contextlib.suppress(ValueError):
            name = urlsplit(f"//{host}").hostname or ""
            return name.rstrip(".") in self._names or bool(ipaddress.ip_address(name))
        return False


def _token_in(connection: HTTPConnection) -> str:
    scheme, _, token = connection.headers.get("authorization", "").partition(" ")
    if scheme.lower() == "bearer":
        return token.strip()
    offered: list[str] = connection.scope.get("subprotocols", [])
    return next((each.removeprefix(BEARER_SUBPROTOCOL) for each in offered if each.startswith(BEARER_SUBPROTOCOL)), "")


def _best_name(settings: ApiSettings) -> str:
    if settings.names:
        return settings.names[0]
    if settings.host.is_unspecified:
        return f"{socket.gethostname().partition('.')[0]}.local"
    return f"[{settings.host}]" if settings.host.version == 6 else str(settings.host)
