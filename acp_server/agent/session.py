"""One conversation: its settings, and its turns, one at a time."""

import secrets
from collections.abc import Iterable
from typing import TYPE_CHECKING

import anyio

from acp_server.agent.events import Notice, SettingsChanged, Stop
from acp_server.agent.frontend import Frontend
from acp_server.agent.ledger import ReviewLedger
from acp_server.agent.runtime import Runtime
from acp_server.agent.toolbox import Toolbox
from acp_server.config.configuration import Configuration
from acp_server.config.layers import MODE, MODEL
from acp_server.config.models import Model, NoModel, Thinking, split_thinking
from acp_server.host.files import Editor, Files
from acp_server.providers.conversation import Message, Part, Usage
from approval.modes import Mode

if TYPE_CHECKING:
    from acp_server.agent.agents import RootAgent


class Session:
    def __init__(
        self, config: Configuration, runtime: Runtime, frontend: Frontend, editor: Editor | None
    ) -> None:
        self.config = config
        self.runtime = runtime
        self.frontend = frontend
        self.files = Files(config.roots, editor, runtime.unseen)
        self.toolbox = Toolbox(self)
        self.history: list[Message] = []
        # What the user typed or answered: the only text that can authorise a call.
        self.user_words: list[str] = []
        self.summary: str | None = None
        self.usage = Usage()
        self.reviews = ReviewLedger()
        self.trust_declined = False
        # Held while a question is open, and while a file is being changed.
        self.asking = anyio.Lock(fast_acquire=True)
        self.editing = anyio.Lock(fast_acquire=True)
        self._one_turn = anyio.Lock()
        self._turns: set[anyio.CancelScope] = set()
        self._warned: set[str] = set()
        self._agent: RootAgent | None = None

    async def prompt(self, parts: tuple[Part, ...]) -> Stop:
        """Waits for earlier turns. Raises NoModel, ConfigError or ProviderError."""
        with anyio.CancelScope() as turn:
            self._turns.add(turn)
            try:
                async with self._one_turn:
                    agent = await self._root_agent()
                    self.warn_once(self.config.warnings)
                    stop = await agent.turn(parts)
            finally:
                self._turns.discard(turn)
        return Stop.CANCELLED if turn.cancel_called else stop

    def cancel(self) -> None:
        for turn in self._turns:
            turn.cancel()

    async def close(self) -> None:
        self.cancel()
        with anyio.CancelScope(shield=True):
            async with self._one_turn:
                self._agent = None
                await self.toolbox.aclose()

    def set_mode(self, mode: Mode) -> None:
        self.config.pick(MODE, mode)

    def set_model(self, name: str, thinking: Thinking | None) -> None:
        self.config.pick(MODEL, f"{name}:{thinking}" if thinking else name)

    def chosen_model(self) -> tuple[str, Thinking | None] | None:
        """Its name and thinking level, whether or not it is usable."""
        listed = next(iter(self.config.catalogue.choices()), None)
        choice = self.config.settings.model_roles.default or listed
        return split_thinking(choice) if choice else None

    def model(self) -> Model:
        return self.config.catalogue.resolve(self.config.settings.model_roles.default)

    def find_model(self) -> Model:
        """Looks at the files again before giving up, since the user may just have set one up."""
        try:
            return self.model()
        except NoModel:
            self.config.reload_models()
            self.frontend.emit(SettingsChanged())
            return self.model()

    def warn_once(self, warnings: Iterable[str]) -> None:
        for warning in warnings:
            if warning not in self._warned:
                self._warned.add(warning)
                self.frontend.emit(Notice(warning))

    @staticmethod
    def new_call_id() -> str:
        return f"call_{secrets.token_hex(8)}"

    async def _root_agent(self) -> "RootAgent":
        if self._agent is None:
            await self.runtime.load()
            from acp_server.agent.agents import RootAgent

            self._agent = RootAgent(self)
        return self._agent
