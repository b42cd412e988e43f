"""`/undo`."""

import anyio

from acp_server.agent.session import Session
from approval.display import code


async def handle(session: Session, rest: str) -> str:
    if rest.strip():
        return "`/undo` takes nothing after it, and covers the whole of the last turn."
    # Stopped halfway, it would not know what it had already taken back.
    with anyio.move_on_after(60, shield=True):
        restored, removed, refused = await session.agent.equipment.undo.take_back()
        undone = dict.fromkeys(restored, "Restored") | dict.fromkeys(removed, "Removed")
        lines = [f"- {verb} {code(path)}" for path, verb in undone.items() if path not in refused]
        for path, why in refused.items():
            fate = "Undid only the latest change to {}" if path in undone else "Left {} as it is"
            lines.append(f"- {fate.format(code(path))}: {code(why)}")
        if undone:
            session.agent.tell_model(f"The user undid your last changes to: {', '.join(undone)}")
        done = (
            "\n".join(lines)
            or "The file tools have changed nothing since the session was opened or last undone."
        )
        return f"{done}\n\nWhat shell commands did is not covered."
    return "The editor stopped answering, so only some files may have been restored."
