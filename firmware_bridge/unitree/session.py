"""One part's place on the robot's network.

A thread of its own waits for the interface, joins and makes the readers and writers, and then only sleeps. Until then
a reader has nothing and a writer drops. DDS's threads are started by that thread, so they have the opener's priority.
"""

import logging
import threading
import time
from collections.abc import Callable
from queue import SimpleQueue
from typing import Any, NamedTuple
from weakref import WeakValueDictionary
from xml.sax.saxutils import quoteattr

from cyclonedds import core, domain, pub, sub, topic
from cyclonedds.qos import Policy, Qos

from firmware_bridge.unitree import network
from firmware_bridge.unitree.formats import Message
from firmware_bridge.unitree.topics import Topic

DOMAIN = 0
RETRY_S = 0.25
# The SDK's configuration less its log, which is a fixed file in /tmp and aborts the library on Ubuntu 24.04.
_CONFIG = """<CycloneDDS><Domain Id="any">
<General><Interfaces><NetworkInterface name={interface}/></Interfaces></General>
<Internal><SocketReceiveBufferSize max="4MiB"/></Internal>
</Domain></CycloneDDS>"""

log = logging.getLogger(__name__)

_domains: WeakValueDictionary[str, Any] = WeakValueDictionary()  # A process joins once, for as long as any part stays.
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
        heard = []
        for sample in self._reader.take(self._depth) if self._reader else ():
            try:
                if sample.sample_info.valid_data:
                    heard.append(Heard(self._topic.format.decode(sample.data), sample.sample_info.source_timestamp))
            except ValueError as error:
                self.complain(error)
        return heard

    def wait(self, timeout_s: float) -> None:
        """Until there may be something to take. It releases the GIL."""
        if self._waiter:
            self._waiter.wait(round(max(timeout_s, 0.0) * 1e9))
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
        self.trouble = ""  # Why it has not joined, if it has tried.
        self._interface = interface
        self._ends: list[Reader | Writer] = []
        self._chores: SimpleQueue[Callable[[Any], None] | None] = SimpleQueue()
        self._closed = threading.Event()
        self._thread = threading.Thread(target=self._attend, name="dds-session", daemon=True)
        self._thread.start()

    def reader(self, source: Topic, depth: int = 1) -> Reader:
        self._add(reader := Reader(source, depth))
        return reader

    def writer(self, target: Topic) -> Writer:
        self._add(writer := Writer(target))
        return writer

    def wait_until_joined(self, timeout_s: float) -> bool:
        """With every reader and writer asked for so far."""
        joined = threading.Event()
        self._chores.put(lambda _: joined.set())
        return joined.wait(timeout_s)

    def close(self) -> None:
        self._closed.set()
        self._chores.put(None)
        self._thread.join()

    def _add(self, end: Reader | Writer) -> None:
        self._ends.append(end)
        self._chores.put(end.attach)

    def _attend(self) -> None:
        while (membership := self._join()) is None:
            if self._closed.wait(RETRY_S):
                return
        participant = domain.DomainParticipant(DOMAIN)
        for chore in iter(self._chores.get, None):
            chore(participant)
        with _joining:  # The binding deletes an entity with its last reference.
            for end in self._ends:
                end.detach()
            del participant, membership

    def _join(self) -> Any:
        membership = None
        if not (trouble := network.unusable(self._interface)):
            try:
                with _joining:
                    membership = _domains.get(self._interface) or domain.Domain(DOMAIN, self._config())
                    _domains[self._interface] = membership
            except core.DDSException as error:
                trouble = f"DDS cannot start on {self._interface} ({error.msg})"
        if trouble != self.trouble:
            log.warning("Waiting: %s.", trouble) if trouble else log.info("Joined %s.", self._interface)
        self.trouble = trouble
        return membership

    def _config(self) -> str:
        return _CONFIG.format(interface=quoteattr(self._interface))


def _register(participant: Any, named: Topic) -> Any:
    return topic.Topic(participant, named.name, named.format.sample_type)
