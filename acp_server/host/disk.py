"""Replacing a file in one step, and saying why a file operation failed."""

import errno
import os
import secrets
import stat
from contextlib import suppress


def replace_file(path: str, data: bytes, *, private: bool = False) -> None:
    """A crash or a full disk leaves the old file whole. Its owner and mode are kept."""
    folder = os.path.dirname(path)
    os.makedirs(folder, mode=0o700 if private else 0o777, exist_ok=True)
    old = os.stat(path) if os.path.exists(path) else None
    if old and not os.access(path, os.W_OK):
        raise PermissionError(errno.EACCES, "the file is read-only", path)
    draft = os.path.join(folder, f".musepi-{secrets.token_hex(8)}")
    flags = os.O_WRONLY | os.O_CREAT | os.O_EXCL
    try:
        with open(os.open(draft, flags, 0o600 if private or old else 0o666), "wb") as file:
            file.write(data)
            if old and not private:
                with suppress(PermissionError):
                    os.fchown(file.fileno(), old.st_uid, old.st_gid)
                os.fchmod(file.fileno(), stat.S_IMODE(old.st_mode))
            file.flush()
            os.fsync(file.fileno())
        os.replace(draft, path)
    finally:
        with suppress(FileNotFoundError):
            os.unlink(draft)


def explain(error: OSError) -> str:
    cause = error.strerror or str(error)
    return f"{error.filename}: {cause}" if error.filename else cause
