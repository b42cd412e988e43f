"""What touching a path means, given where a session works and what it must protect."""

import os
from collections.abc import Iterator
from dataclasses import dataclass

from approval import sensitive
from approval.call import Access, Authority, Finding, Op, Risk
from approval.display import code
from approval.paths import is_within, may_be_within

_VERBS = {op: f"{op}s" for op in Op} | {Op.RUN_IN: "runs in"}
_POLICY = "one of musepi's own policy files"


@dataclass(frozen=True)
class Workspace:
    """Every path here is absolute, with symlinks resolved."""

    roots: tuple[str, ...]
    home: str
    read_only_roots: tuple[str, ...] = ()
    # Files and folders that decide what may run; they need not exist yet.
    policy_files: tuple[str, ...] = ()
    credentials: tuple[str, ...] = ()
    # The policy files that do not exist, and that musepi will not create.
    unmade: tuple[str, ...] = ()
    # Count as workspace for reads, and as outside for anything else.
    readable: tuple[str, ...] = ()

    def root_of(self, path: str) -> str | None:
        holders = (root for root in self.roots if is_within(path, root))
        return min(holders, key=len, default=None)

    def is_secret(self, path: str) -> bool:
        return sensitive.is_secret(path) or any(may_be_within(path, c) for c in self.credentials)

    def is_open(self, access: Access) -> bool:
        """Whether anyone may read this path without a question."""
        return not any(self.findings(Access(Op.READ, access.path, access.spelled)))

    def findings(self, access: Access) -> Iterator[Finding]:
        op, path = access.op, access.path
        if self.is_secret(path) or (access.spelled != path and self.is_secret(access.spelled)):
            yield Finding(f"{_VERBS[op]} a secret file, {code(path)}", Risk.FORBIDDEN, forced=True)
        readable = op in (Op.READ, Op.NAME) and any(
            is_within(path, root) for root in self.read_only_roots + self.readable
        )
        if not readable and self.root_of(path) is None:
            reason = f"{_VERBS[op]} {code(path)}, outside the workspace"
            yield Finding(reason, authority=Authority.OUTSIDE_WORKSPACE)
        if op.changes:
            yield from self._change_findings(access, f"{_VERBS[op]} {code(path)}")
        elif op is Op.NAME and self._reaches_policy(path):
            yield Finding(f"names {code(path)}, {_POLICY}", Risk.FORBIDDEN, forced=True)

    def _change_findings(self, access: Access, action: str) -> Iterator[Finding]:
        path = access.path
        # A critical sweep holds protected files too, but it has its own place in the order.
        if what := sensitive.why_critical(access, self.home):
            yield Finding(f"critical: {action}, {what}", Risk.FORBIDDEN, forced=True, critical=True)
        else:
            yield from self._policy_findings(access, action)
        for root in self.read_only_roots:
            if may_be_within(path, root) or (access.recursive and may_be_within(root, path)):
                yield Finding(f"{action}, which touches a read-only root", Risk.WRITE, refused=True)
        if access.op is Op.DELETE and any(may_be_within(root, path) for root in self.roots):
            yield Finding(f"irreversible: {action}, a whole workspace root", Risk.PRIVILEGED)
        if access.op is Op.DELETE and path.casefold().endswith("/.git"):
            yield Finding(f"irreversible: {action}, a repository's history", Risk.PRIVILEGED)
        elif any(sensitive.is_auto_executed(self._below_root(p)) for p in (path, access.spelled)):
            yield Finding(f"{action}, which other programs execute unasked", Risk.PRIVILEGED)

    def _policy_findings(self, access: Access, action: str) -> Iterator[Finding]:
        path = access.path
        proven = any(may_be_within(path, file) for file in self.policy_files)
        held = [f for f in self.policy_files if access.recursive and may_be_within(f, path)]
        present = any(file not in self.unmade for file in held)
        if access.op is Op.DELETE:
            proven |= present
        elif held and not any(is_within(root, path) for root in self.roots):
            proven = True
        if proven:
            yield Finding(f"{action}, {_POLICY}", Risk.FORBIDDEN, refused=True)
        elif present:
            yield Finding(f"{action}, which holds {_POLICY}", Risk.FORBIDDEN, forced=True)

    def _reaches_policy(self, path: str) -> bool:
        """It is a policy file, or the folder that is there to hold one."""
        return any(
            may_be_within(path, file) or (path == os.path.dirname(file) and path not in self.roots)
            for file in self.policy_files
        )

    def _below_root(self, path: str) -> str:
        # A workspace may itself live below `.claude` or `.git`, as worktrees often do.
        return path.removeprefix(self.root_of(path) or "")
