"""`/check`."""

from acp_server.agent.context import tool_context
from acp_server.agent.explain import as_lines, explain
from acp_server.agent.session import Session


async def handle(session: Session, rest: str) -> str:
    if not rest.strip():
        return "Use `/check COMMAND`."
    context = tool_context(session.config, session.files)
    report = await explain("bash", {"command": rest}, session.config, context)
    return "\n".join(f"- {line}" for line in as_lines(report))
