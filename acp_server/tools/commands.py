"""What a shell command would do, with what only git can tell."""

import os
from dataclasses import replace

from acp_server.host.importing import load
from acp_server.tools.base import Context, Description, ToolError
from acp_server.tools.git_needs import beyond_the_sandbox
from acp_server.tools.losses import uncommitted_work
from approval import display
from approval.call import Op


async def describe_command(tool: str, text: str, cwd: str, context: Context) -> Description:
    if not text.strip():
        raise ToolError("The command is empty.")
    await load("approval.shell.analysis")
    from approval.shell.analysis import analyse

    folder = context.locate(Op.READ, cwd).path
    analysis = analyse(text, folder, context.surroundings(), tool)
    call, notes = analysis.call, analysis.notes
    losses = await uncommitted_work(notes.deleted, context)
    for discard in notes.discards:
        untracked = discard.untracked
        losses += await uncommitted_work(
            discard.paths, context, modified=not untracked, untracked=untracked
        )
    losses += await beyond_the_sandbox(notes.git_changes, context)
    lines = text.count("\n") + 1
    heading = f"Command ({lines} lines):" if lines > 1 else "Command:"
    return Description(
        replace(call, findings=call.findings + losses) if losses else call,
        display.visible(text),
        (f"{heading}\n{display.block(text, 'bash')}", f"In: {display.code(folder)}"),
        cwd=folder,
        problem=None if os.path.isdir(folder) else f"{folder} is not a folder",
        notes=notes,
    )
