"""`bash`: one command, in a fresh shell."""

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
)
from acp_server.tools.commands import describe_command, environment_for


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
        return await describe_command(self.name, args.command, args.cwd, context)

    async def run(
        self, args: BashArguments, described: Description, context: Context, live: Output
    ) -> Result:
        assert described.cwd
        output, status = HeadAndTail(OUTPUT_LIMIT_BYTES - 512), None

        def on_output(data: bytes) -> None:
            output.add(data)
            live(data)

        environment = await environment_for(described, context)
        with context.files.unseen.command_running(), anyio.move_on_after(args.timeout):
            status = await run_process(
                ["bash", "--noprofile", "--norc", "-c", "--", args.command],
                cwd=described.cwd,
                env=environment,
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
