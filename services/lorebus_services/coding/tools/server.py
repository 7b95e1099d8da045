"""One MCP session, on the official SDK, over a relay's connection."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import suppress
from pathlib import Path
from typing import Any, cast

import mcp_types as types
from mcp.server.context import ServerRequestContext
from mcp.server.lowlevel import Server
from mcp.server.stdio import stdio_server

from lorebus.enabling import enabled_root
from lorebus.errors import LorebusError, Refused
from lorebus.evidence.secrets import mask_secrets
from lorebus.limits import MAX_LABEL_CHARS
from lorebus.version import VERSION
from lorebus_services.coding.lores import Lores
from lorebus_services.coding.pairing import Connection, Pairing
from lorebus_services.coding.receipts import receipts_in
from lorebus_services.coding.tools.calls import call, for_agents
from lorebus_services.coding.tools.catalogue import INSTRUCTIONS, TOOLS, Tool

Context = ServerRequestContext[Any, Any]


def _listed(name: str, tool: Tool) -> types.Tool:
    listed = types.Tool(name=name, description=tool.description, input_schema=tool.schema)
    if tool.is_read_only:  # Codex and Copilot then run it without asking the user.
        listed.annotations = types.ToolAnnotations(read_only_hint=True)
    return listed


class NotEnabled(Refused):
    def __init__(self) -> None:
        super().__init__(
            "Memory is not enabled in this folder, so nothing is stored or recalled.\n"
            "The user can enable it by running `lorebus init` in the repository."
        )


class _Lines:
    """The relay's connection, as the text files that the SDK's stdio transport takes."""

    def __init__(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self._reader, self._writer = reader, writer

    async def __aiter__(self) -> AsyncIterator[str]:
        while line := await self._reader.readline():
            yield line.decode(errors="replace")

    async def write(self, text: str) -> None:
        self._writer.write(text.encode(errors="replace"))

    async def flush(self) -> None:
        with suppress(ConnectionError):  # Reading then ends the session.
            await self._writer.drain()


async def serve_session(
    lores: Lores,
    pairing: Pairing,
    folder: Path,
    connection: Connection,
    reader: asyncio.StreamReader,
    writer: asyncio.StreamWriter,
) -> None:
    async def list_tools(*_: object) -> types.ListToolsResult:
        return types.ListToolsResult(tools=[_listed(*each) for each in TOOLS.items()])

    async def answer(ctx: Context, params: types.CallToolRequestParams) -> str:
        agent = _agent(ctx)
        if (lore := await lores.of(folder, agent=agent, session=None)) is None:
            raise NotEnabled
        session = _session(ctx) or pairing.session_of(lore.repo, agent, connection)
        lore = lore.acting_as(agent, session=session)
        text = await call(lore, params.name, params.arguments or {})
        pairing.note_call(lore.repo, agent, connection, session, receipts_in(text))
        return text

    async def call_tool(ctx: Context, params: types.CallToolRequestParams) -> types.CallToolResult:
        try:
            text, is_error = await answer(ctx, params), False
        except LorebusError as error:  # If it were raised, the agent would get none of its words.
            text, is_error = for_agents(mask_secrets(str(error))), True
        return types.CallToolResult(
            content=[types.TextContent(type="text", text=text)], is_error=is_error
        )

    server: Server[Any] = Server(
        "lorebus",
        version=VERSION,
        instructions=INSTRUCTIONS if enabled_root(folder) else None,
        on_list_tools=list_tools,
        on_call_tool=call_tool,
    )
    lines = cast(Any, _Lines(reader, writer))
    async with stdio_server(lines, lines) as (received, sent):
        await server.run(received, sent, server.create_initialization_options())


def _agent(ctx: Context) -> str:
    params = ctx.session.client_params
    return params.client_info.name[:MAX_LABEL_CHARS] if params else "mcp"


def _session(ctx: Context) -> str:
    """Codex names its session with each call."""
    return str(dict(ctx.meta or {}).get("sessionId") or "")[:MAX_LABEL_CHARS]
