"""`list`, `tree` and `glob`: the names in a folder."""

import os
from abc import abstractmethod
from collections.abc import Iterator
from itertools import islice
from typing import TypeVar

import anyio.to_thread
from pydantic import Field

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
from approval.disk.walk import files_below, glob_matcher, walk
from approval.display import code, one_line

_MAX_NAMES = 1000


class FolderArguments(Arguments):
    path: str = "."


class TreeArguments(FolderArguments):
    depth: int = Field(default=3, ge=1, description="Default 3")


class GlobArguments(FolderArguments):
    pattern: str = Field(min_length=1, max_length=1024)


Args = TypeVar("Args", bound=FolderArguments)


class _Browse(Tool[Args]):
    lane = Lane.READ
    in_plan = True

    @abstractmethod
    def names(self, args: Args, folder: str, context: Context) -> Iterator[str]: ...

    def action(self, args: Args) -> str:
        return self.name.title()

    async def describe(self, args: Args, context: Context) -> Description:
        access = context.locate(Op.READ, args.path)
        return Description(
            Call(self.name, Tier.READ, accesses=(access,)),
            f"{self.action(args)} {context.name(access)}",
            (f"Path: {code(access.path)}",),
        )

    async def run(
        self, args: Args, described: Description, context: Context, live: Output
    ) -> Result:
        found = self.names(args, described.call.accesses[0].path, context)
        names = await anyio.to_thread.run_sync(
            lambda: list(islice(found, _MAX_NAMES + 1)), abandon_on_cancel=True
        )
        if len(names) > _MAX_NAMES:
            names[-1] = f"[Only the first {_MAX_NAMES} are shown. Narrow the search.]"
        return Result("\n".join(map(one_line, names)) or "(nothing found)")


class List(_Browse[FolderArguments]):
    name = "list"
    description = "List one folder, hidden and ignored entries included."
    kind = "read"
    arguments = FolderArguments

    def names(self, args: FolderArguments, folder: str, context: Context) -> Iterator[str]:
        with os.scandir(folder) as entries:
            yield from sorted(map(_label, entries))


class Tree(_Browse[TreeArguments]):
    name = "tree"
    description = "Show a folder as a tree, without what git ignores."
    kind = "read"
    arguments = TreeArguments

    def names(self, args: TreeArguments, folder: str, context: Context) -> Iterator[str]:
        for depth, entry in walk(folder, args.depth):
            yield "  " * (depth - 1) + _label(entry)


class Glob(_Browse[GlobArguments]):
    name = "glob"
    description = (
        "Find files below path by a pattern such as src/**/*.{ts,tsx}, without what git ignores. "
        "A pattern with no slash matches at any depth."
    )
    kind = "search"
    arguments = GlobArguments

    def action(self, args: GlobArguments) -> str:
        return f"Find {code(args.pattern)} in"

    def names(self, args: GlobArguments, folder: str, context: Context) -> Iterator[str]:
        pattern = args.pattern
        for prefix in (folder, context.files.as_opened(folder)):
            pattern = pattern.removeprefix(prefix) if pattern.startswith(prefix + "/") else pattern
        if args.pattern.startswith(("/", "~/", "../")) and pattern == args.pattern:
            raise ToolError("The pattern must be relative to path; put the folder in path.")
        try:
            matches = glob_matcher(folder, pattern)
        except ValueError as error:
            raise ToolError(f"Invalid pattern: {error}") from None
        yield from (context.relative(e.path) for e in files_below(folder) if matches(e.path))


def _label(entry: os.DirEntry[str]) -> str:
    return entry.name + ("@" if entry.is_symlink() else "/" if entry.is_dir() else "")
