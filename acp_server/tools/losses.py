"""What removing a path would take with it, beyond what its name shows."""

import os
from collections.abc import Iterable, Sequence

import anyio.to_thread

from acp_server.host.git import GitError, uncommitted
from acp_server.tools.base import Context
from approval.call import Finding, Risk
from approval.disk.repository import find_repository
from approval.display import code
from approval.workspace import Workspace

_MAX_ENTRIES = 20_000
# Installed packages ship dummy keys and settings by the dozen.
_INSTALLED = frozenset({"node_modules", "site-packages"})


async def uncommitted_work(
    paths: Iterable[str], context: Context, *, modified: bool = True, untracked: bool = True
) -> tuple[Finding, ...]:
    """The work at or below `paths` that git could not bring back."""
    by_checkout: dict[str, list[str]] = {}
    for path in dict.fromkeys(filter(os.path.lexists, paths)):
        is_folder = os.path.isdir(path) and not os.path.islink(path)
        repository = find_repository(path if is_folder else os.path.dirname(path))
        if repository:
            by_checkout.setdefault(repository.checkout, []).append(path)
    lost = []
    for checkout, inside in by_checkout.items():
        try:
            work = await uncommitted(checkout, inside, context.environment())
        except GitError as error:
            reason = f"may be irreversible: git cannot say what is uncommitted ({code(str(error))})"
            return (Finding(reason, Risk.PRIVILEGED),)
        states = {"modified": work.modified * modified, "untracked": work.untracked * untracked}
        for state, found in states.items():
            if files := [file for file in found if not context.files.made_here(file)]:
                lost.append(_counted(files, state, context))
    return (Finding(f"irreversible: loses {' and '.join(lost)}", Risk.PRIVILEGED),) if lost else ()


async def hidden_contents(folder: str, verb: str, context: Context) -> tuple[Finding, ...]:
    """Secrets and repositories anywhere below the folder."""
    return await anyio.to_thread.run_sync(
        _scan, folder, verb, context.workspace(), abandon_on_cancel=True
    )


def _scan(folder: str, verb: str, workspace: Workspace) -> tuple[Finding, ...]:
    found: dict[str, Finding] = {}
    seen = 0
    for parent, folders, files in os.walk(folder):
        folders.sort()
        for name in (*folders, *sorted(files)):
            path = os.path.join(parent, name)
            if workspace.is_secret(path):
                reason = f"{verb} a secret file, {code(path)}"
                found.setdefault("secret", Finding(reason, Risk.FORBIDDEN, forced=True))
            elif name == ".git":
                reason = f"{verb} a repository's history, {code(path)}"
                found.setdefault("history", Finding(reason, Risk.PRIVILEGED))
        seen += len(folders) + len(files)
        if seen > _MAX_ENTRIES:
            reason = f"{verb} more than {_MAX_ENTRIES:,} files, too many to check"
            return (*found.values(), Finding(reason, Risk.PRIVILEGED))
        folders[:] = [] if os.path.basename(parent) in _INSTALLED else folders
    return tuple(found.values())


def _counted(files: Sequence[str], state: str, context: Context) -> str:
    names = ", ".join(code(context.relative(file)) for file in files[:3])
    plural, more = "s" * (len(files) > 1), ", ..." * (len(files) > 3)
    return f"{len(files):,} {state} file{plural} ({names}{more})"
