"""The order of decision. The first step that decides, decides; nothing here does I/O."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from enum import IntEnum, auto

from approval import modes
from approval.call import Call, Family, Risk
from approval.classify import Classification, classify
from approval.display import DISPLAY_LIMIT_BYTES, code
from approval.modes import Cell, Mode
from approval.policy import Boundary, Policy, Stance

BUILT_IN = "built in"


class Outcome(IntEnum):
    """From loosest to strictest."""

    ALLOW = auto()
    REVIEW = auto()
    ASK = auto()
    DENY = auto()


class Step(IntEnum):
    REFUSAL = 1
    STANDING_QUESTION = 2
    YOLO = 3
    FORCED_PROMPT = 4
    REVIEW_RULE = 5
    USER_ALLOW = 6
    MODE = 7


@dataclass(frozen=True)
class Ruling:
    outcome: Outcome
    step: Step
    reason: str
    source: str = BUILT_IN


@dataclass(frozen=True)
class Decision:
    outcome: Outcome
    step: Step
    reason: str
    source: str
    classified: Classification
    # Every reason that applies, the deciding one first.
    reasons: tuple[str, ...]


def decide(call: Call, policy: Policy, boundary: Boundary | None = None) -> Decision:
    """`boundary` is given for a subagent's call; `policy` is then its root session's."""
    classified = classify(call, policy.workspace)
    rulings = list(_rulings(call, classified, policy, boundary))
    first = rulings[0]
    if first.outcome in (Outcome.ASK, Outcome.REVIEW):
        first = _unless_unaskable(first, call, boundary)
    reasons = [first.reason]
    if first.outcome is not Outcome.ALLOW:
        reasons += [finding.reason for finding in classified.findings]
        reasons += [ruling.reason for ruling in rulings if ruling.outcome is first.outcome]
    every_reason = tuple(dict.fromkeys(reasons))
    return Decision(first.outcome, first.step, first.reason, first.source, classified, every_reason)


def _rulings(
    call: Call, classified: Classification, policy: Policy, boundary: Boundary | None
) -> Iterator[Ruling]:
    """What each step has to say, in order. The last one always speaks."""
    mode, tool = policy.mode, policy.tools.get(call.tool.lower())
    setting = code(f"tools.approval.{call.tool}")
    by_mode = None if mode is Mode.YOLO else _by_mode(call, classified, policy)

    if tool and tool.stance is Stance.DENY:
        yield Ruling(Outcome.DENY, Step.REFUSAL, f"{setting} is deny", tool.source)
    for finding in classified.findings:
        if finding.refused:
            yield Ruling(Outcome.DENY, Step.REFUSAL, finding.reason)
    if by_mode and by_mode.outcome is Outcome.DENY:
        yield by_mode
    if boundary and not _is_inside(boundary, call, classified, mode):
        yield Ruling(Outcome.DENY, Step.REFUSAL, "this is beyond what the subagent may do")

    if tool and tool.stance is Stance.PROMPT:
        yield Ruling(Outcome.ASK, Step.STANDING_QUESTION, f"{setting} is prompt", tool.source)

    if by_mode is None:
        yield Ruling(Outcome.ALLOW, Step.YOLO, "yolo mode allows everything", policy.mode_source)
        return
    if boundary:
        yield Ruling(Outcome.ALLOW, Step.YOLO, "within what the subagent was started for")
        return

    for finding in classified.findings:
        if finding.forced:
            yield Ruling(Outcome.ASK, Step.FORCED_PROMPT, finding.reason)
    if call.family is Family.TASK:
        yield Ruling(Outcome.ASK, Step.FORCED_PROMPT, "a subagent's commands cannot be confined")

    if tool and tool.stance is Stance.ALLOW:
        yield Ruling(Outcome.ALLOW, Step.USER_ALLOW, f"{setting} is allow", tool.source)

    yield by_mode


def _by_mode(call: Call, classified: Classification, policy: Policy) -> Ruling:
    row, cell = modes.look_up(policy.mode, call, classified)
    outcome, step, verb = {
        Cell.RUN: (Outcome.ALLOW, Step.MODE, "allows"),
        Cell.CONFINED: (Outcome.ASK, Step.MODE, "has no sandbox, so it asks about"),
        Cell.REVIEW: (Outcome.REVIEW, Step.MODE, "reviews"),
        Cell.ASK: (Outcome.ASK, Step.MODE, "asks about"),
        Cell.ABSENT: (Outcome.DENY, Step.REFUSAL, "does not allow"),
    }[cell]
    return Ruling(outcome, step, f"{policy.mode} mode {verb} {row}", policy.mode_source)


def _is_inside(boundary: Boundary, call: Call, classified: Classification, mode: Mode) -> bool:
    fenced = classified.ordinary and not call.unconfined
    if boundary is Boundary.EXPLORE:
        return fenced and classified.risk is Risk.READ
    if mode is Mode.YOLO:
        return True
    if boundary is Boundary.WORKSPACE:
        return fenced
    return classified.risk <= Risk.WRITE and not classified.forced


def _unless_unaskable(ruling: Ruling, call: Call, boundary: Boundary | None) -> Ruling:
    """A question that cannot be put whole to a person is a refusal."""
    if boundary:
        why = f"{ruling.reason}, and a subagent cannot ask"
    elif not call.showable:
        why = (
            f"this is over the {DISPLAY_LIMIT_BYTES // 1024} KiB that a question can show whole; "
            "write it to a file and refer to that"
        )
    else:
        return ruling
    return replace(ruling, outcome=Outcome.DENY, step=Step.REFUSAL, reason=why)
