"""The real controller on a hand-moved clock, recorded as the daemon would."""

import json

from pydantic import TypeAdapter

from appliance.control.controller import Controller
from appliance.daemon.recorder import named
from appliance.safety.faults import describe
from appliance.topics.messages import TickRecord
from firmware_bridge.geometry import STILL
from tests.control.stand import Stand
from tests.recording.feeds import MISSION, cloud_at, new_recorder

CONTROLLER = TypeAdapter(Controller)


class Taped(Controller):
    """Hands each tick to a recorder, as the daemon does."""

    def tick(self, inputs, grid):
        after_ns, moved, now_ns, recorder = self.ticked_ns, self.sent != STILL, inputs.now_ns, self.recorder
        outputs = super().tick(inputs, grid)
        if grid.stamp_ns > self.grid_ns:
            self.grid_ns = grid.stamp_ns
            recorder.grid(grid)
        recorder.body(inputs.state)
        recorder.condition(inputs.condition)
        if "/lidar" not in self.lost and now_ns % 10**8 == 0:
            recorder.cloud(cloud_at(now_ns, [[1, 0, 0]]))
        if "/gate/tick" not in self.lost:
            recorder.tick(now_ns, named(TickRecord(inputs, grid.stamp_ns, outputs, 0, after_ns)))
        if now_ns % 10**9 == 0:
            recorder.gate_state(now_ns, json.loads(CONTROLLER.dump_json(self)))
        for code in set(outputs.report.faults) - set(self.shown):
            recorder.event("fault", now_ns, describe(code))
        if moved and outputs.twist == STILL:
            recorder.event("halt", now_ns + 700_000, {"zero_sent_ns": now_ns + 700_000})
        self.shown = outputs.report.faults
        recorder.flush(now_ns)
        return outputs


def taped_stand(folder):
    """The stand, its recorder, and the open mission's file. `controller.lost` names topics to leave out."""
    stand, recorder = Stand(), new_recorder(folder)
    taped = stand.controller
    taped.__class__, taped.recorder, taped.lost, taped.shown, taped.grid_ns = Taped, recorder, (), (), 0
    return stand, recorder, recorder.open_mission(MISSION, stand.now_ns)
