"""What a shell command would do, and the environment that holds it to that."""

import os
from dataclasses import replace

import anyio

from acp_server.host.git import GitError, inert_environment
from acp_server.host.process import run_process
from acp_server.tools.base import Context, Description, Output, ToolError
from acp_server.tools.losses import uncommitted_work
from approval import display
from approval.call import Op
from approval.shell.analysis import analyse
from approval.shell.stage import Notes

# Asked only for a version or a list, these would still go online or write logs.
_NO_SIDE_TRIPS = {
    "GOTOOLCHAIN": "local",
    "PIP_DISABLE_PIP_VERSION_CHECK": "1",
    "npm_config_update_notifier": "false",
    "npm_config_logs_max": "0",
}


async def describe_command(tool: str, text: str, cwd: str, context: Context) -> Description:
    if not text.strip():
        raise ToolError("The command is empty.")
    folder = context.locate(Op.READ, cwd).path
    analysis = analyse(text, folder, context.surroundings(), tool)
    call, notes = analysis.call, analysis.notes
    losses = await uncommitted_work(notes.deleted, context)
    for discard in notes.discards:
        untracked = discard.untracked
        losses += await uncommitted_work(
            discard.paths, context, modified=not untracked, untracked=untracked
        )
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


async def run_command(
    described: Description, context: Context, seconds: float | None, on_output: Output
) -> tuple[int | None, str]:
    """The exit status, None after a time-out; and how it ended, if that was not well."""
    command, environment = described.call.command, await _environment(described, context)
    assert command
    argv, status = ["bash", "--noprofile", "--norc", "-c", "--", command.text], None
    with anyio.move_on_after(seconds):
        status = await run_process(argv, cwd=command.cwd, env=environment, on_output=on_output)
    if status is None:
        return None, f"[Timed out after {seconds:g} s, and was killed]"
    if status < 0:
        return status, f"[Killed by signal {-status}]"
    return status, f"[Exit code {status}]" if status else ""


async def _environment(described: Description, context: Context) -> dict[str, str]:
    notes: Notes = described.notes
    environment = context.environment()
    # Other code needs git as it is configured, and can do as much harm by itself.
    if notes.runs_unknown_code:
        return environment
    try:
        for folder in filter(os.path.isdir, sorted(notes.git_folders)):
            environment = await inert_environment(folder, environment)
    except GitError as error:
        raise ToolError(f"Not run: git's settings could not be checked ({error}).") from None
    return environment | _NO_SIDE_TRIPS
