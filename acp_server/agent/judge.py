"""`decide`, with a session's grants and with the caution that an untrusted project calls for."""

from dataclasses import dataclass, replace

from acp_server.config.configuration import Configuration
from approval.call import Call
from approval.decide import decide
from approval.decision import Decision
from approval.policy import Boundary, Policy


@dataclass(frozen=True)
class Judgement:
    decision: Decision
    # The outcome would be looser if the project were trusted.
    trust_matters: bool = False


def judge(call: Call, config: Configuration, boundary: Boundary | None = None) -> Judgement:
    grants, rejected = config.grants.in_force(), config.grants.rejected

    def under(policy: Policy) -> Decision:
        if grants or rejected:
            policy = replace(policy, grants=grants, rejected=rejected)
        return decide(call, policy, boundary)

    held = under(config.in_force.policy)
    if config.trusted:
        return Judgement(held)
    wanted = under(config.with_project.policy)
    # A grant is on offer only if it would count both ways.
    stricter = max(held, wanted, key=lambda either: (either.outcome, not either.offer))
    return Judgement(stricter, wanted.outcome < held.outcome)
