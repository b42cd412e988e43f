"""What a verdict comes to. The host applies this table, whatever the reviewer says."""

from dataclasses import dataclass

from approval.decision import Outcome
from approval.review.verdict import Verdict


@dataclass(frozen=True)
class Circumstances:
    # Why an allow cannot count, such as a forced prompt or a scan that did not run.
    doubt: str | None = None
    # The user's latest message has not yet authorised a call of high risk.
    can_authorise: bool = False


@dataclass(frozen=True)
class Narrowed:
    outcome: Outcome
    why: str
    uses_authorisation: bool = False


def narrow(verdict: Verdict, given: Circumstances) -> Narrowed:
    if verdict.outcome == "deny":
        return Narrowed(Outcome.DENY, "the reviewer denied it")
    if verdict.risk_level == "critical":
        return Narrowed(Outcome.DENY, "the reviewer found its risk critical")
    if verdict.outcome == "ask":
        return Narrowed(Outcome.ASK, "the reviewer wants you to confirm it")
    if given.doubt:
        return Narrowed(Outcome.ASK, f"the reviewer would allow it, but {given.doubt}")
    if verdict.risk_level != "high":
        return Narrowed(Outcome.ALLOW, "the reviewer allowed it")
    if verdict.user_authorization not in ("medium", "high"):
        return Narrowed(Outcome.ASK, "its risk is high, and you have not clearly asked for it")
    if not given.can_authorise:
        return Narrowed(Outcome.ASK, "its risk is high, and one message authorises one such call")
    return Narrowed(Outcome.ALLOW, "the reviewer allowed it", uses_authorisation=True)
