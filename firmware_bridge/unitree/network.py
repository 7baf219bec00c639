"""What the kernel says of this process's network interfaces."""

import fcntl
import re
import socket
import struct
from ipaddress import IPv4Address, IPv4Network
from typing import NamedTuple

from firmware_bridge.errors import BridgeError

ROBOT_NETWORK = IPv4Network("192.168.123.0/24")

_GET_FLAGS, _GET_ADDRESS = 0x8913, 0x8915  # From netdevice(7), as are the offsets below.
_LOOPBACK, _RUNNING = 0x8, 0x40


class Port(NamedTuple):
    number: int  # New when an adapter is plugged in again.
    address: IPv4Address


def checked_interface(name: str) -> str:
    if not re.fullmatch(r"[A-Za-z][\w.-]{0,14}", name, re.ASCII):  # Linux allows 15 characters.
        raise ValueError(f"{name!r} is not the name of a network interface, such as eth0. `ip link` lists them.")
    return name


def find_port(interface: str) -> Port:
    """Raises BridgeError, with a clause that says why, if DDS cannot use the interface now."""
    try:
        number, running = socket.if_nametoindex(interface), _flags(interface) & _RUNNING
    except OSError:
        raise BridgeError(f"there is no network interface {interface} (only {', '.join(names())})") from None
    if not running:
        raise BridgeError(f"the network interface {interface} is down, or has no cable")
    if (address := address_of(interface)) is None:
        raise BridgeError(f"the network interface {interface} has no IPv4 address")
    return Port(number, address)


def names() -> list[str]:
    return [name for _, name in socket.if_nameindex()]


def is_loopback(interface: str) -> bool:
    return bool(_flags(interface) & _LOOPBACK)


def address_of(interface: str) -> IPv4Address | None:
    try:
        return IPv4Address(_ask(interface, _GET_ADDRESS)[20:24])
    except OSError:
        return None


def _flags(interface: str) -> int:
    flags: int = struct.unpack_from("H", _ask(interface, _GET_FLAGS), 16)[0]
    return flags


def _ask(interface: str, question: int) -> bytes:
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as probe:
        return fcntl.ioctl(probe, question, struct.pack("40s", interface.encode()))
