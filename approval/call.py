"""What a tool says about a call before it runs."""

from dataclasses import dataclass
from enum import Enum, IntEnum, StrEnum, auto


class Tier(StrEnum):
    READ = "read"
    WRITE = "write"
    EXEC = "exec"


class _Graded(IntEnum):
    """Ordered from mildest to gravest, so that `max` combines them."""

    @property
    def label(self) -> str:
        return self.name.title().replace("_", "")


class Risk(_Graded):
    READ = auto()
    WRITE = auto()
    PRIVILEGED = auto()
    FORBIDDEN = auto()


class Authority(_Graded):
    WORKSPACE = auto()
    OUTSIDE_WORKSPACE = auto()
    NETWORK = auto()
    PRIVILEGED_ESCALATION = auto()


class Family(Enum):
    """Which built-in rows of the mode table can apply to a call."""

    EDIT = auto()
    REMOVE = auto()
    SHELL = auto()
    TASK = auto()
    OTHER = auto()


class Op(StrEnum):
    READ = "read"
    WRITE = "write"
    DELETE = "delete"


@dataclass(frozen=True)
class Access:
    op: Op
    # Absolute, with symlinks resolved: the file that is really touched.
    path: str
    # Absolute, as it was written. A link named like a secret counts as one.
    spelled: str
    # Everything below the path is touched too.
    recursive: bool = False


@dataclass(frozen=True)
class Finding:
    """One fact that can raise a classification. `reason` is Markdown: see `display.code`."""

    reason: str
    risk: Risk = Risk.READ
    authority: Authority = Authority.WORKSPACE
    forced: bool = False
    critical: bool = False
    refused: bool = False


@dataclass(frozen=True)
class Call:
    tool: str
    tier: Tier = Tier.EXEC
    family: Family = Family.OTHER
    accesses: tuple[Access, ...] = ()
    findings: tuple[Finding, ...] = ()
    unconfined: bool = False
    # False when the call is too large to put whole before a person.
    showable: bool = True
