"""Lines that match a pattern, found by ripgrep where it is installed."""

import base64
import json
import os
import re
import shutil
import sys
from collections.abc import Callable, Mapping
from typing import NamedTuple

import anyio

from acp_server.host.bounded import HeadAndTail
from acp_server.host.process import run_process
from approval.disk.walk import glob_matcher

_RECORD_BYTES = 32 * 1024 * 1024


class SearchError(Exception):
    pass


class Query(NamedTuple):
    pattern: str
    path: str
    glob: str | None
    ignore_case: bool
    context: int


class Hit(NamedTuple):
    path: str
    number: int
    text: str
    is_match: bool


async def search(query: Query, env: Mapping[str, str], take: Callable[[Hit], bool]) -> None:
    """Hands over hits until `take` returns False."""
    unfinished, errors, matched = bytearray(), HeadAndTail(2048), False

    def on_output(data: bytes) -> None:
        nonlocal matched
        for position, piece in enumerate(data.split(b"\n")):
            if position:
                hit = _parse(unfinished) if len(unfinished) < _RECORD_BYTES else None
                unfinished.clear()
                matched = matched or bool(hit)
                if hit and not enough.cancel_called and is_wanted(hit.path) and not take(hit):
                    enough.cancel()
            if len(unfinished) < _RECORD_BYTES:
                unfinished.extend(piece)

    folder = query.path if os.path.isdir(query.path) else os.path.dirname(query.path)
    try:
        is_wanted = glob_matcher(folder, query.glob if query.glob and folder == query.path else "*")
    except ValueError as error:
        raise SearchError(f"invalid glob: {error}") from None
    with anyio.CancelScope() as enough:
        status = await run_process(
            _command(query), cwd=folder, env=env, on_output=on_output, on_errors=errors.add
        )
        if status not in (0, 1) and not matched and errors.text():
            raise SearchError(errors.text().strip())


def _command(query: Query) -> list[str]:
    ripgrep = shutil.which("rg")
    if ripgrep is None:
        # -P keeps the searched folder off the import path.
        return [
            sys.executable,
            "-P",
            "-m",
            "acp_server.host.plain_grep",
            json.dumps(query._asdict()),
        ]
    options = ["--json", "--no-config", "--no-messages", "--hidden", "--no-require-git", "--crlf"]
    options += [f"--context={query.context}", "--ignore-case" if query.ignore_case else "-s"]
    # Its --glob would bring ignored files back. A type does not, but knows only file names.
    if query.glob and re.fullmatch(r"\*\.[\w{},.]+", query.glob):
        options += [f"--type-add=wanted:{query.glob}", "--type=wanted"]
    return [ripgrep, *options, "--glob=!.git", f"--regexp={query.pattern}", "--", query.path]


def _parse(line: bytearray) -> Hit | None:
    record = json.loads(line)
    if record["type"] not in ("match", "context"):
        return None
    found = record["data"]
    text = _text(found["lines"]).rstrip("\r\n")
    return Hit(_text(found["path"]), found["line_number"], text, record["type"] == "match")


def _text(field: dict[str, str]) -> str:
    return field["text"] if "text" in field else os.fsdecode(base64.b64decode(field["bytes"]))
