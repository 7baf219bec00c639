"""The MCP server itself: the SDK's low-level one, so that the table's schemas go out and are checked as they are."""

import asyncio
import contextlib
import itertools
import re
from importlib.metadata import version
from typing import Any

import mcp_types as types
from mcp import MCPError
from mcp.server import Server, ServerRequestContext
from mcp.server.stdio import stdio_server

from appliance.errors import NavdError
from appliance.link.messages import Text, ToolResult, ToolSpec
from appliance.mission.tools import AnnotateNode, Refusal
from appliance.mission.wayfinding.tools import ProposePlace
from appliance.planner.dialogue import as_json
from appliance.planner.mcp.session import Session
from appliance.planner.passages import PASSAGES
from appliance.planner.providers.interface import in_base64
from appliance.programs.gestures.tools import Say
from appliance.programs.writing import RunProgram, handbook

PROGRESS_S = 0.5
PING_PATIENCE_S = 2.0

# Some clients cut long instructions short, so this is not the planner's whole prompt.
_GUIDE = """These tools drive a real walking robot among people. It keeps its own distance from obstacles and drops, and
    takes no stairs; do not push against that. Your first call opens a mission, if the operator has armed the robot. End
    it with terminate_episode when the errand is done or given up, which frees the robot for others. Make one move at a
    time and read its result, which already shows the views from where it ended. "blocked": choose another way.
    "interrupted": see how far it got, and do only the rest. Only the operator may arm the robot, clear a stop or resume
    a mission: when a call says that this is needed, tell them and wait. Never do it for them by other means."""
INSTRUCTIONS = "\n\n".join(
    " ".join(text.split()) for text in (_GUIDE, *(passage.text for passage in PASSAGES if passage.thread is None))
)

Context = ServerRequestContext[Any, Any]


class McpServer:
    def __init__(self, session: Session) -> None:
        self._session = session
        self._answers_pings = False
        self.server: Server[Any] = Server(
            "navd",
            version=version("navd"),
            instructions=INSTRUCTIONS,
            on_list_tools=self._list_tools,
            on_call_tool=self._call_tool,
        )

    async def serve_stdio(self) -> None:
        """Until the client closes its end. The daemon then sees this process hang up, and ends the mission."""
        async with stdio_server() as (reading, writing):
            await self.server.run(reading, writing, self.server.create_initialization_options())

    async def _list_tools(self, context: Context, page: types.PaginatedRequestParams | None) -> types.ListToolsResult:
        return types.ListToolsResult(tools=[_listing(tool.spec()) for tool in self._session.tools.values()])

    async def _call_tool(self, context: Context, request: types.CallToolRequestParams) -> types.CallToolResult:
        call = asyncio.create_task(self._session.call(_name_of(context), request.name, request.arguments or {}))
        company = asyncio.create_task(self._keep_company(context))
        try:
            await asyncio.wait([call, company], return_when=asyncio.FIRST_COMPLETED)
            if not call.done():
                raise Refusal("The client stopped answering, so the call was withdrawn.")
            return _answer(call.result())
        except (Refusal, NavdError) as error:
            return types.CallToolResult(content=[types.TextContent(text=str(error))], is_error=True)
        finally:
            call.cancel()
            company.cancel()

    async def _keep_company(self, context: Context) -> None:
        """Report progress, and return if the client is lost: frozen, or behind an SSH link that has dropped unseen."""
        for count in itertools.count(1):
            try:
                async with asyncio.timeout(PING_PATIENCE_S):
                    await context.session.report_progress(count, message=self._session.activity or None)
                    if context.session.can_send_request:  # The protocol of 2026-07-28 has no pings.
                        with contextlib.suppress(MCPError):  # An error is an answer too.
                            await context.session.send_ping()
                        self._answers_pings = True
            except TimeoutError:
                if self._answers_pings:
                    return
            await asyncio.sleep(PROGRESS_S)


def _listing(spec: ToolSpec) -> types.Tool:
    only_looks = not spec.moves and spec.name not in (AnnotateNode.tool_name, ProposePlace.tool_name, Say.tool_name)
    hints = types.ToolAnnotations(read_only_hint=only_looks, destructive_hint=spec.moves)
    description = f"{spec.description}\n\n{handbook()}" if spec.name == RunProgram.tool_name else spec.description
    return types.Tool(name=spec.name, description=description, input_schema=spec.parameters, annotations=hints)


def _answer(result: ToolResult) -> types.CallToolResult:
    """No `structured_content`: given that, some clients drop the rest, and the pictures with it."""
    content: list[types.ContentBlock] = [
        types.TextContent(text=part.text)
        if isinstance(part, Text)
        else types.ImageContent(data=in_base64(part), mime_type="image/jpeg")
        for part in (*result.evidence, Text(text=as_json(result.status)))
    ]
    return types.CallToolResult(content=content, is_error=not result.ok)


def _name_of(context: Context) -> str:
    """As the client gives it, so it tells the operator who drives and proves nothing."""
    parameters = context.session.client_params
    name = re.sub(r"[^\w .@/+-]", "", parameters.client_info.name, flags=re.ASCII)[:40].strip() if parameters else ""
    return f"MCP client {name}".strip()
