"""A session's grants and remembered rejections, and the grants that outlast it."""

import hashlib
import os
from collections.abc import Callable, Iterable
from typing import NamedTuple

from pydantic import BaseModel, ConfigDict, Field

from acp_server.host.store import Store, StoreError
from approval.grants import READ_ONLY, Grant, Kind

FOR_SESSION = "a grant for this session"


class _Entry(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True)

    kind: Kind
    subject: str
    folder: str
    # None for every workspace.
    workspace: str | None


class _Stored(BaseModel):
    model_config = ConfigDict(defer_build=True)

    grants: list[_Entry] = Field(default_factory=list)


class Held(NamedTuple):
    grant: Grant
    # A workspace's path, or a few words.
    scope: str

    @property
    def id(self) -> str:
        return hashlib.sha256(repr(self).encode(errors="replace")).hexdigest()[:6]


class Grants:
    def __init__(self, store_path: str, cwd: str) -> None:
        self._store = Store(store_path, _Stored, version=1)
        self._workspace = os.path.realpath(cwd)
        self._session: set[Grant] = set()
        self.rejected: set[Grant] = set()
        # Why the stored grants cannot be used, if they cannot.
        self.trouble: str | None = None
        self._cached: tuple[object, list[_Entry]] = (None, [])

    def in_force(self) -> dict[Grant, str]:
        """Each with its source. Another process's changes count at once."""
        here = [e for e in self._entries() if e.workspace in (None, self._workspace)]
        stored = {_held(entry).grant: self._store.path for entry in here}
        return dict.fromkeys(self._session, FOR_SESSION) | stored

    def listing(self, *, everywhere: bool = False) -> list[Held]:
        entries = self._store.read().grants
        shown = [e for e in entries if everywhere or e.workspace in (None, self._workspace)]
        held = [Held(grant, "this session") for grant in sorted(self._session)]
        held += [Held(grant, "rejected for this session") for grant in sorted(self.rejected)]
        return [*held, *map(_held, shown)]

    def add(self, grants: Iterable[Grant], *, lasting: bool) -> None:
        """If saving fails, they still hold for the session."""
        grants = list(grants)
        self._session.update(grants)
        if lasting:
            with self._store.editing() as stored:
                for grant in grants:
                    workspace = None if grant == READ_ONLY else self._workspace
                    entry = _Entry(**grant._asdict(), workspace=workspace)
                    stored.grants += [entry] * (entry not in stored.grants)
            self._session.difference_update(grants)

    def keep(self) -> int:
        count = len(self._session)
        self.add(sorted(self._session), lasting=count > 0)
        return count

    def revoke(self, is_meant: Callable[[Held], bool], *, everywhere: bool = False) -> list[Held]:
        gone = list(filter(is_meant, self.listing(everywhere=everywhere)))
        self._session -= {held.grant for held in gone if held.scope == "this session"}
        self.rejected -= {held.grant for held in gone if held.scope.startswith("rejected")}
        if any(not held.scope.endswith("this session") for held in gone):
            with self._store.editing() as stored:
                stored.grants = [entry for entry in stored.grants if _held(entry) not in gone]
        return gone

    def _entries(self) -> list[_Entry]:
        try:
            status = os.stat(self._store.path)
            version = (status.st_ino, status.st_mtime_ns, status.st_size)
            if version != self._cached[0]:
                self._cached, self.trouble = (version, self._store.read().grants), None
        except FileNotFoundError:
            return []
        except (OSError, StoreError) as error:
            self.trouble = str(error)
            return []
        return self._cached[1]


def _held(entry: _Entry) -> Held:
    return Held(
        Grant(entry.kind, entry.subject, entry.folder), entry.workspace or "every workspace"
    )
