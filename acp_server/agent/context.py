"""What tools get to work with."""

from collections.abc import Awaitable, Callable
from typing import NoReturn

from acp_server.config.configuration import Configuration
from acp_server.host.files import Files
from acp_server.tools.base import Context, PlanStep, Result
from approval.policy import Boundary


def _only_describing(*_: object) -> NoReturn:
    raise RuntimeError("this context is for describing calls, not for running them")


def tool_context(
    config: Configuration,
    files: Files,
    show_plan: Callable[[list[PlanStep]], None] = _only_describing,
    delegate: Callable[[str, Boundary], Awaitable[Result]] = _only_describing,
) -> Context:
    return Context(
        cwd=config.cwd,
        files=files,
        workspace=lambda: config.in_force.policy.workspace,
        environment=lambda: config.child_environment,
        show_plan=show_plan,
        delegate=delegate,
    )
