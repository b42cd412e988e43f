"""What all sessions of one process share."""

import importlib
from functools import cached_property
from typing import TYPE_CHECKING

import anyio.to_thread
from anyio.abc import TaskGroup

from acp_server.host.unseen import UnseenChanges

if TYPE_CHECKING:
    from acp_server.providers.client import ModelClient

# Opening a session needs none of these, and editors start a process for each session.
_FOR_TURNS = ("acp_server.agent.agents", "acp_server.providers.client", "httpcore2")


class Runtime:
    def __init__(self, background: TaskGroup) -> None:
        # Lives as long as the process serves.
        self.background = background
        self.unseen = UnseenChanges()
        self._loaded = False
        self._loading = anyio.Lock()

    async def load(self) -> None:
        """Imports what a turn needs, off the event loop."""
        if not self._loaded:
            async with self._loading:
                await anyio.to_thread.run_sync(lambda: [*map(importlib.import_module, _FOR_TURNS)])
            self._loaded = True

    async def load_soon(self) -> None:
        """While the user is still typing, and after the reply that is on its way out."""
        await anyio.sleep(0.005)
        await self.load()

    @cached_property
    def models(self) -> "ModelClient":
        from acp_server.providers.client import ModelClient

        return ModelClient()

    async def aclose(self) -> None:
        if "models" in self.__dict__:
            with anyio.move_on_after(1, shield=True):
                await self.models.aclose()
