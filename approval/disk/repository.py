"""Where a folder's git repository is, found without running git."""

import os
from dataclasses import dataclass

from approval.disk.read import read_file


@dataclass(frozen=True)
class Repository:
    checkout: str
    # The main checkout's `.git`, which linked worktrees share.
    common_dir: str
    # This checkout's own index and HEAD.
    git_dir: str


def find_repository(folder: str) -> Repository | None:
    while not os.path.lexists(marker := os.path.join(folder, ".git")):
        if folder == "/":
            return None
        folder = os.path.dirname(folder)
    common = None if os.path.isdir(marker) else _shared_with(marker)
    return Repository(folder, common or marker, (common and _pointer(marker, "gitdir: ")) or marker)


def _shared_with(marker: str) -> str | None:
    git_dir = _pointer(marker, prefix="gitdir: ")
    # Anyone can write a `.git` file, so the repository has to point back at this worktree.
    if git_dir is None or _pointer(os.path.join(git_dir, "gitdir")) != marker:
        return None
    common = os.path.dirname(os.path.dirname(git_dir))
    return common if _pointer(os.path.join(git_dir, "commondir")) == common else None


def _pointer(file: str, prefix: str = "") -> str | None:
    try:
        target = os.fsdecode(read_file(file, 4096) or b"").removeprefix(prefix).strip()
        return os.path.realpath(os.path.join(os.path.dirname(file), target)) if target else None
    except (OSError, ValueError):
        return None
