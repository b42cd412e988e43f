"""What musepi changed on disk behind the editor's back, in any session of this process."""

import os
import time
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager

from approval.paths import is_within

# File times come from a coarser clock than `time.time`.
_CLOCK_SLACK_SECONDS = 0.02
# An editor has long caught up with anything older.
_COMMANDS_KEPT = 1000


class UnseenChanges:
    def __init__(self) -> None:
        # Paths that were deleted, moved away or moved to.
        self.displaced: set[str] = set()
        self._command_times: deque[list[float]] = deque(maxlen=_COMMANDS_KEPT)

    @contextmanager
    def command_running(self) -> Iterator[None]:
        span = [time.time() - _CLOCK_SLACK_SECONDS, float("inf")]
        self._command_times.append(span)
        try:
            yield
        finally:
            span[1] = time.time()

    def may_include(self, path: str) -> bool:
        if any(is_within(path, displaced) for displaced in self.displaced):
            return True
        try:
            changed = os.stat(path).st_ctime
        except OSError:
            return False
        return any(start <= changed <= end for start, end in self._command_times)
