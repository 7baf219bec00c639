"""The wired e-stop's inputs. The libraries are real up to the call that needs a device."""

import contextlib
from unittest.mock import create_autospec

import evdev
import gpiod
import pytest
from gpiod.line import Bias, Value

from firmware_bridge.estop_loop import open_loop


def test_a_gpio_loop_is_closed_only_while_it_holds_a_pulled_up_line_low(monkeypatch, tmp_path):
    request = create_autospec(gpiod.LineRequest, instance=True)
    request_lines = create_autospec(gpiod.request_lines, return_value=contextlib.nullcontext(request))
    monkeypatch.setattr(gpiod, "request_lines", request_lines)
    request.get_value.side_effect = [Value.INACTIVE, Value.ACTIVE]
    with open_loop(tmp_path / "chip", 17, None)() as is_closed:
        assert [is_closed(), is_closed()] == [True, False]
    settings = request_lines.call_args.kwargs["config"][17]
    assert (settings.bias, settings.active_low) == (Bias.PULL_UP, False)


def test_an_input_device_is_closed_only_while_its_own_key_is_held(monkeypatch, tmp_path):
    device = create_autospec(evdev.InputDevice)
    monkeypatch.setattr(evdev, "InputDevice", device)
    device.return_value.active_keys.side_effect = [[30, 256], [30], []]
    with open_loop(tmp_path / "event0", None, 256)() as is_closed:
        assert [is_closed() for _ in range(3)] == [True, False, False]


@pytest.mark.parametrize(("line", "key"), [(17, None), (None, 256), (None, None)])
def test_a_missing_input_raises_what_the_daemon_takes_for_an_open_loop(tmp_path, line, key):
    with pytest.raises(OSError), open_loop(tmp_path / "missing", line, key)() as is_closed:
        is_closed()
