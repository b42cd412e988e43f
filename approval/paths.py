"""From a path as it was written to the file that it really names."""

import os

from approval.call import Access, Op


class PathError(ValueError):
    pass


def resolve(op: Op, path: str, cwd: str, *, recursive: bool = False) -> Access:
    """Follows every symlink, except that deleting a link deletes the link."""
    if not path:
        raise PathError("the path is empty")
    if "\0" in path:
        raise PathError("the path holds a NUL character")
    joined = os.path.join(cwd, path)
    parent, name = os.path.split(joined)
    if op is Op.DELETE and name not in ("", ".", ".."):
        real = os.path.join(os.path.realpath(parent), name)
    else:
        real = os.path.realpath(joined)
    return Access(op, real, os.path.normpath(joined), recursive)


def is_within(path: str, folder: str) -> bool:
    return path == folder or path.startswith(folder.rstrip("/") + "/")


def may_be_within(path: str, folder: str) -> bool:
    """For what must be protected: true also where only a case-blind file system agrees."""
    return is_within(path.casefold(), folder.casefold())
