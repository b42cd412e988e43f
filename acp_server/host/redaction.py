"""Known secrets, taken out of a stream however it is cut into chunks."""

import os
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import lru_cache

from approval.disk.read import read_file
from approval.sensitive import is_secret
from approval.shell.variables import is_secret_name

# Anything shorter turns up in ordinary text.
_SHORTEST = 6
_ENV_FILE_BYTES = 1024 * 1024
# Loaders differ on where a quoted value ends, so each line is tried, even one inside another's.
_ASSIGNMENT = re.compile(
    r"^(?=[ \t]*(?:export[ \t]+)?([\w.]+)[ \t]*[=:][ \t]*"
    r"""(?:(["'`])((?>(?:\\[\s\S]|(?!\2)[^\\])*))\2|(.*)))""",
    re.MULTILINE,
)
_URL_PASSWORD = re.compile(r"://([^/\s:@]*):([^/\s]+)@")
_REFERENCE = re.compile(r"\$(?:\{\w+\}|[A-Z_]+)")
_MARK = b"[redacted]"


def secrets_in_env_files(root: str) -> Iterator[tuple[str, str]]:
    """File and value, for the secret-named variables in the root's `.env` files."""
    with suppress(OSError):
        for name in _env_files(root, os.stat(root).st_mtime_ns):
            with suppress(OSError):
                file = os.path.realpath(os.path.join(root, name))
                data = read_file(file, _ENV_FILE_BYTES) or b""
                content = data.decode("utf-8-sig", "surrogateescape")
                yield from ((file, password) for password in _passwords_in_addresses(content))
                for variable, quote, quoted, bare in _ASSIGNMENT.findall(content):
                    if not is_secret_name(variable):
                        continue
                    written = quoted or re.split(r"\s#", bare)[0]
                    if quote == "'" or not _REFERENCE.fullmatch(written.strip()):
                        yield file, written
                        yield file, re.sub(r"""\\(["'`\\$])""", r"\1", written)


def _passwords_in_addresses(text: str) -> Iterator[str]:
    """A short one is often a plain word, so it counts only inside its address."""
    for user, password in _URL_PASSWORD.findall(text):
        if _REFERENCE.fullmatch(password):
            continue
        if len(password) >= 2 * _SHORTEST:
            yield password
        elif password != user:
            yield f"//{user}:{password}@"


@lru_cache(maxsize=64)
def _env_files(root: str, version: int) -> list[str]:
    return [name for name in os.listdir(root) if name.startswith(".env") and is_secret(name)]


class Redactor:
    def __init__(self, secrets: Iterable[str], sink: Callable[[bytes], None]) -> None:
        # Line by line, since programs print a private key's line ends in many ways.
        lines = {line.strip() for secret in secrets for line in re.split(r"\n|\\n", secret)}
        encoded = (_as_bytes(line) for line in lines if len(line) >= _SHORTEST)
        self._secrets = sorted(encoded, key=len, reverse=True)
        self._sink = sink
        self._held = b""

    def add(self, chunk: bytes) -> None:
        data = self._held + chunk
        cut = min(
            (_start_of_unfinished(data, secret) for secret in self._secrets), default=len(data)
        )
        # A whole secret must not be cut in two either.
        for secret in self._secrets:
            straddler = data.find(secret, max(0, cut - len(secret) + 1), cut + len(secret) - 1)
            cut = straddler if 0 <= straddler < cut else cut
        self._held = data[cut:]
        if cut:
            self._sink(self._clean(data[:cut]))

    def finish(self) -> None:
        held, self._held = self._held, b""
        if held:
            self._sink(self._clean(held))

    def _clean(self, data: bytes) -> bytes:
        for secret in self._secrets:
            data = data.replace(secret, _MARK)
        return data


def redacted(text: str, secrets: Iterable[str]) -> str:
    output = bytearray()
    redactor = Redactor(secrets, output.extend)
    redactor.add(text.encode(errors="replace"))
    redactor.finish()
    return output.decode(errors="replace")


def _as_bytes(secret: str) -> bytes:
    try:
        return secret.encode(errors="surrogateescape")
    except UnicodeError:
        return secret.encode(errors="replace")


def _start_of_unfinished(data: bytes, secret: bytes) -> int:
    at = data.find(secret[:1], max(0, len(data) - len(secret) + 1))
    while at >= 0 and not secret.startswith(data[at:]):
        at = data.find(secret[:1], at + 1)
    return len(data) if at < 0 else at
