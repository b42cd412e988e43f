"""Protected paths that a confined command created, moved out of harm's way.

Mounting over a path that does not exist would leave a placeholder on the host, so such paths
are watched instead.
"""

import os
import shutil
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator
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
    def __init__(self, folder: str, announce: Callable[[str], None] = lambda _: None) -> None:
        self._folder = folder
        self._announce = announce
        self._expected: dict[str, str | None] = {}
        self._commands = 0
        self._approved: list[Callable[[str], bool]] = []
        # How often a protected path has appeared. Running commands have no mount over it.
        self.appearances = 0
        # What was done, until the model has been told.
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
            self.sweep()
            if not self._commands:
                self._expected.clear()

    @contextmanager
    def approved_change(self, may_make: Callable[[str], bool]) -> Iterator[None]:
        """While an unconfined call runs that was approved to make some of the paths."""
        self.sweep()
        self._approved.append(may_make)
        try:
            yield
        finally:
            self.sweep()
            self._approved.remove(may_make)

    def sweep(self) -> None:
        for path, expected in self._expected.items():
            if _state(path) != expected and os.path.realpath(
                os.path.dirname(path)
            ) == os.path.dirname(path):
                self.appearances += 1
                if not any(may_make(path) for may_make in self._approved):
                    self.reports.append(report := self._set_right(path, expected))
                    self._announce(report)
                self._expected[path] = _state(path)

    def _set_right(self, path: str, link_target: str | None) -> str:
        what = f"The protected path {path} changed while a confined command ran"
        try:
            if os.path.lexists(path):
                os.makedirs(self._folder, mode=0o700, exist_ok=True)
                holder = tempfile.mkdtemp(prefix=time.strftime("%Y%m%d-%H%M%S-"), dir=self._folder)
                what += f", and was moved to quarantine at {shutil.move(path, holder)}"
            if link_target:
                os.symlink(link_target, path)
        except OSError as error:
            return f"{what}. Check it by hand, since it could not be set right: {explain(error)}"
        return what
