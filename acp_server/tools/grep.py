"""`grep`: lines that match, and never a secret file's."""

import os
from typing import Literal

import anyio
from pydantic import Field

from acp_server.host.search import Hit, Query, SearchError, search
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
from approval.call import Call, Op, Tier
from approval.display import code, one_line

_LINE_CHARS = 400
_SECONDS = 60


class GrepArguments(Arguments):
    pattern: str = Field(min_length=1, max_length=4096, pattern=r"^[^\x00]*$")
    path: str = "."
    glob: str | None = Field(
        default=None,
        max_length=1024,
        pattern=r"^[^\x00]*$",
        description="Only these files, as in *.py",
    )
    ignore_case: bool = False
    context: int = Field(default=0, ge=0, le=50, description="Lines around each match")
    output: Literal["lines", "files"] = "lines"
    limit: int = Field(default=200, ge=1, le=5000, description="Default 200")


class Grep(Tool[GrepArguments]):
    name = "grep"
    description = "Search files for a regular expression. Skips ignored and secret files."
    kind = "search"
    lane = Lane.READ
    arguments = GrepArguments
    in_plan = True

    async def describe(self, args: GrepArguments, context: Context) -> Description:
        access = context.locate(Op.READ, args.path)
        return Description(
            Call(self.name, Tier.READ, accesses=(access,)),
            f"Search for {code(args.pattern)} in {context.name(access)}",
            (f"Pattern: {code(args.pattern)}", f"Path: {code(access.path)}"),
        )

    async def run(
        self, args: GrepArguments, described: Description, context: Context, live: Output
    ) -> Result:
        target, workspace = described.call.accesses[0], context.workspace()
        if not (os.path.isdir(target.path) or os.path.isfile(target.path)):
            raise ToolError(f"{target.path} is not a file or folder")
        # Whether a secret matches is itself a leak, unless the secret was named and approved.
        approved = workspace.is_secret(target.path) or workspace.is_secret(target.spelled)
        rows: dict[tuple[str, int], str] = {}

        def take(hit: Hit) -> bool:
            name = one_line(context.relative(hit.path))
            if approved:
                rows[name, 0] = f"{name}: matches, but is secret; grep never shows its lines"
            elif workspace.is_secret(hit.path):
                return True
            elif args.output == "files":
                rows[name, 0] = name
            else:
                mark = ":" if hit.is_match else "-"
                line = hit.text[:_LINE_CHARS] + " [...]" * (len(hit.text) > _LINE_CHARS)
                rows[name, hit.number] = f"{name}{mark}{hit.number}{mark}{line}"
            return len(rows) <= args.limit

        query = Query(args.pattern, target.path, args.glob, args.ignore_case, args.context)
        try:
            with anyio.fail_after(_SECONDS):
                await search(query, context.environment(), take)
        except TimeoutError:
            raise ToolError(f"The search took over {_SECONDS} s. Narrow it.") from None
        except SearchError as error:
            raise ToolError(f"The search failed: {error}") from None
        lines = [row for _, row in sorted(rows.items())]
        if len(lines) > args.limit:
            lines[-1] = f"[Stopped at {args.limit} results. Narrow the search or raise limit.]"
        return Result("\n".join(lines) or "(no matches)")
