import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from appliance.planner.navgpt.replies import Go, Stop, Unreadable, read_reply

MOVE = 'Action: action_maker\nAction Input: "c9e8"'


@pytest.mark.parametrize(
    "text",
    [
        f"Thought: The door.\n{MOVE}",
        f"The door.\n{MOVE}\n",
        "Thought: The\r\ndoor.\r\nAction: action_maker\r\nAction Input: c9e8\r\n",
        "**Thought:** The door.\n\n**Action:** `action_maker`\n**Action Input**: 'c9e8'.",
        "thought: The door.\naction: action\\_maker\naction input:\n“c9e8”\n```",
        'Thought: The door.\nAction: action_maker Action Input: "c9e8"',
        f"<think>Or else\nFinal Answer: Finished!\n</think>\nThought: The door.\n{MOVE}",
        f"Thought: The door.\n{MOVE}\nObservation: A kitchen.\nThought: Done.\nFinal Answer: Finished!",
        f"Thought: The door.\n{MOVE}\n{MOVE}",
    ],
)
def test_a_move_as_models_write_it(text):
    assert read_reply(text) == Go("The door.", "c9e8")


@pytest.mark.parametrize(
    ("answer", "achieved"),
    [("Finished!", True), ('"finished"', True), ("Finished. It is here.", True), ("Giving up: no door", False)],
)
def test_a_stop(answer, achieved):
    assert read_reply(f"Thought: Here.\nFinal Answer: {answer}") == Stop("Here.", achieved)


@pytest.mark.parametrize(
    ("text", "why"),
    [
        ("", "No line"),
        ("Go forward to c9e8.", "No line"),
        ('I must not say Action: action_maker\nAction Input: "c9e8"', "No line"),
        ("It is too early for Final Answer: Finished!", "No line"),
        (f"{MOVE}\nFinal Answer: Finished!", "both"),
        (f"{MOVE}\n{MOVE.replace('c9e8', 'f33c')}", "more than one"),
        ("Action: action_maker", "Action Input"),
        ('Action: action_maker\nAction Input: "c9e8" or "f33c"', "one place"),
        ("Action: action_maker\nAction Input: not c9e8", "one place"),
        ('Action: stop\nAction Input: "c9e8"', "only action"),
        ("Final Answer: I cannot find it.", "Giving up"),
        ("Final Answer: Finished the first part, so now the stairs", "Giving up"),
        (f"<think>Perhaps\n{MOVE}", "reasoning"),
    ],
)
def test_anything_else_is_no_decision(text, why):
    reply = read_reply(text)
    assert isinstance(reply, Unreadable) and why in reply.why


@settings(derandomize=True, deadline=None, database=None)
@given(st.lists(st.sampled_from([MOVE, "Final Answer: Finished!", "Thought:", "<think>", "\n"]) | st.text(max_size=3)))
def test_a_move_is_read_only_where_one_is_written(pieces):
    reply = read_reply("".join(pieces))
    assert not isinstance(reply, Go) or (MOVE in pieces and reply.place == "c9e8")
