"""What goes on record about a call: its effect and its fate, with no content and no key."""

import datetime
import re
from typing import Any

from acp_server.agent.clearance import effect_hash
from acp_server.agent.session import Session
from acp_server.host.bounded import clip
from acp_server.host.decision_log import DecisionLog
from acp_server.host.redaction import redacted
from acp_server.tools.base import Description
from approval.decision import Confinement, Decision

_TEXT_BYTES = 2000
_PATHS = 20
_INLINE_SECRETS = re.compile(
    r"(?i)(://[^/\s:@]*:|\bbearer |--(?:token|password) "
    r"|\b(?:key|token|authorization|cookie): (?:basic |bearer |token )?|\s(?:-u|--user) [^\s:]+:"
    r"|\b\w{0,40}(?:token|secret|password|api_?key)\w{0,40}=)"
    r"""(?:'[^']*'|"[^"]*"|[^\s@&'"`]+)"""
)
_PRINTED = re.compile(
    r"""(\becho|\bprintf|<<<)(?>(?:\s*(?:'[^']*'|"(?>(?:\\.|[^"\\])*)"|[^\s'"|;&>]++))+)"""
)


def record(
    session: Session,
    subagent: str | None,
    described: Description,
    arguments: dict[str, Any],
    decision: Decision,
    answered_by: str,
    confinement: Confinement | None,
) -> None:
    """`confinement` is None for a call that does not run. Raises StoreError."""
    call, found = described.call, decision.classified
    secrets = [value for _, value in session.config.secrets()]

    def plain(text: str) -> str:
        return clip(_INLINE_SECRETS.sub(r"\1[redacted]", redacted(text, secrets)), _TEXT_BYTES)

    stages = call.command.stages if call.command else ()
    accesses = [access for stage in stages for access in stage.accesses] or call.accesses
    # A here-document is some file's content.
    action = re.sub(r"(?s)(<<[^\n]*)\n.*", r"\1 ...", described.title[: 8 * _TEXT_BYTES])
    # So is what `echo` prints, in a command that writes a file.
    if call.command and any(access.op.changes for access in accesses):
        action = _PRINTED.sub(r"\1 ...", action)
    DecisionLog(session.config.folder.log).append(
        {
            "time": datetime.datetime.now(datetime.UTC).isoformat(timespec="milliseconds"),
            "session": session.id,
            "subagent": subagent,
            "tool": call.tool,
            "effect": {
                "action": plain(action),
                "cwd": described.cwd or session.config.cwd,
                "paths": [*dict.fromkeys(f"{a.op} {a.path}" for a in accesses)][:_PATHS],
                "sha256": effect_hash(described, arguments),
            },
            "classification": {
                "tier": found.tier,
                "risk": found.risk.label,
                "authority": found.authority.label,
                "critical": found.critical,
            },
            "decision": decision.outcome.name.lower(),
            "outcome": "deny" if confinement is None else "allow",
            "step": decision.step.value,
            "reason": plain(decision.reason),
            "source": decision.source,
            "answeredBy": answered_by,
            "confinement": confinement or Confinement.NONE,
        }
    )
