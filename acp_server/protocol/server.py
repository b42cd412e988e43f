"""The agent's side of ACP, method by method."""

import os
import uuid
from collections.abc import Awaitable, Callable
from typing import Any

import anyio

from acp_server.agent.events import SettingsChanged, Stop
from acp_server.agent.runtime import Runtime
from acp_server.agent.session import Session
from acp_server.config.configuration import Configuration, Launch
from acp_server.config.document import ConfigError
from acp_server.config.models import NoModel
from acp_server.host.store import StoreError
from acp_server.protocol import options, params
from acp_server.protocol.capabilities import AUTH_METHOD, OURS, Client
from acp_server.protocol.editor import RESOURCE_NOT_FOUND
from acp_server.protocol.frontend import AcpFrontend
from acp_server.protocol.params import invalid, parse
from acp_server.protocol.prompts import read_prompt
from acp_server.providers.errors import ProviderError
from transport.dispatch import Method, Params
from transport.errors import INTERNAL_ERROR, INVALID_REQUEST, RpcError
from transport.peer import Peer

AUTH_REQUIRED = -32000

Handler = Callable[[Params], Awaitable[Any]]


class Server:
    def __init__(self, peer: Peer, launch: Launch, runtime: Runtime) -> None:
        self._peer = peer
        self._launch = launch
        self._runtime = runtime
        self._background = runtime.background
        self._client: Client | None = None
        self._sessions: dict[str, AcpFrontend] = {}

    def methods(self) -> dict[str, Method]:
        ready = self._once_initialized
        return {
            "initialize": Method(self._initialize),
            "authenticate": Method(ready(self._authenticate)),
            "session/new": Method(ready(self._new_session)),
            "session/prompt": Method(ready(self._prompt), {"stopReason": Stop.CANCELLED}),
            "session/cancel": Method(ready(self._cancel)),
            "session/set_mode": Method(ready(self._set_mode)),
            "session/set_config_option": Method(ready(self._set_config_option)),
            "session/close": Method(ready(self._close)),
        }

    async def aclose(self) -> None:
        async with anyio.create_task_group() as closing:
            for frontend in self._sessions.values():
                closing.start_soon(frontend.session.close)

    def _once_initialized(self, handler: Handler) -> Handler:
        async def handle(raw: Params) -> Any:
            if self._client is None:
                raise RpcError(INVALID_REQUEST, "Invalid request: send initialize first")
            try:
                return await handler(raw)
            except NoModel as error:
                raise RpcError(AUTH_REQUIRED, str(error)) from None
            except (ConfigError, StoreError, ProviderError) as error:
                raise RpcError(INTERNAL_ERROR, str(error)) from None

        return handle

    async def _initialize(self, raw: Params) -> Any:
        parse(params.Initialize, raw)
        self._client = Client.from_initialize(raw)
        return OURS

    async def _authenticate(self, raw: Params) -> Any:
        if parse(params.Authenticate, raw).method_id != AUTH_METHOD:
            raise invalid(f"the only authentication method is {AUTH_METHOD!r}")
        # There is no login: this only reports whether a prompt would find a model.
        if self._sessions:
            next(reversed(self._sessions.values())).session.find_model()
        else:
            config = Configuration(self._launch, os.path.expanduser("~"))
            config.catalogue.resolve(config.settings.model_roles.default)
        return {}

    async def _new_session(self, raw: Params) -> Any:
        assert self._client
        request = parse(params.NewSession, raw)
        config = Configuration(self._launch, request.cwd, request.additional_directories or ())
        session_id = str(uuid.uuid4())
        frontend = AcpFrontend(self._peer, self._client, session_id, config, self._runtime)
        self._sessions[session_id], session = frontend, frontend.session
        session.toolbox.open(request.mcp_servers or ())
        self._background.start_soon(self._announce_commands, frontend)
        self._background.start_soon(self._runtime.load_soon)
        return {
            "sessionId": session_id,
            "modes": options.modes(session),
            "configOptions": options.config_options(session),
        }

    async def _announce_commands(self, frontend: AcpFrontend) -> None:
        # Zed drops an update that arrives before it has registered the session.
        await anyio.sleep(0.1)
        if not frontend.has_prompted and frontend in self._sessions.values():
            frontend.show_commands()

    async def _prompt(self, raw: Params) -> Any:
        session, frontend = self._session(raw), self._sessions[raw["sessionId"]]
        if not frontend.has_prompted:
            frontend.has_prompted = True
            frontend.show_commands()
        stop = await session.prompt(read_prompt(parse(params.Prompt, raw).prompt))
        return {"stopReason": Stop.END_TURN if stop is Stop.DENIED else stop}

    async def _cancel(self, raw: Params) -> Any:
        self._session(raw).cancel()
        return {}

    async def _set_mode(self, raw: Params) -> Any:
        self._set(self._session(raw), "mode", parse(params.SetMode, raw).mode_id)
        return {}

    async def _set_config_option(self, raw: Params) -> Any:
        session, request = self._session(raw), parse(params.SetConfigOption, raw)
        self._set(session, request.config_id, request.value)
        return {"configOptions": options.config_options(session)}

    async def _close(self, raw: Params) -> Any:
        session = self._session(raw)
        del self._sessions[raw["sessionId"]]
        await session.close()
        return {}

    @staticmethod
    def _set(session: Session, option: str, value: str) -> None:
        options.set_option(session, option, value)
        session.frontend.emit(SettingsChanged())

    def _session(self, raw: Params) -> Session:
        session_id = parse(params.InSession, raw).session_id
        if session_id not in self._sessions:
            message = f"Session not found: {session_id[:80]!r}"
            raise RpcError(RESOURCE_NOT_FOUND, message, {"sessionId": session_id})
        return self._sessions[session_id].session
