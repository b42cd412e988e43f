"""What tools get to work with."""

from acp_server.config.configuration import Configuration
from acp_server.host.files import Files
from acp_server.tools.base import Caller, Context


def tool_context(config: Configuration, files: Files, caller: Caller | None = None) -> Context:
    """Without a caller, it serves only to describe calls."""
    return Context(
        cwd=config.cwd,
        files=files,
        workspace=lambda: config.in_force.policy.workspace,
        environment=lambda: config.child_environment,
        caller=caller,
    )
