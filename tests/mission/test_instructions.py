"""What is no instruction, and what is a stop."""

import pytest

from appliance.errors import InputError
from appliance.mission.instructions import check_instruction, means_stop

STOPS = (
    *("stop", " STOP! ", "Halt.", "freeze", "stop stop", '"stop"', "stop e-stop estop", "E-stop"),
    *("stop now", "Please, STOP THE ROBOT!", "emergency stop"),
    *("\uff33\uff34\uff2f\uff30", "\ufeffhalt\r\n", "stop\u26a0\ufe0f"),
    *("Stopp, stopp!", "ARRÊTE", "arrete", "arre\u0302tez", "¡Alto!", "Стой!", "停下。", "ストップ", "멈춰", "रुको"),
    *("I said stop", "you need to stop", "you must stop now", "oh no stop", "stop driving", "please stop going"),
    *("full stop", "all stop", "hard stop", "come to a stop", "stop dammit", "stoppp", "ok stop", "hey stop"),
    *("can you stop", "stop that", "Stopp bitte", "bitte anhalten", "stopp jetzt", "Halt an", "arrête-toi"),
    *("arrêtez-vous", "pare por favor", "para ya", "停停停", "请停止", "快停下", "止まってください", "멈춰요"),
    *("रुक जाओ", "остановитесь", "STOPSTOPSTOP", "stop stopstop", "halthalt"),
)
OTHERS = (
    *("", "please", "robot here now", "freezer", "stop 2", f"{'estop ' * 32}soon"),
    *("stop at the door", "stop the robot at the door", "right, stop", "don't stop", "do not stop"),
    *("Stopp an der Tür", "para la cocina", "在门口停下"),
    *("you can't stop", "come to the bus stop", "stop going left", "bitte", "nicht anhalten", "不要停"),
)


@pytest.mark.parametrize("text", ["", " \n", "\u200b", "x" * 4001, "a\x1b[2J", "caf\udce9"], ids=ascii)
def test_a_bad_instruction_is_refused(text):
    with pytest.raises(InputError, match="The instruction"):
        check_instruction(text)


def test_a_stop_may_be_polite_urgent_or_foreign_but_says_nothing_else():
    assert [text for text in (*STOPS, *OTHERS) if means_stop(text)] == list(STOPS)
