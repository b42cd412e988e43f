"""What touching a path means, given where a session works and what it must protect."""

from collections.abc import Iterator
from dataclasses import dataclass

from approval import sensitive
from approval.call import Access, Authority, Finding, Op, Risk
from approval.display import code
from approval.paths import is_within, may_be_within


@dataclass(frozen=True)
class Workspace:
    """Every path here is absolute, with symlinks resolved."""

    roots: tuple[str, ...]
    home: str
    read_only_roots: tuple[str, ...] = ()
    # Files and folders that decide what may run; they need not exist yet.
    policy_files: tuple[str, ...] = ()
    credentials: tuple[str, ...] = ()

    def root_of(self, path: str) -> str | None:
        holders = (root for root in self.roots if is_within(path, root))
        return min(holders, key=len, default=None)

    def is_secret(self, path: str) -> bool:
        return sensitive.is_secret(path) or any(may_be_within(path, c) for c in self.credentials)

    def is_open(self, access: Access) -> bool:
        """Whether anyone may read this path without a question."""
        return not any(self.findings(Access(Op.READ, access.path, access.spelled)))

    def findings(self, access: Access) -> Iterator[Finding]:
        verb, shown = f"{access.op}s", code(access.path)
        if self.is_secret(access.path) or self.is_secret(access.spelled):
            yield Finding(f"{verb} a secret file, {shown}", Risk.FORBIDDEN, forced=True)
        readable = access.op is Op.READ and any(
            is_within(access.path, root) for root in self.read_only_roots
        )
        if not readable and self.root_of(access.path) is None:
            reason = f"{verb} {shown}, outside the workspace"
            yield Finding(reason, authority=Authority.OUTSIDE_WORKSPACE)
        if access.op is not Op.READ:
            yield from self._change_findings(access, f"{verb} {shown}")

    def _change_findings(self, access: Access, action: str) -> Iterator[Finding]:
        path = access.path
        sweeping = access.recursive and (path == self.home or sensitive.is_system_folder(path))
        if sweeping or sensitive.is_auth_file(path):
            what = "a home or system folder" if sweeping else "the system's account files"
            yield Finding(f"critical: {action}, {what}", Risk.FORBIDDEN, forced=True, critical=True)
        if any(_touches(access, root) for root in self.read_only_roots):
            yield Finding(f"{action}, which touches a read-only root", Risk.WRITE, refused=True)
        # A critical sweep holds policy files too, but it has its own place in the order.
        if not sweeping and any(_touches(access, file) for file in self.policy_files):
            reason = f"{action}, which would change musepi's own policy files"
            yield Finding(reason, Risk.FORBIDDEN, refused=True)
        if access.op is Op.DELETE and any(may_be_within(root, path) for root in self.roots):
            yield Finding(f"irreversible: {action}, a whole workspace root", Risk.PRIVILEGED)
        if access.op is Op.DELETE and path.casefold().endswith("/.git"):
            yield Finding(f"irreversible: {action}, a repository's history", Risk.PRIVILEGED)
        elif any(sensitive.is_auto_executed(self._below_root(p)) for p in (path, access.spelled)):
            yield Finding(f"{action}, which other programs execute unasked", Risk.PRIVILEGED)

    def _below_root(self, path: str) -> str:
        # A workspace may itself live below `.claude` or `.git`, as worktrees often do.
        return path.removeprefix(self.root_of(path) or "")


def _touches(access: Access, protected: str) -> bool:
    if may_be_within(access.path, protected):
        return True
    return access.recursive and may_be_within(protected, access.path)
