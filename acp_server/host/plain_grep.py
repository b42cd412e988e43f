"""Stands in for ripgrep, printing the same JSON records.

It runs as a process of its own, because a runaway regular expression can only be killed.
"""

import json
import os
import re
import sys
from contextlib import suppress

from approval.disk.read import read_file
from approval.disk.walk import files_below, glob_matcher

_FILE_BYTES = 64 * 1024 * 1024


def search(pattern: str, path: str, glob: str | None, ignore_case: bool, context: int) -> None:
    expression = re.compile(pattern, re.IGNORECASE if ignore_case else 0)
    if not os.path.isdir(path):
        _search_file(expression, path, context)
        return
    matches = glob_matcher(path, glob or "*")
    for entry in files_below(path):
        if entry.is_file(follow_symlinks=False) and matches(entry.path):
            with suppress(OSError):
                _search_file(expression, entry.path, context)


def _search_file(expression: re.Pattern[str], path: str, context: int) -> None:
    data = read_file(path, _FILE_BYTES)
    if not data or b"\0" in data:
        return
    text = data.decode("utf-8-sig", "replace").replace("\r\n", "\n")
    lines = text.removesuffix("\n").split("\n")
    hits = {index for index, line in enumerate(lines) if expression.search(line)}
    near = {index for hit in hits for index in range(max(0, hit - context), hit + context + 1)}
    for index in sorted(near.intersection(range(len(lines)))):
        found = {"path": {"text": path}, "lines": {"text": lines[index]}, "line_number": index + 1}
        print(json.dumps({"type": "match" if index in hits else "context", "data": found}))


if __name__ == "__main__":
    try:
        search(**json.loads(sys.argv[1]))
    except (re.error, ValueError, OSError) as error:
        print(f"regex or glob error: {error}", file=sys.stderr)
        sys.exit(2)
