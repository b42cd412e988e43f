"""`/undo`."""

import anyio

from acp_server.agent.session import Session
from approval.display import code


async def handle(session: Session, rest: str) -> str:
    if rest.strip():
        return "`/undo` takes nothing after it, and covers the whole of the last turn."
    # Stopped halfway, it would not know what it had already taken back.
    with anyio.move_on_after(60, shield=True):
        restored, refused = await session.agent.equipment.undo.take_back()
        lines = [f"- Restored {code(path)}" for path in restored]
        lines += [f"- Left {code(path)} as it is: {code(why)}" for path, why in refused.items()]
        if restored:
            session.agent.tell_model(f"The user undid your last changes to: {', '.join(restored)}")
        done = (
            "\n".join(lines)
            or "The file tools have changed nothing since the session was opened or last undone."
        )
        return f"{done}\n\nWhat shell commands did is not covered."
    return "The editor stopped answering, so only some files may have been restored."
