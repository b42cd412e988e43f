"""The turn loop: ask the model, put its calls through the gate, and go round again."""

import itertools
from collections.abc import Callable, Sequence
from dataclasses import replace

import anyio

from acp_server.agent.events import Notice, Retrying, Stop, Text, Thought
from acp_server.agent.frontend import Frontend
from acp_server.agent.gate import Gate
from acp_server.agent.session import Session
from acp_server.config.models import Model
from acp_server.providers.conversation import (
    AssistantMessage,
    Context,
    Finish,
    Image,
    Message,
    Reply,
    Request,
    ToolCall,
    ToolResult,
    ToolSpec,
    UserMessage,
)
from acp_server.providers.errors import ProviderError
from acp_server.tools.base import Lane
from approval.modes import Mode

_CALLS_AT_ONCE = 16
_STOPS = {
    Finish.COMPLETE: Stop.END_TURN,
    Finish.TOKEN_LIMIT: Stop.MAX_TOKENS,
    Finish.REFUSAL: Stop.REFUSAL,
}
_CUT_OFF = "the reply was cut off, so they may be incomplete; send less in one reply"
_NO_IMAGE = Context("[An image was here. The provider failed, so it was dropped.]")
_CANCELLED = "Cancelled by the user before it finished. If it had started, it may have had effects."


class _Relay:
    """Passes a streaming reply on. A subagent's is kept from the person."""

    def __init__(self, frontend: Frontend, aloud: bool) -> None:
        self._emit = frontend.emit if aloud else lambda _: None
        self.keep_pace = frontend.keep_pace
        self.said: list[str] = []

    def text(self, delta: str) -> None:
        self.said.append(delta)
        self._emit(Text(delta))

    def thought(self, delta: str) -> None:
        self._emit(Thought(delta))

    def retrying(self, cause: str, seconds: float) -> None:
        self._emit(Retrying(cause, seconds, restarts_reply=bool(self.said)))
        self.said.clear()


class Loop:
    """However it ends, every call in `history` has its result."""

    def __init__(
        self, session: Session, gate: Gate, history: list[Message], *, aloud: bool
    ) -> None:
        self._session = session
        self._gate = gate
        self._aloud = aloud
        self.history = history

    async def run(self, model: Callable[[], Model], system: Callable[[], str]) -> Stop:
        for _ in range(self._session.config.request_limit):
            reply = await self._ask_model(model(), system())
            self._session.usage += reply.usage
            calls = reply.message.calls
            if calls or reply.message.text.strip():
                self.history.append(reply.message)
            if reply.finish is not Finish.COMPLETE:
                calls = tuple(replace(call, fault=_CUT_OFF) for call in calls)
            await self._run_calls(calls)
            if self._session.reviews.halts_turn:
                return Stop.DENIED
            if not calls or reply.finish is not Finish.COMPLETE:
                return _STOPS[reply.finish]
        return Stop.MAX_TURN_REQUESTS

    async def _ask_model(self, model: Model, system: str) -> Reply:
        config = self._session.config
        offered = [
            ToolSpec(tool.name, tool.description, tool.schema)
            for tool in self._gate.tools().values()
            if tool.in_plan or config.mode is not Mode.PLAN
        ]
        relay = _Relay(self._session.frontend, self._aloud)
        request = Request(system, self.history, offered)
        try:
            client = self._session.runtime.models
            return await client.complete(model, request, relay, config.settings.retry)
        except BaseException as error:
            if isinstance(error, ProviderError) and error.status not in (0, 429):
                self._drop_images()
            # The user has read this much, so the model should know that it said it.
            if said := "".join(relay.said).strip():
                self.history.append(AssistantMessage(said))
            raise

    def _drop_images(self) -> None:
        """If one of them caused the failure, it would fail every later request too."""
        for at, message in enumerate(self.history):
            if isinstance(message, UserMessage) and any(type(p) is Image for p in message.parts):
                kept = (_NO_IMAGE if isinstance(part, Image) else part for part in message.parts)
                self.history[at] = UserMessage(tuple(kept))
            elif isinstance(message, ToolResult) and message.images and not message.native:
                self.history[at] = replace(
                    message, text=f"{message.text}\n{_NO_IMAGE.text}", images=()
                )
            if self.history[at] is not message:
                self._session.frontend.emit(Notice("An image was dropped from the conversation."))

    async def _run_calls(self, calls: Sequence[ToolCall]) -> None:
        results = {call.id: ToolResult(call.id, _CANCELLED, failed=True) for call in calls}

        async def run(call: ToolCall, slots: anyio.Semaphore) -> None:
            async with slots:
                result = await self._gate.handle(call)
                results[call.id] = ToolResult(
                    call.id,
                    result.text,
                    result.failed,
                    tuple(Image(*image) for image in result.images),
                    result.native,
                )
            await self._session.frontend.keep_pace()

        try:
            for lane, neighbours in itertools.groupby(calls, self._lane):
                slots = anyio.Semaphore(1 if lane is Lane.EDIT else _CALLS_AT_ONCE)
                async with anyio.create_task_group() as together:
                    for call in neighbours:
                        together.start_soon(run, call, slots)
        finally:
            self.history.extend(results.values())

    def _lane(self, call: ToolCall) -> Lane:
        tool = self._gate.tools().get(call.name)
        return tool.lane if tool else Lane.READ
