"""The `computer` tool: screenshots, the pointer and the keyboard of an X11 display."""

from acp_server.tools.computer.tool import Computer

__all__ = ["Computer"]
