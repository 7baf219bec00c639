"""The OpenAI SDK's client and errors, for both adapters that use it."""

import os
import re
from collections.abc import Callable
from typing import TypeVar

import openai

from appliance.planner.providers import interface
from appliance.planner.providers.interface import Ending, ModelChoice, Reply

Answered = TypeVar("Answered", bound=openai.BaseModel)

_UNPAID = ("insufficient_quota", "billing_not_active")  # They come as a 429, like a rate limit.
# OpenAI has a code for it. Local servers only have their own words, and vLLM also caps the pictures in a prompt.
_OUT_OF_CONTEXT = re.compile(r"context[ _](length|size|window)|at most \d+ image", re.IGNORECASE)


class Connection:
    is_openai = True

    def __init__(self, choice: ModelChoice) -> None:
        self.choice = choice
        self._headers = {} if self.is_openai else _without_openais_headers(choice.api_key)
        self.client = openai.AsyncOpenAI(api_key=choice.api_key, base_url=choice.base_url, max_retries=0, timeout=None)

    async def close(self) -> None:
        await self.client.close()

    async def post(self, path: str, body: bytes, shape: type[Answered], take: Callable[[Answered], Reply]) -> Reply:
        options: openai.RequestOptions = {"security": {"bearer_auth": True}, "headers": self._headers}
        try:
            with interface.reading_an_answer():
                return take(await self.client.post(path, cast_to=shape, content=body, options=options))
        except openai.APIStatusError as error:
            message = error.body.get("message", error.message) if isinstance(error.body, dict) else error.message
            status = error.status_code
            if status == 413 or (status == 400 and _OUT_OF_CONTEXT.search(f"{error.code} {message}")):
                return Reply(Ending.OUT_OF_CONTEXT)
            is_unpaid = error.type in _UNPAID or error.code in _UNPAID
            # llama.cpp answers a picture with a 500 if its model cannot see, and no retry changes that.
            is_lasting = is_unpaid or "image input is not supported" in str(message)
            headers = error.response.headers
            raise interface.http_error(status, str(message), headers, self.choice.api_key, is_lasting) from None
        except openai.APIConnectionError:
            raise interface.unreachable() from None


def _without_openais_headers(api_key: str) -> dict[str, str | openai.Omit]:
    """The SDK takes an account's ids and headers from the environment, and they are not for another server."""
    custom = (line.partition(":")[0].strip() for line in os.environ.get("OPENAI_CUSTOM_HEADERS", "").splitlines())
    names = ("OpenAI-Organization", "OpenAI-Project", *(name for name in custom if name.lower() != "authorization"))
    return {**dict.fromkeys(names, openai.omit), "Authorization": f"Bearer {api_key}"}
