"""Whether git may track a path, which it can do whatever the ignore files say."""

import os
from functools import lru_cache

from approval.disk.read import read_file
from approval.disk.repository import Repository

_INDEX_BYTES = 64 * 1024 * 1024
# The versions that spell every path out in full.
_PLAIN_HEADERS = (b"DIRC\0\0\0\2", b"DIRC\0\0\0\3")


def may_be_tracked(entry: os.DirEntry[str], repository: Repository) -> bool:
    """For a folder, whether anything in it may be. It errs towards yes."""
    file = os.path.join(repository.git_dir, "index")
    try:
        status = os.stat(file)
        index = _spelled_out(file, (status.st_ino, status.st_mtime_ns, status.st_size))
    except FileNotFoundError:
        return False
    except OSError:
        return True
    name = os.fsencode(os.path.relpath(entry.path, repository.checkout))
    return index is None or name + (b"/" if entry.is_dir(follow_symlinks=False) else b"\0") in index


@lru_cache(maxsize=1)
def _spelled_out(file: str, version: object) -> bytes | None:
    is_split = any(name.startswith("sharedindex.") for name in os.listdir(os.path.dirname(file)))
    index = read_file(file, _INDEX_BYTES) or b""
    return index if index.startswith(_PLAIN_HEADERS) and not is_split else None
