"""Asking git about a checkout without running any program that its config names."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from acp_server.host.process import capture

_SECONDS = 10
_ALWAYS = {"core.fsmonitor": "false", "core.hooksPath": os.devnull}


class GitError(Exception):
    pass


@dataclass(frozen=True)
class Uncommitted:
    """Absolute paths."""

    modified: tuple[str, ...]
    untracked: tuple[str, ...]


async def uncommitted(checkout: str, paths: Sequence[str], env: Mapping[str, str]) -> Uncommitted:
    """The files at or below `paths` that git could not bring back. Ignored ones are left out."""
    arguments = ["--literal-pathspecs", "status", "--porcelain", "-z", "--no-renames", "-uall"]
    arguments += ["--ignore-submodules=dirty", "--", *paths]
    listing = await _git(arguments, checkout, await inert_environment(checkout, env))
    entries = [(entry[:2], os.path.join(checkout, entry[3:])) for entry in listing]
    return Uncommitted(
        modified=tuple(path for state, path in entries if state != "??" and "D" not in state),
        untracked=tuple(path for state, path in entries if state == "??"),
    )


async def inert_environment(folder: str, env: Mapping[str, str]) -> dict[str, str]:
    """`env`, with overrides for the settings through which `git status` runs programs."""
    names = await _git(["config", "--list", "--name-only", "-z"], folder, env)
    filters = {
        name: "false" if name.endswith(".required") else ""
        for name in names
        if name.startswith("filter.")
    }
    count = int(env.get("GIT_CONFIG_COUNT") or 0)
    inert = {**env, "GIT_OPTIONAL_LOCKS": "0"}
    for name, value in (_ALWAYS | filters).items():
        inert |= {f"GIT_CONFIG_KEY_{count}": name, f"GIT_CONFIG_VALUE_{count}": value}
        count += 1
    return inert | {"GIT_CONFIG_COUNT": str(count)}


async def _git(arguments: Sequence[str], folder: str, env: Mapping[str, str]) -> list[str]:
    try:
        result = await capture(["git", *arguments], cwd=folder, env=env, seconds=_SECONDS)
    except TimeoutError:
        raise GitError(f"git gave no answer in {_SECONDS} s") from None
    except OSError as error:
        raise GitError(f"git did not start: {error.strerror}") from None
    if result.status != 0:
        raise GitError(result.errors.partition("\n")[0] or f"git exited with {result.status}")
    return [os.fsdecode(entry) for entry in result.output.split(b"\0") if entry]
