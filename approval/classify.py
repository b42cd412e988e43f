"""A call's risk and authority. Findings only ever raise them."""

from dataclasses import dataclass

from approval.call import Access, Authority, Call, Finding, Op, Risk, Stage, Tier
from approval.workspace import Workspace


@dataclass(frozen=True)
class Classification:
    tier: Tier
    risk: Risk
    authority: Authority
    findings: tuple[Finding, ...]
    # A command that is proved to read only what is in the workspace and is no secret.
    inspects: bool = False
    # The stages of a command that do more than that.
    acting: tuple[Stage, ...] = ()

    @property
    def forced(self) -> bool:
        return any(finding.forced for finding in self.findings)

    @property
    def critical(self) -> bool:
        return any(finding.critical for finding in self.findings)

    @property
    def ordinary(self) -> bool:
        """Workspace Read or Write, with no forced prompt."""
        return self.authority is Authority.WORKSPACE and self.risk <= Risk.WRITE and not self.forced


def classify(call: Call, workspace: Workspace) -> Classification:
    def found(accesses: tuple[Access, ...], own: tuple[Finding, ...]) -> list[Finding]:
        findings: list[Finding] = []
        for access in accesses:
            findings += workspace.findings(access)
        return [*findings, *own]

    findings, acting = found(call.accesses, call.findings), []
    if call.command:
        only_reads = not call.command.caveat
        for stage in call.command.stages:
            of_stage = found(stage.accesses, stage.findings)
            findings += of_stage
            only_reads = only_reads and not stage.unproven
            if of_stage or stage.unproven:
                acting.append(stage)
    else:
        only_reads = call.tier is Tier.READ and all(a.op is Op.READ for a in call.accesses)
    risk, authority = Risk.READ if only_reads else Risk.WRITE, Authority.WORKSPACE
    for finding in findings:
        risk, authority = max(risk, finding.risk), max(authority, finding.authority)
    if len(findings) > 1:
        # The gravest come first, since a question lists only so many.
        findings = sorted(dict.fromkeys(findings), key=lambda f: (not f.critical, -f.risk))
    inspects = bool(call.command) and only_reads and not findings
    return Classification(call.tier, risk, authority, tuple(findings), inspects, tuple(acting))
