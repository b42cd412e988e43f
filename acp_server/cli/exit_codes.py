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
