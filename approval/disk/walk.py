"""The files below a folder, as git sees them: ignore files honoured, links not followed."""

import os
from collections.abc import Callable, Iterator
from contextlib import suppress

from approval.disk.ignore import Rules, is_ignored, rules_above, rules_in


def walk(root: str, max_depth: int | None = None) -> Iterator[tuple[int, os.DirEntry[str]]]:
    """Depth and entry, sorted by name, with each folder before what it holds."""
    pending = [(1, *found) for found in reversed(_entries(root, rules_above(root)))]
    while pending:
        depth, entry, rules = pending.pop()
        yield depth, entry
        if entry.is_dir(follow_symlinks=False) and depth != max_depth:
            with suppress(OSError):
                pending += [(depth + 1, *found) for found in reversed(_entries(entry.path, rules))]


def files_below(root: str) -> Iterator[os.DirEntry[str]]:
    return (entry for _, entry in walk(root) if not entry.is_dir(follow_symlinks=False))


def glob_matcher(root: str, pattern: str) -> Callable[[str], bool]:
    """For paths below `root`. `pattern` is in .gitignore syntax, and may hold braces."""
    from pathspec import GitIgnoreSpec

    globs = _expand_braces(pattern.removeprefix("./"))
    wanted = GitIgnoreSpec.from_lines(["*", *globs] if globs[0].startswith("!") else globs)
    prefix = root.rstrip("/") + "/"
    return lambda path: wanted.match_file(path.removeprefix(prefix))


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


def _entries(folder: str, inherited: Rules) -> list[tuple[os.DirEntry[str], Rules]]:
    with os.scandir(folder) as scan:
        entries = sorted(scan, key=lambda entry: entry.name)
    has_rules = any(entry.name == ".gitignore" for entry in entries)
    rules = inherited + (rules_in(folder, ".gitignore") if has_rules else ())
    return [(e, rules) for e in entries if e.name != ".git" and not is_ignored(e, rules)]
