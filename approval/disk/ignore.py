"""The ignore rules in force in a folder."""

import os
import re
from contextlib import suppress
from functools import lru_cache
from typing import TYPE_CHECKING

from approval.disk.read import read_file
from approval.disk.repository import find_repository

if TYPE_CHECKING:
    from pathspec import GitIgnoreSpec

Rules = tuple[tuple[str, "GitIgnoreSpec"], ...]

_IGNORE_FILE_BYTES = 1024 * 1024


def is_ignored(entry: os.DirEntry[str], rules: Rules) -> bool:
    path = entry.path + ("/" if entry.is_dir(follow_symlinks=False) else "")
    for prefix, spec in reversed(rules):
        verdict = spec.check_file(path.removeprefix(prefix)).include
        if verdict is not None:
            return verdict
    return False


def rules_above(root: str) -> Rules:
    repository = find_repository(root)
    if repository is None:
        return ()
    rules: Rules = ()
    folder = root
    while folder != repository.checkout:
        folder = os.path.dirname(folder)
        rules = rules_in(folder, ".gitignore") + rules
    rules = rules_in(folder, os.path.join(repository.common_dir, "info/exclude")) + rules
    if root == repository.checkout:
        return rules
    # Someone who asks for an ignored folder by name wants to see inside it.
    asked_for = root.rstrip("/") + "/"
    ignored = any(spec.match_file(asked_for.removeprefix(prefix)) for prefix, spec in rules)
    return () if ignored else rules


def rules_in(folder: str, name: str) -> Rules:
    try:
        spec = _compiled(read_file(os.path.join(folder, name), _IGNORE_FILE_BYTES) or b"")
    except OSError:
        return ()
    return ((folder.rstrip("/") + "/", spec),) if len(spec) else ()


@lru_cache(maxsize=256)
def _compiled(data: bytes) -> "GitIgnoreSpec":
    # It is slow to import, and most turns walk no folder.
    from pathspec import GitIgnoreSpec

    spec = GitIgnoreSpec([])
    for line in data.decode("utf-8-sig", "replace").splitlines():
        # git passes over a line that it cannot read, and keeps the others.
        with suppress(ValueError, re.error):
            spec += GitIgnoreSpec.from_lines([line])
    return spec
