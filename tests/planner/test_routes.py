"""The VLA gets a text only on evidence that it is a route."""

import gzip
import itertools
import json

import pytest

from appliance.evaluation.suites import legs, objects, pocket, search
from appliance.mission.instructions import MAX_INSTRUCTION_CHARACTERS
from appliance.planner.doubts import doubt
from appliance.planner.grammar import read
from appliance.planner.spelling import tidied
from tests.planner.test_grammar import each_of, why_refused

NO_ROUTES = {
    "stops": """
        I said stop | you need to stop | oh no stop | please stop going | come to a stop | stoppp | hang on | wait a sec
        | watch out | slow down | I need you to stay here | you may not move | you can't go there | Stopp bitte
        | Halt an | arrête-toi | para ya | 请停止 | 止まってください | 멈춰요 | रुक जाओ | остановитесь
        | stop before you fall down the stairs | stop before you crash | stop right in front of you there's a hole
        | stop at once please it's dangerous | stop, exit blocked | stop, step ahead | stand at ease
        | Остановись немедленно пожалуйста потому что впереди лестница и ты сейчас упадёшь вниз
        | Подожди меня здесь пока я схожу за ключами от машины на первый этаж этого здания
        | Σταμάτα αμέσως σε παρακαλώ γιατί ακριβώς μπροστά υπάρχει μια σκάλα και θα πέσεις κάτω
        | अभी रुक जाओ क्योंकि तुम्हारे ठीक सामने बहुत गहरी सीढ़ियाँ हैं और तुम उन पर से नीचे गिर पड़ोगे और फिर तुम्हारे सारे पैर टूट सकते हैं
        | stop! come no closer to the edge | stand by for further notice""",
    "prohibitions": """
        under no circumstances go to the kitchen | at no point go near the stairs | go nowhere near the stairs
        | Never, under any circumstances, go down the stairs | do not, ever, go down the stairs
        | you must not - I repeat - go down the stairs | under no circumstances, go to the kitchen
        | please don't (really) go down the stairs | don't walk forward and go down the stairs
        | I don't want you to go to the kitchen because the floor has just been mopped
        | please remember that you are not allowed to go into the kitchen while the chef is working
        | I am going to walk to the shop to get some milk so you can stay where you are
        | don't enter the lab, go down the stairs, or leave the building | go anywhere except to the lab
        | you are not allowed, under any circumstances, to go down the stairs at the end of the hall
        | the robot is forbidden to go down the stairs at the end of the long hall | go everywhere but into the lab
        | it would be very foolish for you to go down the stairs at the end of the hall
        | it is forbidden to open the door and go down the stairs
        | yesterday my colleague had to walk all the way to the kitchen at the end of the hall
        | what you must never do: go down the stairs | left at the stairs is forbidden | watch out, right at the stairs
        | what you refuse to do is this: go down the stairs | walk 2 m, watch out, right at the stairs
        | explore the building except the stairs | go to all rooms except the lab
        | 禁止进入厨房 | 请勿进入厨房 | geh niemals in die Küche | geh auf keinen Fall in die Küche
        | n'entre jamais dans la cuisine | キッチンに行ってはだめ | 주방에 가면 안 돼 | रसोई में न जाएं
        | no vaya a la cocina | Стой на месте и никуда не ходи, пока я не вернусь и не скажу тебе, что делать дальше""",
    "orders put off or taken back": """
        go to the kitchen in 5 min | go to the kitchen in 10 s | go to the kitchen at 5 | go to the kitchen on monday
        | go to the kitchen this evening | go to the kitchen when the light turns green
        | go to the kitchen if you hear the alarm | when the doorbell rings, go to the door
        | go to the kitchen. actually don't move | go to the kitchen, no don't go | go to the kitchen, cancel
        | go to the kitchen, if the door is open | go to the kitchen, when I say so | go to the kitchen but do not move
        | go to the kitchen, unless the floor is wet | go to the kitchen, but only if the door is open
        | wait for my signal, then go down the stairs | wait until the door opens, then go to the kitchen
        | go to the lab when I call you | go to the lab once the floor is dry | go to the lab as soon as the door opens
        | go to the lab after the meeting | go to the lab after we leave | go to the lab on my signal
        | go to the lab at 5 p.m. | go to the lab at five | go to the lab at half past five | go to the lab at 17.30
        | go to the lab in 10min | go to the lab in 1.5 hours | go to the lab in twenty five minutes
        | go to the lab in a couple of minutes | go to the lab in the morning | Geh in die Küche, wenn die Tür offen ist
        | Go to the lab at 5... | go to the lab at 17h30 | go to the lab by 5 pm | go to the lab every hour
        | Geh um 17 Uhr in die Küche | go to the lab after the concert | After my call, go back to the lab.
        | go to the lab at 530 pm | go to the lab at 0900h | go to the lab at 1700 sharp | go to the lab at 1730
        | go to the lab when there are no people | go to the lab once there's nobody inside
        | go to the lab when nobody is inside | Get ready. Wait for my command. Then go to the kitchen
        | go to the lab at 1710 | Geh um fünf Uhr in die Küche | Geh um halb sechs in die Küche
        | when Bob arrives, go to the lab | go to the lab when Bob arrives | go to the lab once people have left
        | go to the lab at 5 and wait there | go to the lab at 1700 hours | go to the lab around 5 pm
        | go to the lab at sunset | go to the lab at 510 and wait
        | go to the lab at 510 | go to the kitchen during the interval | after the cleaners leave go to the lab
        | va dans la cuisine quand je sonne | go to the kitchen, actually stay here""",
    "steps back": """
        take a step back | take two steps back | two steps backwards | go back one step | move back | back away
        | stand back | get back | reverse 2 m away from the wall | walk 2 meters backward from the door
        | walk 3 steps to the rear | back toward the wall 1 m | Geh rückwärts zur Tür""",
    "measured moves": """
        trun lfet 90 degrees | wlak 2 m bakc | walk 2 m east then 3 m north | gehe 1,5 m rückwärts | recule de 2 m
        | 后退2米 | 向前走2米 | назад 2 м | turn left by 45 degres | turn right by 1.5 rad | go forward at 0.5 m/s
        | walk forward by 2 meteres | walk 2 m at 0.3 m/s | walk 2 m in a straight line | walk 2 m to the rear
        | turn 90 degrees to the lft | turn to 90 | walk 2 m in the opposite direction
        | walk 2 m to the left swiftly | walk 2 m in the same direction""",
    "other talk": """
        help | status | hello | disarm | quit | resume | stand up | power off | stpo | where are you? | kitchen
        | the sofa | what do you see? | is the door open? | go to the kitchen later | go to the kitchen but not now
        | come on | go to sleep | turn on the lights | look out for the stairs | tell me about the kitchen
        | turn off lights in the kitchen | turn on flashlight | go into damping mode | return to manual control
        | exit navd | leave the door open""",
}
ROUTES = """
    Walk on. | Go left. | Bear left, and stop by the wall. | To the mat. | Go round the wall. | find my keys
    | no, take the second door on the left | follow the corridor | take the stairs | Go to the café.
    | go to the family room | go to the counter | enter the second room | go find the extinguisher | go to the steps
    | Geh in die Küche und warte am Tisch | 走到厨房门口停下 | रसोई में जाओ | వంటగదికి వెళ్ళండి
    | go to the door, then back up the stairs | walk to the door and stop two feet back from it
    | walk down the hall to the back half of the room | walk to the sofa then come back a different way
    | hello robot go to the kitchen | take the gate on the left | go check the kitchen | meet me in the kitchen
    | take this to the kitchen | get closer to the table | straight ahead to the door | walk alongside the wall
    | walk forward a bit | turn left a little | take three steps forward | go to the assembly | go to Emily
    | go to the mission control room | go to the time clock | go to the rear door | turn left at 2nd door
    | go to the door you will later see on your left | stop, go to the kitchen
    | never mind, go to the kitchen | don't turn left, go to the kitchen | avoid the rug and go to the kitchen
    | go down the hall, when the hall ends turn left | go down the never-ending hall
    | आपके सामने एक बड़ा सफ़ेद दरवाज़ा है, उससे बाहर निकलकर बाएँ मुड़ें, फिर लकड़ी की मेज़ के बगल से निकलकर सामने वाले बड़े सोफ़े के आगे रुक जाइए
    | what you want to do is walk past the sofa | take a walk up the stairs | go to the meeting | stop in a bit of shade
    | once you pass the sofa, go to the door | walk to the door and wait for me | turn left after the meeting room
    | Go to the pantry. Once there, go to the sink | go to the door at 275 | go to the kitchen and wait for my command
    | go to the second door after the stairs | after passing the sofa, go to the door | after the sofa, turn left
    | walk past all the doors except the last one and go in | Geh zur Uhr
    | 去前台 | 走到前门 | 去一楼 | ドアの前に行って | vá até a mesa no corredor"""


def refused(instructions):
    readings = ((text, read(text)) for text in instructions)
    return [text for text, reading in readings if not reading.legs and doubt(tidied(text), reading.unread)]


@pytest.mark.parametrize("kind", NO_ROUTES)
def test_what_is_no_route_is_refused(kind):
    assert [text for text in each_of(NO_ROUTES[kind]) if not why_refused(text)] == []


def test_a_route_is_let_through():
    assert refused(each_of(ROUTES)) == []


def test_a_bare_landmark_is_told_how_to_become_a_route():
    assert "Say where to go" in why_refused("the sofa")


def test_no_instruction_of_r2r_ce_or_coda_is_refused(shared):
    packed = (shared / "datasets/r2r_ce/OpenNav_R2R-CE_100_bertidx.json.gz").read_bytes()
    episodes = json.loads(gzip.decompress(packed))["episodes"]
    assert refused(episode["instruction"]["instruction_text"] for episode in episodes) == []
    routes = json.loads((shared / "datasets/coda/R2R_coda.json").read_bytes())
    assert refused(text for route in routes for text in route["instructions"]) == []


@pytest.mark.parametrize(
    ("draw", "count"), [(pocket.routes, 25), (pocket.moves, 25), (objects.draw, 2), (search.draw, 2), (legs.draw, 2)]
)
def test_no_instruction_of_a_suite_is_refused(draw, count):
    assert refused(episode.errand.instruction for episode in itertools.islice(draw(0), count)) == []


@pytest.mark.timeout(60)  # A pattern that backtracks would never end.
@pytest.mark.parametrize(
    "piece", ["go to ", "stop, ", "slowly ", "at ", "geh ", "1", "a", "take ", "no ", "don't ", "never, ", "in a "]
)
def test_a_word_repeated_up_to_the_limit_is_refused(piece):
    assert why_refused(piece * (MAX_INSTRUCTION_CHARACTERS // len(piece)))


@pytest.mark.timeout(60)
def test_a_figure_as_long_as_the_limit_is_no_time_and_no_route():
    assert why_refused("in ".ljust(MAX_INSTRUCTION_CHARACTERS, "1"))
