"""The file tools' changes, made in such a way that one turn's can be taken back."""

import hashlib
import os
import shutil
from contextlib import suppress
from typing import NamedTuple

from anyio.to_thread import run_sync

from acp_server.host import text
from acp_server.host.disk import explain, replace_file
from acp_server.host.files import EditorError, Files, Snapshot, fingerprint

# What is deleted may have to be copied to another disk, to be kept.
_KEPT_BYTES = 256 * 1024 * 1024
_KEPT_FILES = 20_000


class _Refused(Exception):
    pass


class _Written(NamedTuple):
    before: Snapshot
    after: str
    # What was on disk afterwards, which an editor may have formatted.
    left: str | None
    made_folders: list[str]


class _Moved(NamedTuple):
    """Deleting is moving into the keeping folder. `now_at` is None if it was too large."""

    source: str
    now_at: str | None
    left: str | None
    made_folders: list[str]


class Undo:
    def __init__(self, keeping: str, files: Files) -> None:
        self._keeping = keeping
        # Another process may take the session over, and keep its own beside this.
        self._own = os.path.join(keeping, os.urandom(8).hex())
        self._files = files
        self._is_earlier = True
        self._steps: list[_Written | _Moved] = []

    def begin_turn(self) -> None:
        """The last changes stay undoable until this turn makes one of its own."""
        self._is_earlier = True

    async def save(self, before: Snapshot, after: str) -> None:
        await self._drop_earlier()
        made = _missing_folders(before.path)
        await self._files.save(before, after)
        self._steps.append(_Written(before, after, _digest(before.path), made))

    async def move(self, source: str, destination: str) -> None:
        await self._drop_earlier()
        await run_sync(self._move, source, destination)
        self._files.moved(source, destination)

    async def delete(self, path: str) -> None:
        await self._drop_earlier()
        await run_sync(self._delete, path)
        self._files.moved(path, None)

    async def aclose(self) -> None:
        if os.path.exists(self._own):
            await run_sync(shutil.rmtree, self._own, True)
            with suppress(OSError):
                os.rmdir(self._keeping)

    async def take_back(self) -> tuple[list[str], dict[str, str]]:
        """The paths that were restored, and those that were not, each with the reason."""
        restored, refused, remaining = [], dict[str, str](), []
        for step in reversed(self._steps):
            path = step.before.path if isinstance(step, _Written) else step.source
            try:
                if path in refused or os.path.realpath(folder := os.path.dirname(path)) != folder:
                    raise _Refused("it has changed since")
                await (self._unwrite(step) if isinstance(step, _Written) else self._unmove(step))
            except (_Refused, EditorError, text.TextError, OSError) as error:
                refused.setdefault(
                    path, explain(error) if isinstance(error, OSError) else str(error)
                )
                remaining.append(step)
                continue
            restored.append(path)
            with suppress(OSError):
                for folder in step.made_folders:
                    os.rmdir(folder)
        self._steps = remaining[::-1]
        return [path for path in dict.fromkeys(restored) if path not in refused], refused

    async def _drop_earlier(self) -> None:
        if self._is_earlier:
            self._steps = []
            if os.path.exists(self._keeping):
                await run_sync(shutil.rmtree, self._keeping, True)
            self._is_earlier = False

    def _move(self, source: str, destination: str) -> None:
        made = _missing_folders(destination)
        os.makedirs(os.path.dirname(destination), exist_ok=True)
        shutil.move(source, destination)
        self._steps.append(_Moved(source, destination, _digest(destination), made))

    def _delete(self, path: str) -> None:
        if _fits(path):
            for folder in (self._keeping, self._own):
                os.makedirs(folder, mode=0o700, exist_ok=True)
            kept = os.path.join(self._own, os.urandom(8).hex())
            shutil.move(path, kept)
            self._steps.append(_Moved(path, kept, _digest(kept), []))
            return
        shutil.rmtree(path) if _is_folder(path) else os.unlink(path)
        self._steps.append(_Moved(path, None, None, []))

    async def _unwrite(self, step: _Written) -> None:
        before, path = step.before, step.before.path
        now = await self._files.load(path)
        saved = None if now.on_disk is None else text.decode(now.on_disk)
        has_unsaved_work = fingerprint(now.text) not in (
            fingerprint(step.after),
            fingerprint(saved),
        )
        if _digest(path) != step.left or has_unsaved_work or now.contested:
            raise _Refused("it has changed since")
        if now.through_editor and before.text is not None:
            await self._files.save(now, before.text)
        was_saved = before.on_disk is not None and fingerprint(
            text.decode(before.on_disk)
        ) == fingerprint(before.text)
        if before.text is None:
            with suppress(FileNotFoundError):
                os.unlink(path)
            self._files.moved(path, None)
        elif before.on_disk is not None and (was_saved or not now.through_editor):
            await run_sync(replace_file, path, before.on_disk)

    async def _unmove(self, step: _Moved) -> None:
        if step.now_at is None:
            raise _Refused("it was too large to keep")
        if os.path.lexists(step.source) or await run_sync(_digest, step.now_at) != step.left:
            raise _Refused("it has changed since")
        os.makedirs(os.path.dirname(step.source), exist_ok=True)
        await run_sync(shutil.move, step.now_at, step.source)
        self._files.moved(step.now_at, step.source)


def _is_folder(path: str) -> bool:
    return os.path.isdir(path) and not os.path.islink(path)


def _missing_folders(path: str) -> list[str]:
    """The deepest first."""
    folder = os.path.dirname(path)
    return [] if os.path.lexists(folder) else [folder, *_missing_folders(folder)]


def _fits(path: str) -> bool:
    size, count = os.lstat(path).st_size, 0
    for folder, _, names in os.walk(path) if _is_folder(path) else ():
        size += sum(os.lstat(os.path.join(folder, name)).st_size for name in names)
        count += len(names)
        if size > _KEPT_BYTES or count > _KEPT_FILES:
            return False
    return size <= _KEPT_BYTES


def _digest(path: str) -> str | None:
    """Of a file's content. Moving a folder or a link back loses nothing, whatever it holds."""
    if not os.path.isfile(path) or os.path.islink(path) or os.path.getsize(path) > _KEPT_BYTES:
        return "other" if os.path.lexists(path) else None
    with open(path, "rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
