import os
from enum import IntEnum


class Exit(IntEnum):
    DONE = 0
    USAGE = 1
    MODEL_FAILURE = 2
    LIMIT_REACHED = 3
    NOBODY_TO_ASK = 4
    INTERRUPTED = 5


class UsageError(Exception):
    pass


def discard_output() -> None:
    """After a broken pipe, or Python would fail again at exit and change the exit code."""
    for descriptor in (1, 2):
        os.dup2(os.open(os.devnull, os.O_WRONLY), descriptor)
