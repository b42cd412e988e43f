"""How much work one command may cost."""

import time

MAX_BYTES = 128 * 1024
MAX_STAGES = 256
MAX_WORDS = 16384
MAX_DEPTH = 64
MAX_SHELLS = 8
TOO_SLOW = "it is too complex to analyse in time"

# Processor time, so that a busy machine does not change a verdict.
_SECONDS = 0.11
_DISK_SECONDS = 0.08
_PARSE_SECONDS = 0.05
# The processor's clock costs a system call, and most commands are done before it matters.
_UNTIMED_SECONDS = 0.002


class OverLimit(Exception):
    """The command is refused, since what could not be analysed might break a rule."""


class Budget:
    def __init__(self) -> None:
        self._untimed_until = time.monotonic() + _UNTIMED_SECONDS
        self._start: float | None = None
        self._ticks = 0

    @property
    def has_time_to_parse(self) -> bool:
        """tree-sitter, once stopped, may need as long again to wind up."""
        return self._spent() < _PARSE_SECONDS

    @property
    def has_time_for_disk(self) -> bool:
        """Past this, a glob or a folder is left unresolved, and the analysis goes on."""
        return self._spent() < _DISK_SECONDS

    def tick(self) -> None:
        self._ticks += 1
        if not self._ticks % 32:
            self.check()

    def before_scanning(self, text: str) -> None:
        """A long text costs as much as many ticks."""
        if len(text) > 1024:
            self.check()

    def check(self) -> None:
        if self._spent() > _SECONDS:
            raise OverLimit(TOO_SLOW)

    def _spent(self) -> float:
        if self._start is None:
            if time.monotonic() < self._untimed_until:
                return 0
            self._start = time.thread_time()
        return time.thread_time() - self._start
