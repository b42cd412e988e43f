"""One server, from its start to its end. Nothing that it does escapes as an exception."""

import json
import os
from collections.abc import Callable
from contextlib import AbstractAsyncContextManager
from functools import partial
from typing import Any

import anyio
import anyio.to_thread
from mcp import ClientSession, MCPError, types
from mcp.shared.message import SessionMessage
from pydantic import ValidationError

from acp_server import __version__
from acp_server.host.bounded import clip
from acp_server.tools.base import Result, ToolError
from acp_server.tools.outside.calls import Json, offered_schema
from acp_server.tools.outside.mcp.inbox import pass_answers_on
from acp_server.tools.outside.mcp.redaction import Redactor
from acp_server.tools.outside.mcp.results import result_of
from acp_server.tools.outside.mcp.specs import ServerFault, Spec, StdioSpec
from acp_server.tools.outside.mcp.tool import McpTool
from acp_server.tools.outside.names import McpNames
from approval.display import code

# Long enough for `npx` to download a server.
_LISTING_SECONDS = 120
_CALL_SECONDS = 600
_RELISTING_SECONDS = 3
_MAX_TOOLS = 500
_NAME_CHARS = 256
_DESCRIPTION_CHARS = 4096
_SCHEMA_CHARS = 64 * 1024


class Server:
    def __init__(
        self, spec: Spec, cwd: str, redactor: Redactor, names: McpNames, warn: Callable[[str], None]
    ) -> None:
        self.name, self._redactor, self._names, self._warn = spec.name, redactor, names, warn
        words = spec.args if isinstance(spec, StdioSpec) else ()
        places = (os.path.join(cwd, os.path.expanduser(w.rpartition("=")[2])) for w in words)
        self._folders = [*filter(os.path.isdir, places)]
        self.tools: dict[str, McpTool] = {}
        # Set once it has first listed its tools, or has failed.
        self.started = anyio.Event()
        self._up_to_date = anyio.Event()
        self._list_changed = anyio.Event()
        self._ended = anyio.Event()
        self._fault = "the session ended"

    async def serve(self, transport: AbstractAsyncContextManager[tuple[Any, Any]]) -> None:
        """Until it fails or is cancelled."""
        answers, for_session = anyio.create_memory_object_stream[SessionMessage | Exception]()
        identity = types.Implementation(name="musepi", version=__version__)
        try:
            with answers, for_session:
                async with (
                    transport as (incoming, outgoing),
                    ClientSession(
                        for_session, outgoing, client_info=identity, validate_tool_results=False
                    ) as session,
                    anyio.create_task_group() as tasks,
                ):
                    tasks.start_soon(pass_answers_on, incoming, outgoing, answers, self._on_change)
                    await self._keep_tools_listed(session)
        except Exception as error:
            self._fault = self._cause(error)
            self._warn(f"The MCP server {code(self.name)} is left out: {code(self._fault)}.")
        finally:
            self.tools = {}
            for event in (self.started, self._up_to_date, self._ended):
                event.set()

    async def catch_up(self) -> None:
        """Gives a change that it announced a moment to be listed."""
        if self.started.is_set():
            with anyio.move_on_after(_RELISTING_SECONDS):
                await self._up_to_date.wait()

    def _on_change(self) -> None:
        self._list_changed.set()
        if self._up_to_date.is_set():
            self._up_to_date = anyio.Event()

    async def _keep_tools_listed(self, session: ClientSession) -> None:
        with anyio.fail_after(_LISTING_SECONDS):
            has_tools = (await session.initialize()).capabilities.tools is not None
        while True:
            self._list_changed = anyio.Event()
            with anyio.fail_after(_LISTING_SECONDS):
                self.tools = await self._list(session) if has_tools else {}
            self.started.set()
            if not self._list_changed.is_set():
                self._up_to_date.set()
            await self._list_changed.wait()
            # Changes come in bursts.
            await anyio.sleep(0.05)

    async def _list(self, session: ClientSession) -> dict[str, McpTool]:
        tools, params = dict[str, McpTool](), None
        for _ in range(_MAX_TOOLS):
            page = await session.list_tools(params=params)
            if len(tools) + len(page.tools) > _MAX_TOOLS:
                raise ServerFault(f"it lists over {_MAX_TOOLS} tools")
            tools |= {
                tool.name: tool for tool in map(partial(self._tool, session), page.tools) if tool
            }
            if not page.next_cursor:
                return tools
            params = types.PaginatedRequestParams(cursor=page.next_cursor)
        raise ServerFault("its list of tools has no last page")

    def _tool(self, session: ClientSession, listed: types.Tool) -> McpTool | None:
        shown = self._redactor.text(listed.name)[:_NAME_CHARS]
        about = self._redactor.text(listed.description or "")[:_DESCRIPTION_CHARS]
        schema = offered_schema(self._redactor.schema(listed.input_schema))
        is_small = len(listed.name) <= _NAME_CHARS and len(json.dumps(schema)) <= _SCHEMA_CHARS
        name = self._names.claim(self.name, shown) if is_small else None
        if name is None:
            cause = "another tool has its name" if is_small else "its name or schema is too large"
            self._warn(f"Left out {code(shown)} of the MCP server {code(self.name)}: {cause}.")
            return None
        send = partial(self._call, session, listed.name)
        return McpTool(
            name,
            about or shown,
            schema,
            server=self.name,
            tool=shown,
            own_name=listed.name,
            folders=self._folders,
            send=send,
        )

    async def _call(self, session: ClientSession, tool: str, values: Json) -> Result:
        try:
            answer = await session.call_tool(tool, values, _CALL_SECONDS)
        except Exception as error:
            cause = self._cause(error)
            if isinstance(error, MCPError) and error.code == types.CONNECTION_CLOSED:
                # How the server ended says more than that it did.
                with anyio.move_on_after(2):
                    await self._ended.wait()
                    cause = self._fault
            raise ToolError(f"The MCP server {self.name!r} failed: {cause}") from None
        await self.catch_up()
        return await anyio.to_thread.run_sync(result_of, answer, self._redactor)

    def _cause(self, error: BaseException) -> str:
        error = max(_leaves(error), key=lambda leaf: isinstance(leaf, ServerFault))
        # These quote a shortened input, in which a secret can no longer be recognised.
        if isinstance(error, ValidationError) or getattr(error, "code", 0) == types.PARSE_ERROR:
            return "a message was not valid MCP"
        if isinstance(error, TimeoutError):
            return f"it did not answer within {_LISTING_SECONDS} s"
        return clip(self._redactor.text(str(error) or type(error).__name__), 1024)


def _leaves(error: BaseException) -> list[BaseException]:
    if isinstance(error, BaseExceptionGroup):
        return [leaf for inner in error.exceptions for leaf in _leaves(inner)]
    return [error]
