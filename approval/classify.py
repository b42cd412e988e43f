"""A call's risk and authority. Findings only ever raise them."""

from dataclasses import dataclass

from approval.call import Authority, Call, Finding, Op, Risk, Tier
from approval.workspace import Workspace


@dataclass(frozen=True)
class Classification:
    tier: Tier
    risk: Risk
    authority: Authority
    findings: tuple[Finding, ...]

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
    of_paths = (finding for access in call.accesses for finding in workspace.findings(access))
    findings = tuple(dict.fromkeys((*of_paths, *call.findings)))
    only_reads = call.tier is Tier.READ and all(access.op is Op.READ for access in call.accesses)
    least_risk = Risk.READ if only_reads else Risk.WRITE
    return Classification(
        tier=call.tier,
        risk=max([least_risk, *(finding.risk for finding in findings)]),
        authority=max([Authority.WORKSPACE, *(finding.authority for finding in findings)]),
        findings=findings,
    )
