"""One part's place on the robot's network.

A thread of its own waits for the interface, joins and makes the readers and writers, and then watches the
interface. Until then a reader has nothing and a writer drops. DDS's threads are started by that thread, so they have
the opener's priority.
"""

import logging
import threading
import time
from contextlib import suppress
from queue import Empty, SimpleQueue
from typing import Any, NamedTuple
from weakref import WeakValueDictionary
from xml.sax.saxutils import quoteattr

from cyclonedds import core, domain, pub, sub, topic
from cyclonedds.qos import Policy, Qos

from firmware_bridge.errors import BridgeError
from firmware_bridge.unitree import network
from firmware_bridge.unitree.formats import Message
from firmware_bridge.unitree.topics import Topic

DOMAIN = 0
RETRY_S = 0.25
# The SDK's configuration less its log, which is a fixed file in /tmp and aborts the library on Ubuntu 24.04.
# By default a peer that has been forgotten is greeted again only after 30 s, and a G1's cloud overflows the buffer.
# Several receive threads are ended by a datagram each, so that leaving would hang once the address is gone.
_CONFIG = """<CycloneDDS><Domain Id="any">
<General><Interfaces><NetworkInterface name={interface}/></Interfaces></General>
<Discovery><SPDPInterval>1s</SPDPInterval></Discovery>
<Internal><SocketReceiveBufferSize max="4MiB"/><MultipleReceiveThreads>false</MultipleReceiveThreads></Internal>
</Domain></CycloneDDS>"""

log = logging.getLogger(__name__)

# A process joins once, for as long as any of its sessions stays.
_domains: WeakValueDictionary[network.Port, Any] = WeakValueDictionary()
_joining = threading.Lock()


class Heard(NamedTuple):
    message: Message
    written_ns: int  # On the writer's clock, whatever that says.


class Reader:
    """Best effort, like the SDK's: it matches any writer, and holds none up."""

    def __init__(self, source: Topic, depth: int) -> None:
        self._topic = source
        self._depth = depth
        self._reader: Any = None
        self._waiter: Any = None
        self._complained = False

    def take(self) -> list[Heard]:
        """The newest messages since the last call, oldest first."""
        heard, samples = [], []
        if reader := self._reader:
            with suppress(core.DDSException):  # The session has just left, to join anew.
                samples = reader.take(self._depth)
        for sample in samples:
            try:
                if sample.sample_info.valid_data:
                    heard.append(Heard(self._topic.format.decode(sample.data), sample.sample_info.source_timestamp))
            except ValueError as error:
                self.complain(error)
        return heard

    def wait(self, timeout_s: float) -> None:
        """Until there may be something to take. It releases the GIL."""
        if waiter := self._waiter:
            with suppress(core.DDSException):
                waiter.wait(round(max(timeout_s, 0.0) * 1e9))
        else:
            time.sleep(min(max(timeout_s, 0.0), 0.02))

    def complain(self, error: ValueError) -> None:
        if not self._complained:
            self._complained = True
            log.error("Ignoring a message on %s: %s.", self._topic.name, error)

    def attach(self, participant: Any) -> None:
        qos = Qos(Policy.History.KeepLast(self._depth), Policy.IgnoreLocal.Participant)
        reader = sub.DataReader(participant, _register(participant, self._topic), qos)
        waiter = core.WaitSet(participant)
        waiter.attach(core.ReadCondition(reader, core.SampleState.Any | core.ViewState.Any | core.InstanceState.Any))
        self._reader, self._waiter = reader, waiter

    def detach(self) -> None:
        self._reader = self._waiter = None


class Writer:
    """Reliable, like the SDK's. It keeps only its last message, so it neither waits nor resends an older one."""

    def __init__(self, target: Topic) -> None:
        self._topic = target
        self._writer: Any = None

    def write(self, message: Message, written_ns: int | None = None) -> None:
        if writer := self._writer:
            try:
                writer.write(self._topic.format.sample_type(self._topic.format.encode(message)), written_ns)
            except core.DDSException as error:  # As good as lost on the wire, which callers must survive anyway.
                log.debug("A message on %s was not sent: %s", self._topic.name, error)

    def attach(self, participant: Any) -> None:
        qos = Qos(Policy.Reliability.Reliable(max_blocking_time=0), Policy.History.KeepLast(1))
        self._writer = pub.DataWriter(participant, _register(participant, self._topic), qos)

    def detach(self) -> None:
        self._writer = None


class Session:
    """A session never hears its own writers."""

    def __init__(self, interface: str) -> None:
        self.trouble = ""  # What it is waiting for.
        self._interface = interface
        self._news: SimpleQueue[Reader | Writer | threading.Event] = SimpleQueue()  # To attach, or to set in turn.
        self._closed = threading.Event()
        self._thread = threading.Thread(target=self._attend, name="dds-session", daemon=True)
        self._thread.start()

    def reader(self, source: Topic, depth: int = 1) -> Reader:
        self._news.put(reader := Reader(source, depth))
        return reader

    def writer(self, target: Topic) -> Writer:
        self._news.put(writer := Writer(target))
        return writer

    def wait_until_joined(self, timeout_s: float) -> bool:
        """With every reader and writer asked for so far."""
        joined = threading.Event()
        self._news.put(joined)
        return joined.wait(timeout_s)

    def close(self) -> None:
        self._closed.set()
        self._news.put(self._closed)  # Wakes the thread.
        self._thread.join()

    def _attend(self) -> None:
        ends: list[Reader | Writer] = []
        while not self._closed.is_set():
            if (port := self._find_port()) and (membership := self._join(port)):
                self._stay(port, ends)
                with _joining:  # The binding deletes an entity with its last reference.
                    del membership
            else:
                self._closed.wait(RETRY_S)

    def _stay(self, port: network.Port, ends: list[Reader | Writer]) -> None:
        """DDS outlasts a pulled cable by itself, but not a replugged adapter or a new address."""
        participant = domain.DomainParticipant(DOMAIN)
        for end in ends:
            end.attach(participant)
        while not self._closed.is_set():
            try:
                news = self._news.get(timeout=RETRY_S)
            except Empty:
                if self._find_port() not in (None, port):
                    break
                continue
            if isinstance(news, threading.Event):
                news.set()
            else:
                ends.append(news)
                news.attach(participant)
        for end in ends:
            end.detach()

    def _find_port(self) -> network.Port | None:
        try:
            port = network.find_port(self._interface)
        except BridgeError as error:
            self._report(str(error))
            return None
        if port in _domains:
            self._report("")
        return port

    def _join(self, port: network.Port) -> Any:
        try:
            with _joining:
                config = _CONFIG.format(interface=quoteattr(self._interface))
                return _domains.get(port) or _domains.setdefault(port, domain.Domain(DOMAIN, config))
        except core.DDSException as error:
            self._report(f"DDS cannot start on {self._interface} ({error.msg})")
            return None

    def _report(self, trouble: str) -> None:
        if trouble and trouble != self.trouble:
            log.warning("Waiting: %s.", trouble)
        elif self.trouble and not trouble:
            log.info("The network interface %s is up.", self._interface)
        self.trouble = trouble


def _register(participant: Any, named: Topic) -> Any:
    return topic.Topic(participant, named.name, named.format.sample_type)
