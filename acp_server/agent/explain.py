"""What would become of a call. Nothing runs."""

from typing import Any

from acp_server.agent.judge import Judgement, judge, judge_here
from acp_server.config.configuration import Configuration
from acp_server.tools.base import Context, ToolError
from acp_server.tools.builtin import BUILT_IN
from approval.call import Call, Finding, Risk, Stage
from approval.display import code
from approval.paths import PathError

Report = dict[str, Any]


async def explain(
    tool: str, args: dict[str, Any], config: Configuration, context: Context
) -> Report:
    try:
        if tool not in BUILT_IN:
            raise ToolError(f"there is no tool {tool[:100]!r}")
        call = (await BUILT_IN[tool].describe(BUILT_IN[tool].parse(args), context)).call
    except (ToolError, PathError) as error:
        return refusal(str(error), config)
    return _report(call, await judge_here(call, config))


def refusal(cause: str, config: Configuration) -> Report:
    """For what is not a valid call at all."""
    finding = Finding(code(cause), Risk.FORBIDDEN, refused=True)
    call = Call("", findings=(finding,))
    return _report(call, judge(call, config)) | {"error": cause}


def as_lines(report: Report) -> list[str]:
    """For people, in Markdown that also reads as plain text."""
    marks = [mark for mark in ("critical", "inspects") if report[mark]]
    lines = [
        f"Outcome: {report['outcome']} (step {report['step']}, {report['stepName']})",
        *(f"Reason: {reason}" for reason in report["reasons"][:16]),
        f"Source: {code(report['source'])}",
        f"Class: {', '.join([report['risk'], report['authority'], *marks])}",
        f"Confinement: {report['confinement']}",
    ]
    for stage in report["stages"]:
        lines.append(f"Stage {code(stage['text'][:200])}: {stage['effect'] or 'only reads'}")
    lines += [f"Grant on offer: {label}" for label in report["grants"]]
    return lines + ["Trusting the project would loosen this."] * report["trustMatters"]


def _report(call: Call, judgement: Judgement) -> Report:
    decision, found = judgement.decision, judgement.decision.classified

    def effect(stage: Stage) -> str | None:
        return stage.unproven or "reads more than the workspace" if stage in found.acting else None

    return {
        "outcome": decision.outcome.name.lower(),
        "step": decision.step.value,
        "stepName": decision.step.name.lower().replace("_", " "),
        "reason": decision.reason,
        "reasons": decision.reasons,
        "source": decision.source,
        "tier": found.tier,
        "risk": found.risk.label,
        "authority": found.authority.label,
        "critical": found.critical,
        "forced": found.forced,
        "inspects": found.inspects,
        "reviewerFirst": decision.is_screened,
        "confinement": decision.confinement,
        "stages": [
            {"text": s.text, "effect": effect(s)}
            for s in (call.command.stages if call.command else ())
        ],
        "grants": [grant.label for grant in decision.offer],
        "trustMatters": judgement.trust_matters,
    }
