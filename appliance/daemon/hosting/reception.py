"""Where a guest, such as `navd mcp`, asks for a mission of its own. Arming is the operator's consent to that."""

from collections import deque
from collections.abc import Callable
from pathlib import Path

from appliance.ipc.mailbox import Mailbox
from appliance.link.guest import GuestLink, read_knock
from appliance.link.wire import ProtocolError

DISMISSALS_KEPT = 64
_DISMISSED = "The operator cancelled this client's last mission. It gets no other until they disarm and arm again."


class Reception:
    def __init__(self, door: Path) -> None:
        self._mailbox = Mailbox(door)
        self._parting: GuestLink | None = None
        self._dismissed: deque[str] = deque(maxlen=DISMISSALS_KEPT)

    def fileno(self) -> int:
        return self._mailbox.fileno()

    def step(self, now_ns: int, is_armed: bool, start: Callable[[GuestLink], str]) -> None:
        """`start` opens the guest's mission, or returns the refusal."""
        if not is_armed:
            self._dismissed.clear()
        for letter in self._mailbox.collect():
            refusal = "It gave up waiting."
            if letter.reply_to is not None and letter.is_awaited():
                try:
                    guest = GuestLink(read_knock(letter.payload), letter.reply_to)
                    refusal = _DISMISSED if guest.knock.session in self._dismissed else start(guest)
                except ProtocolError as error:
                    refusal = f"The daemon cannot understand this client: {error}."
            letter.answer(refusal) if refusal else guest.welcome()
        if self._parting:
            self._parting.poll(now_ns)
            if self._parting.line.is_dead:
                self.see_out(None)

    def dismiss(self, guest: GuestLink) -> None:
        """Or an agent that retries would undo the operator's cancel with its next call."""
        self._dismissed.append(guest.knock.session)

    def see_out(self, guest: GuestLink | None) -> None:
        """Its line stays open until it has heard how its mission ended."""
        if self._parting:
            self._parting.line.close()
        self._parting = guest
