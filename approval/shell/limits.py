"""How much work one command may cost."""

import time

MAX_BYTES = 128 * 1024
MAX_STAGES = 256
MAX_WORDS = 16384
MAX_DEPTH = 64
MAX_SHELLS = 8

# Processor time, so that a busy machine does not change a verdict.
_SECONDS = 0.14
_DISK_SECONDS = 0.10


class OverLimit(Exception):
    """The command is refused, since what could not be analysed might break a rule."""


class Budget:
    def __init__(self) -> None:
        self._start = time.thread_time()
        self._ticks = 0

    @property
    def is_spent(self) -> bool:
        return time.thread_time() - self._start > _SECONDS

    @property
    def has_time_for_disk(self) -> bool:
        """Past this, a glob or a folder is left unresolved, and the analysis goes on."""
        return time.thread_time() - self._start < _DISK_SECONDS

    def tick(self) -> None:
        self._ticks += 1
        if not self._ticks % 32:
            self.check()

    def before_scanning(self, text: str) -> None:
        """A long text costs as much as many ticks."""
        if len(text) > 1024:
            self.check()

    def check(self) -> None:
        if self.is_spent:
            raise OverLimit("it is too complex to analyse in time")
