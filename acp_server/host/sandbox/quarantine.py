"""Protected paths that a confined command created, moved out of harm's way.

Mounting over a path that does not exist would leave a placeholder on the host, so such paths
are watched instead.
"""

import os
import shutil
import tempfile
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from acp_server.host.disk import explain


def _state(path: str) -> str | None:
    """None if there is nothing; a link's target; otherwise the empty string."""
    try:
        return os.readlink(path)
    except (FileNotFoundError, NotADirectoryError):
        return None
    except OSError:
        return ""


class Quarantine:
    def __init__(self, folder: str) -> None:
        self._folder = folder
        self._expected: dict[str, str | None] = {}
        self._commands = 0
        self._approved_calls = 0
        # What was done, until someone has been told.
        self.reports: list[str] = []

    @contextmanager
    def watching(self, paths: Iterable[str]) -> Iterator[None]:
        for path in paths:
            self._expected.setdefault(path, _state(path))
        self._commands += 1
        try:
            yield
        finally:
            self._commands -= 1
            self.sweep(at_the_end=True)
            if not self._commands:
                self._expected.clear()

    @contextmanager
    def approved_change(self) -> Iterator[None]:
        """What an unconfined call makes meanwhile is not a confined command's doing."""
        self.sweep()
        self._approved_calls += 1
        try:
            yield
        finally:
            self._approved_calls -= 1
            self._expected = {path: _state(path) for path in self._expected}

    def sweep(self, *, at_the_end: bool = False) -> None:
        if self._approved_calls and not at_the_end:
            return
        for path, expected in self._expected.items():
            if _state(path) != expected:
                try:
                    self._set_right(path, expected)
                except OSError as error:
                    self._expected[path] = _state(path)
                    self.reports.append(
                        f"It changed the protected {path}. Remove that by hand: {explain(error)}"
                    )

    def _set_right(self, path: str, link_target: str | None) -> None:
        if os.path.lexists(path):
            os.makedirs(self._folder, mode=0o700, exist_ok=True)
            holder = tempfile.mkdtemp(prefix=time.strftime("%Y%m%d-%H%M%S-"), dir=self._folder)
            kept = shutil.move(path, os.path.join(holder, os.path.basename(path)))
            self.reports.append(
                f"It created the protected {path}, which was moved to quarantine: {kept}"
            )
        if link_target:
            os.symlink(link_target, path)
