"""Runs the controller again on a recording's inputs."""

from pydantic import TypeAdapter

from appliance.control.controller import Controller
from appliance.control.ticks import Inputs, Outputs
from appliance.recording.reader import read_messages
from appliance.recording.sensors import decode_grid

CONTROLLER, INPUTS, OUTPUTS = TypeAdapter(Controller), TypeAdapter(Inputs), TypeAdapter(Outputs)


def mismatches(path):
    """How many ticks were checked, and how many of them came out otherwise. A gap waits for the next saved state."""
    controller, grids, checked, wrong = None, {None: None}, 0, 0
    for message in read_messages(path, ["/gate/state", "/gate/tick", "/terrain", "/dropped"]):
        if message.topic == "/terrain":
            grids[message.stamp_ns] = decode_grid(message.stamp_ns, message.content)
        elif message.topic == "/dropped":
            controller = None
        elif message.topic == "/gate/state":
            controller = controller or CONTROLLER.validate_python(message.content)
        elif controller:
            tick = message.content
            outputs = controller.tick(INPUTS.validate_python(tick["inputs"]), grids[tick["grid_ns"]])
            checked, wrong = checked + 1, wrong + (outputs != OUTPUTS.validate_python(tick["outputs"]))
    return checked, wrong
