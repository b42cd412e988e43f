"""A session's text files: through the editor where it offers that, otherwise on disk."""

import errno
import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import islice
from typing import NamedTuple, Protocol

import anyio.to_thread

from acp_server.host import text
from acp_server.host.disk import replace_file
from acp_server.host.unseen import UnseenChanges
from approval.disk.read import read_file
from approval.paths import is_within

FILE_LIMIT_BYTES = 16 * 1024 * 1024


class EditorError(Exception):
    pass


class UnknownToEditor(EditorError):
    """The editor has no such file, which says nothing about the disk."""


class Editor(Protocol):
    can_read: bool
    can_write: bool

    async def read(self, path: str) -> str: ...
    async def write(self, path: str, content: str) -> None: ...


class Snapshot(NamedTuple):
    path: str
    # None if there is no such file.
    text: str | None
    on_disk: bytes | None
    through_editor: bool = False
    # The editor and the disk differ, and either may hold work that the other lacks.
    contested: bool = False


class _Sighting(NamedTuple):
    """Fingerprints of a file the last time that the editor could be believed."""

    disk: int
    buffer: int


class Files:
    def __init__(self, roots: Sequence[str], editor: Editor | None, unseen: UnseenChanges) -> None:
        self._roots = [(os.path.realpath(root), root) for root in roots]
        self._editor = editor
        self._sightings: dict[str, _Sighting] = {}
        self._created: dict[str, int] = {}
        self.unseen = unseen

    def as_opened(self, path: str) -> str:
        """A real path as the editor knows it, when it opened the project through a link."""
        for real, opened in self._roots:
            if is_within(path, real):
                return os.path.normpath(os.path.join(opened, os.path.relpath(path, real)))
        return path

    def made_here(self, path: str) -> bool:
        """Whether this session created the file, and wrote all that it now holds."""
        try:
            return path in self._created and self._created[path] == _on_disk(path)
        except (OSError, text.TextError):
            return False

    @contextmanager
    def making(self, paths: Iterable[str]) -> Iterator[None]:
        """While a command runs that is known to write these."""
        own = [
            path for path in islice(paths, 64) if not os.path.lexists(path) or self.made_here(path)
        ]
        yield
        for path in own:
            with suppress(OSError, text.TextError):
                self._created[path] = _on_disk(path)

    def moved(self, source: str, destination: str | None) -> None:
        """`destination` is None for a deletion."""
        for path in [path for path in self._created if is_within(path, source)]:
            content = self._created.pop(path)
            if destination:
                self._created[destination + path.removeprefix(source)] = content
        self.unseen.displaced.update(filter(None, (source, destination)))

    async def load(self, path: str) -> Snapshot:
        data = await anyio.to_thread.run_sync(read_file, path, FILE_LIMIT_BYTES)
        on_disk = None if data is None else text.decode(data)
        editor = self._editor
        in_workspace = any(is_within(path, real) for real, _ in self._roots)
        # An editor would write back another encoding as UTF-8.
        if not (editor and in_workspace and text.is_utf8(on_disk or "")):
            return Snapshot(path, on_disk, data)
        if not editor.can_read:
            return Snapshot(path, on_disk, data, editor.can_write)
        try:
            buffer = await editor.read(self.as_opened(path))
        except EditorError as error:
            # Clients report a missing file in many ways; any other refusal stands.
            if data is not None and not isinstance(error, UnknownToEditor):
                raise
            return Snapshot(path, on_disk, data, editor.can_write and data is None)
        content, contested = self._reconcile(path, on_disk, buffer)
        return Snapshot(path, content, data, editor.can_write, contested)

    async def save(self, before: Snapshot, content: str) -> None:
        path = before.path
        if await anyio.to_thread.run_sync(read_file, path, FILE_LIMIT_BYTES) != before.on_disk:
            raise OSError(errno.EAGAIN, "it changed just now; read it again", path)
        if not (before.through_editor and await self._save_in_editor(path, content)):
            await anyio.to_thread.run_sync(replace_file, path, text.encode(content))
        if before.text is None or self._created.get(path) == fingerprint(before.text):
            self._created[path] = fingerprint(content)

    async def _save_in_editor(self, path: str, content: str) -> bool:
        assert self._editor
        os.makedirs(os.path.dirname(path), exist_ok=True)
        try:
            await self._editor.write(self.as_opened(path), content)
        except UnknownToEditor:
            return False
        # The editor may have saved this text, formatted it, or only kept it in a buffer.
        with suppress(OSError, text.TextError):
            on_disk = await anyio.to_thread.run_sync(_on_disk, path)
            self._sightings[path] = _Sighting(on_disk, fingerprint(content))
        return True

    def _reconcile(self, path: str, on_disk: str | None, buffer: str) -> tuple[str | None, bool]:
        """A buffer that differs from the disk holds unsaved work, or is merely stale."""
        now, last = _Sighting(fingerprint(on_disk), fingerprint(buffer)), self._sightings.get(path)
        if on_disk is None and not buffer:
            return None, False
        if now.disk != now.buffer and not (last and last.disk == now.disk):
            if last and last.buffer == now.buffer:
                had_unsaved_work = last.buffer != last.disk
                return on_disk, had_unsaved_work
            if self.unseen.may_include(path):
                return on_disk, on_disk is not None
        self._sightings[path] = now
        # An editor that hides the BOM and line ends puts them back when it saves.
        if self._editor and self._editor.can_write:
            return buffer, False
        return on_disk if now.disk == now.buffer else text.in_style_of(on_disk or "", buffer), False


def _on_disk(path: str) -> int:
    data = read_file(path, FILE_LIMIT_BYTES)
    return fingerprint(None if data is None else text.decode(data))


def fingerprint(content: str | None) -> int:
    return hash(None if content is None else text.normalised(content))
