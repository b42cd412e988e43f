"""How a decision is put to a person."""

from approval.decide import BUILT_IN, Decision
from approval.display import code


def question(tool: str, decision: Decision, details: tuple[str, ...]) -> tuple[str, ...]:
    return (
        f"Allow tool: {tool}",
        f"Reason: {'; '.join([_sourced(decision), *decision.reasons[1:]])}",
        f"Risk: {decision.classified.risk.label}",
        f"Authority: {decision.classified.authority.label}",
        *details,
    )


def unasked(decision: Decision) -> str:
    return (
        f"Status: Allowed · Reason: {_sourced(decision)} · Risk: {decision.classified.risk.label}"
        f" · Authority: {decision.classified.authority.label}"
    )


def refusal(decision: Decision) -> str:
    return "; ".join([_sourced(decision), *decision.reasons[1:]])


def _sourced(decision: Decision) -> str:
    if decision.source in (BUILT_IN, "default"):
        return decision.reason
    return f"{decision.reason} (set by {code(decision.source)})"
