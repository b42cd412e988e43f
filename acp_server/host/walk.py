"""The files below a folder, as git sees them: ignore files honoured, links not followed."""

import os
from collections.abc import Iterator
from contextlib import suppress

from pathspec import GitIgnoreSpec

from acp_server.host.disk import read_file
from acp_server.host.repository import find_repository

_Rules = tuple[tuple[str, GitIgnoreSpec], ...]

_IGNORE_FILE_BYTES = 1024 * 1024


def walk(root: str, max_depth: int | None = None) -> Iterator[tuple[int, os.DirEntry[str]]]:
    """Depth and entry, sorted by name, with each folder before what it holds."""
    pending = [(1, *found) for found in reversed(_entries(root, _rules_above(root)))]
    while pending:
        depth, entry, rules = pending.pop()
        yield depth, entry
        if entry.is_dir(follow_symlinks=False) and depth != max_depth:
            with suppress(OSError):
                pending += [(depth + 1, *found) for found in reversed(_entries(entry.path, rules))]


def matching_files(root: str, pattern: str | None = None) -> Iterator[os.DirEntry[str]]:
    """`pattern` is a glob in .gitignore syntax, relative to `root`, that may hold braces."""
    globs = _expand_braces((pattern or "*").removeprefix("./"))
    wanted = GitIgnoreSpec.from_lines(["*", *globs] if globs[0].startswith("!") else globs)
    prefix = root.rstrip("/") + "/"
    for _, entry in walk(root):
        is_file = not entry.is_dir(follow_symlinks=False)
        if is_file and wanted.match_file(entry.path.removeprefix(prefix)):
            yield entry


def _expand_braces(pattern: str) -> list[str]:
    done: list[str] = []
    pending = [pattern]
    while pending:
        if len(pending) + len(done) > 256:
            raise ValueError("its braces stand for more than 256 patterns")
        inner, closed, after = pending.pop().partition("}")
        before, opened, choices = inner.rpartition("{")
        if opened and closed:
            pending += [before + choice + after for choice in choices.split(",")]
        else:
            done.append(inner + closed + after)
    return done


def _entries(folder: str, inherited: _Rules) -> list[tuple[os.DirEntry[str], _Rules]]:
    with os.scandir(folder) as scan:
        entries = sorted(scan, key=lambda entry: entry.name)
    has_rules = any(entry.name == ".gitignore" for entry in entries)
    rules = inherited + (_rules_in(folder, ".gitignore") if has_rules else ())
    return [(e, rules) for e in entries if e.name != ".git" and not _is_ignored(e, rules)]


def _is_ignored(entry: os.DirEntry[str], rules: _Rules) -> bool:
    path = entry.path + ("/" if entry.is_dir(follow_symlinks=False) else "")
    for prefix, spec in reversed(rules):
        verdict = spec.check_file(path.removeprefix(prefix)).include
        if verdict is not None:
            return verdict
    return False


def _rules_above(root: str) -> _Rules:
    repository = find_repository(root)
    if repository is None:
        return ()
    rules: _Rules = ()
    folder = root
    while folder != repository.checkout:
        folder = os.path.dirname(folder)
        rules = _rules_in(folder, ".gitignore") + rules
    rules = _rules_in(folder, os.path.join(repository.common_dir, "info/exclude")) + rules
    # Someone who asks for an ignored folder by name wants to see inside it.
    asked_for = root.rstrip("/") + "/"
    ignored = any(spec.match_file(asked_for.removeprefix(prefix)) for prefix, spec in rules)
    return () if ignored and root != repository.checkout else rules


def _rules_in(folder: str, name: str) -> _Rules:
    try:
        data = read_file(os.path.join(folder, name), _IGNORE_FILE_BYTES) or b""
        spec = GitIgnoreSpec.from_lines(data.decode("utf-8-sig", "replace").splitlines())
    except (OSError, ValueError):
        return ()
    return ((folder.rstrip("/") + "/", spec),) if len(spec) else ()
