"""The agent that a person talks to, and the subagents below it."""

from typing import Any

from acp_server.agent import instructions, slash
from acp_server.agent.context import tool_context
from acp_server.agent.events import Notice, PlanChanged, Stop, Text
from acp_server.agent.gate import Gate
from acp_server.agent.loop import Loop
from acp_server.agent.session import Session
from acp_server.agent.trust import offer_trust
from acp_server.config.models import Model, NoModel
from acp_server.providers.conversation import (
    AssistantMessage,
    Context,
    Part,
    ToolCall,
    Typed,
    UserMessage,
)
from acp_server.providers.errors import ProviderError
from acp_server.tools.base import PlanStep, Result, Tool
from acp_server.tools.builtin import READERS
from approval.modes import Mode
from approval.policy import Boundary

MAX_DEPTH = 2


class _Agent:
    def __init__(self, session: Session, boundary: Boundary | None, depth: int) -> None:
        self._session = session
        self._boundary = boundary
        self._depth = depth
        config = session.config
        context = tool_context(config, session.files, self._show_plan, self._delegate)
        self._gate = Gate(session, context, self._tools, boundary)
        self._loop = Loop(
            session, self._gate, [] if boundary else session.history, aloud=boundary is None
        )
        self._base_prompt = ""

    def _tools(self) -> dict[str, Tool[Any]]:
        tools = self._session.toolbox.current()
        if self._boundary is Boundary.EXPLORE:
            return {name: tool for name, tool in tools.items() if name in READERS}
        absent = {"todo"} if self._boundary else set()
        absent |= {"task"} if self._depth >= MAX_DEPTH else set()
        return {name: tool for name, tool in tools.items() if name not in absent}

    def _system(self) -> str:
        notes = [instructions.SUBAGENT_NOTE] if self._boundary else []
        notes += [instructions.PLAN_NOTE] if self._session.config.mode is Mode.PLAN else []
        return "\n\n".join([self._base_prompt, *notes])

    def _show_plan(self, steps: list[PlanStep]) -> None:
        self._session.frontend.emit(PlanChanged(tuple((s.content, s.status) for s in steps)))

    async def _delegate(self, task: str, boundary: Boundary) -> Result:
        narrowest = min(boundary, self._boundary or boundary)
        return await Subagent(self._session, narrowest, self._depth + 1).work(
            task, self._base_prompt
        )


class RootAgent(_Agent):
    def __init__(self, session: Session) -> None:
        super().__init__(session, None, depth=0)

    async def turn(self, parts: tuple[Part, ...]) -> Stop:
        session, config = self._session, self._session.config
        session.reviews.denials_in_a_row.clear()
        if isinstance(parts[0], Typed) and parts[0].is_command:
            session.user_words.append(f"Run this command: {parts[0].text[1:].strip()}")
            return await self._run_typed_command(parts[0].text[1:].strip())
        if isinstance(parts[0], Typed) and (found := slash.recognise(parts[0].text)):
            session.frontend.emit(Text(await found[0].answer(session, found[1]) + "\n"))
            return Stop.END_TURN
        if config.with_project.merged.settings.model_roles != config.settings.model_roles:
            async with session.asking:
                await offer_trust(session)
        session.find_model()
        await session.toolbox.prepare()
        self._base_prompt, warnings = instructions.system_prompt(config)
        session.warn_once(warnings)
        self._loop.history.append(UserMessage(parts))
        if typed := "\n".join(part.text for part in parts if isinstance(part, Typed)):
            session.user_words.append(typed)
        stop = await self._loop.run(session.model, self._system)
        if stop is Stop.MAX_TURN_REQUESTS:
            limit = config.request_limit
            session.frontend.emit(
                Notice(f"Stopped at this turn's limit of {limit} requests (`maxRequestsPerTurn`).")
            )
        if stop is Stop.DENIED:
            reasons = " ".join(
                f"({n}) {why}." for n, why in enumerate(session.reviews.denials_in_a_row, 1)
            )
            session.frontend.emit(Notice(f"Stopped after three denials in a row: {reasons}"))
        return stop

    async def _run_typed_command(self, command: str) -> Stop:
        result = await self._gate.handle(ToolCall("", "bash", {"command": command}), typed=True)
        report = f"The user entered a shell command.\n$ {command}\n{result.text}"
        self._loop.history.append(UserMessage((Context(report),)))
        return Stop.END_TURN


class Subagent(_Agent):
    async def work(self, task: str, base_prompt: str) -> Result:
        self._base_prompt = base_prompt
        history, trouble = self._loop.history, None
        # Another model wrote the brief, so it is not the user's own words.
        history.append(UserMessage((Context(task),)))
        try:
            stop = await self._loop.run(self._model, self._system)
            if stop is not Stop.END_TURN:
                trouble = f"The subagent stopped before it was done ({stop})."
        except (ProviderError, NoModel) as error:
            trouble = f"The subagent's model failed: {error}"
        said = [m.text for m in history if isinstance(m, AssistantMessage) and m.text.strip()]
        report = [said[-1] if said else "(the subagent gave no report)", trouble]
        if self._gate.refusals:
            refused = "\n".join(f"- {refusal}" for refusal in dict.fromkeys(self._gate.refusals))
            report.append(
                f"Refused in the subagent; make these calls yourself if needed:\n{refused}"
            )
        return Result("\n\n".join(filter(None, report)), failed=trouble is not None)

    def _model(self) -> Model:
        config = self._session.config
        own = config.settings.model_roles.task
        return config.catalogue.resolve(own) if own else self._session.model()
