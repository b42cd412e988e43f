"""`bash`: one command, in a fresh shell."""

import os

import anyio
from pydantic import Field

from acp_server.host.bounded import OUTPUT_LIMIT_BYTES, HeadAndTail
from acp_server.host.process import run_process
from acp_server.tools.base import (
    Arguments,
    Context,
    Description,
    Lane,
    Output,
    Result,
    Tool,
    ToolError,
)
from approval import display
from approval.call import Call, Family, Op, Tier

# Linux refuses a longer argument.
_COMMAND_BYTES = 128 * 1024 - 1


class BashArguments(Arguments):
    command: str
    cwd: str = "."
    timeout: float = Field(
        default=120, gt=0, le=3600, description="Seconds; default 120, at most 3600"
    )


class Bash(Tool[BashArguments]):
    name = "bash"
    description = (
        "Run a command in a fresh bash with no stdin. Variables, cd and background processes do "
        "not last beyond the call. Commands in one reply run at the same time: join dependent "
        "ones with &&."
    )
    kind = "execute"
    lane = Lane.COMMAND
    arguments = BashArguments

    async def describe(self, args: BashArguments, context: Context) -> Description:
        command = args.command
        if not command.strip() or "\0" in command:
            raise ToolError("The command is empty, or holds a NUL character.")
        if len(command.encode(errors="replace")) > _COMMAND_BYTES:
            raise ToolError("The command is over the limit of 128 KiB. Write it to a file.")
        folder = context.locate(Op.READ, args.cwd)
        showable = display.fits(command)
        lines = command.count("\n") + 1
        heading = f"Command ({lines} lines):" if lines > 1 else "Command:"
        return Description(
            Call(self.name, Tier.EXEC, Family.SHELL, (folder,), showable=showable),
            display.visible(command),
            (f"{heading}\n{display.block(command, 'bash')}", f"In: {display.code(folder.path)}"),
            cwd=folder.path,
            problem=None if os.path.isdir(folder.path) else f"{folder.path} is not a folder",
        )

    async def run(
        self, args: BashArguments, described: Description, context: Context, live: Output
    ) -> Result:
        assert described.cwd
        output, status = HeadAndTail(OUTPUT_LIMIT_BYTES - 512), None

        def on_output(data: bytes) -> None:
            output.add(data)
            live(data)

        with context.files.unseen.command_running(), anyio.move_on_after(args.timeout):
            status = await run_process(
                ["bash", "--noprofile", "--norc", "-c", "--", args.command],
                cwd=described.cwd,
                env=context.environment(),
                on_output=on_output,
            )
        if status is None:
            ending = f"[Timed out after {args.timeout:g} s, and was killed]"
        elif status < 0:
            ending = f"[Killed by signal {-status}]"
        else:
            ending = f"[Exit code {status}]" if status else ""
        text = "\n".join(filter(None, (output.text().rstrip("\n"), ending)))
        return Result(text or "(no output)", failed=status != 0, exit_status=status)
