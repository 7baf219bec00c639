"""Two small requests that show whether a model can plan at all: it must see a picture in a result, and call a tool."""

import io
import secrets

from PIL import Image

from appliance.errors import NavdError
from appliance.link.messages import Picture, Text, ToolSpec
from appliance.planner.engagement import GivingUp
from appliance.planner.patience import Patience
from appliance.planner.providers.interface import Answer, Call, Conversation, Provider

COLOURS = ("red", "green", "blue", "yellow", "black", "white")

_SYSTEM = "This is a test of your camera. Call look, then call name_colours. Use one tool in each reply."
_LOOK = ToolSpec(
    name="look",
    description="Take a picture.",
    parameters={"type": "object", "properties": {}},
    moves=False,
    thread="task",
)
_NAME_COLOURS = ToolSpec(
    name="name_colours",
    description="Name the colour of each half of the picture.",
    parameters={
        "type": "object",
        "properties": {side: {"type": "string", "enum": list(COLOURS)} for side in ("left", "right")},
        "required": ["left", "right"],
    },
    moves=False,
    thread="task",
)


async def probe(provider: Provider, patience: Patience) -> None:
    left, right = secrets.SystemRandom().sample(COLOURS, 2)
    conversation = provider.converse(_SYSTEM, [_LOOK, _NAME_COLOURS])
    conversation.tell((Text(text="Begin."),))
    try:
        looks = await _calls(conversation, provider, patience)
        conversation.answer([Answer(call, True, (_halves(left, right), Text(text="Done."))) for call in looks])
        answer = (await _calls(conversation, provider, patience))[0]
    except GivingUp as reason:
        raise NavdError(str(reason), remedy="Check the API key, --model, --effort and --base-url.") from None
    finally:
        await provider.close()
    if answer.arguments != {"left": left, "right": right}:
        raise NavdError(
            f"{provider.name} did not name the colours of a test picture, {left} and {right}.",
            remedy="Choose a model that takes pictures, and check that its server passes them on.",
        )


async def _calls(conversation: Conversation, provider: Provider, patience: Patience) -> tuple[Call, ...]:
    reply = await patience.reply(conversation, provider.name, note=lambda text: None)
    if not reply.calls:
        raise NavdError(
            f"{provider.name} answered without calling a tool.",
            remedy="vLLM needs --enable-auto-tool-choice and a --tool-call-parser; llama.cpp needs --jinja.",
        )
    return reply.calls


def _halves(left: str, right: str) -> Picture:
    image = Image.new("RGB", (256, 256), right)
    image.paste(left, (0, 0, 128, 256))
    jpeg = io.BytesIO()
    image.save(jpeg, "JPEG")
    return Picture(jpeg=jpeg.getvalue())
