"""What a session tells whoever is watching it."""

from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any

from acp_server.providers.conversation import Part


class Stop(StrEnum):
    END_TURN = "end_turn"
    MAX_TOKENS = "max_tokens"
    MAX_TURN_REQUESTS = "max_turn_requests"
    REFUSAL = "refusal"
    CANCELLED = "cancelled"
    # The reviewer denied too many calls in a row.
    DENIED = "denied"


@dataclass(frozen=True)
class Diff:
    path: str
    old: str | None
    new: str


@dataclass(frozen=True)
class Card:
    """A tool call, as a person sees it."""

    id: str
    tool: str
    kind: str
    # A command is its own title; any other title is Markdown.
    title: str
    arguments: dict[str, Any] = field(default_factory=dict)
    paths: tuple[str, ...] = ()
    line: int | None = None
    diff: Diff | None = None
    # Set for a command.
    cwd: str | None = None
    # The user typed this command after a `!`.
    typed: bool = False


@dataclass(frozen=True)
class Text:
    text: str


@dataclass(frozen=True)
class Thought:
    text: str


@dataclass(frozen=True)
class Notice:
    """From musepi rather than from the model, in Markdown."""

    text: str


@dataclass(frozen=True)
class Retrying:
    cause: str
    seconds: float
    # Some of the reply was shown already, and will come again.
    restarts_reply: bool


@dataclass(frozen=True)
class CallStarted:
    card: Card


@dataclass(frozen=True)
class CallRunning:
    card: Card
    # Why it runs, if nobody was asked.
    why: str | None


@dataclass(frozen=True)
class CallOutput:
    card: Card
    why: str | None
    fresh: str
    # None once the call has ended, when its result follows at once.
    so_far: str | None


@dataclass(frozen=True)
class CallFinished:
    card: Card
    why: str | None
    ran: bool
    failed: bool
    text: str
    exit_status: int | None = None


@dataclass(frozen=True)
class PlanChanged:
    # Content and status.
    steps: tuple[tuple[str, str], ...]


@dataclass(frozen=True)
class SettingsChanged:
    """The mode or the model is not what it was."""


@dataclass(frozen=True)
class Titled:
    text: str


@dataclass(frozen=True)
class WindowUsed:
    """In tokens."""

    used: int
    size: int


@dataclass(frozen=True)
class Prompted:
    """An earlier prompt of a reopened session."""

    parts: tuple[Part, ...]


@dataclass(frozen=True)
class CallRecalled:
    """An earlier call of a reopened session."""

    finished: CallFinished


Event = (
    Text
    | Thought
    | Notice
    | Retrying
    | CallStarted
    | CallRunning
    | CallOutput
    | CallFinished
    | PlanChanged
    | SettingsChanged
    | Titled
    | WindowUsed
    | Prompted
    | CallRecalled
)
