import select
import socket

from appliance.link import wire
from appliance.link.guest import GuestLink, Knock, Line
from appliance.link.messages import ToolResult
from appliance.link.planner_end import PlannerEnd
from tests.link.network import briefing, call


def test_a_call_wakes_the_robot_and_its_result_leaves_without_a_poll():
    def frames():
        return [wire.decode(data, wire.ROBOT_FRAME) for data in guest.receive()]

    def answer():
        heard = [message for frame in frames() if (message := end.receive(frame, 1))]
        for frame in end.frames(1):
            guest.send(frame)
        return heard

    ours, theirs = socket.socketpair(socket.AF_UNIX, socket.SOCK_SEQPACKET)
    with ours, theirs:
        link, guest = GuestLink(Knock(name="a guest", session="1", stamp=(1, 1)), ours), Line(theirs)
        link.open_mission(briefing())
        link.poll(1)
        end = PlannerEnd(frames()[0], "a guest", "1")
        link.poll(10**9)
        answer()
        link.poll(10**9)
        assert answer() == [briefing()]
        link.poll(10**9)

        end.send(call("a"))
        assert not select.select(link.descriptors, [], [], 0)[0]
        answer()
        assert select.select(link.descriptors, [], [], 0)[0] and link.poll(10**9) == [call("a")]
        link.send(result := ToolResult(call_id="a", ok=True, status={}))
        assert answer() == [result]

        guest.close()
        link.poll(10**9)
        assert link.descriptors == []
