"""The tools that one session has. Opening a session imports this, so it stays light."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from acp_server.agent.session import Session
    from acp_server.tools.base import Tool


class Toolbox:
    def __init__(self, session: "Session") -> None:
        self._session = session

    def open(self, mcp_servers: Sequence[Any]) -> None:
        """Called as the session opens, with the servers as the client gave them. Never waits."""
        if mcp_servers:
            self._session.config.warnings.append("MCP servers are not started by this version.")

    async def prepare(self) -> None:
        """Called before each turn that a model takes."""

    def current(self) -> dict[str, "Tool[Any]"]:
        from acp_server.tools.builtin import BUILT_IN

        tools = dict(BUILT_IN)
        if self._session.config.settings.computer.enabled:
            from acp_server.tools.computer import Computer

            tools[Computer.name] = Computer()
        return tools

    async def aclose(self) -> None:
        """Called as the session ends."""
