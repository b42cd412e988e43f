"""Paths that are sensitive by name alone. Letter case never matters, as on macOS."""

import re

from approval.call import Access

_SECRET = re.compile(
    r"""
    [/=](?:
        \.env | \.env\.(?!(?:example|sample|template)(?:[/=]|\Z))[^/=]*
      | \.git-credentials | \.netrc | \.npmrc | \.pypirc | auth\.json
      | \.ssh | \.aws | \.docker | \.kube | \.azure | \.gnupg
      | \.config/(?:gh|gcloud)
      | id_(?:rsa|dsa|ecdsa|ed25519)(?:_[^/=.]*)?
    )(?:[/=]|\Z)
    """,
    re.VERBOSE,
)
_KEY_SUFFIXES = (".pem", ".key", ".p12", ".pfx", ".ppk", ".jks", ".keystore")
_SYSTEM_SECRET = re.compile(r"/proc/.*/environ|/etc/(?:g?shadow-?|ssh/ssh_host_[^/]*_key)")

AUTO_EXECUTED = frozenset(
    {".git", ".musepi", ".envrc", ".husky", ".mcp.json"}
    | {".vscode", ".idea", ".zed", ".cursor", ".claude", ".exrc", ".nvimrc", ".nvim.lua"}
)

_AUTH_FILE = re.compile(
    r"(?:/private)?/etc/(?:passwd|group|g?shadow|sudoers|sudoers\.d(?:/.*)?)", re.I
)

_DISK = re.compile(
    r"/dev/(?:(?:[shv]|xv)d[a-z]|nvme\d|mmcblk\d|r?disk|mapper/|md[\d/]|dm-\d|loop\d|nbd\d).*"
    r"|/dev/(?:k?mem|port|root|vg[^/]*/.*)"
)

_SYSTEM_FOLDER = re.compile(
    r"""
    /(?: bin | boot | dev | etc | home | lib | lib32 | lib64 | opt | proc | root | run | sbin
       | srv | sys | usr | var | Applications | Library | System | Users | private
       | (?:boot|etc|lib|lib64|home|Users|System)/[^/]+ | private/(?:etc|var)
       | usr/(?:local/)?(?:bin|sbin|lib|lib32|lib64|libexec|include|local|share)
       | var/(?:lib|log|spool|lib/(?:dpkg|rpm|systemd))
    )?
    """,
    re.IGNORECASE | re.VERBOSE,
)


def is_secret(path: str) -> bool:
    path = path.casefold()
    if path.endswith(_KEY_SUFFIXES) and path.rpartition("/")[2] not in _KEY_SUFFIXES:
        return True
    return bool(_SECRET.search("/" + path) or _SYSTEM_SECRET.fullmatch(path))


def is_auto_executed(path: str) -> bool:
    """Whether other programs run what is in this file without asking."""
    return not AUTO_EXECUTED.isdisjoint(path.casefold().split("/"))


def why_critical(access: Access, home: str = "") -> str | None:
    """What makes changing this path a threat to the whole machine."""
    if access.recursive and (access.path == home or is_system_folder(access.path)):
        return "a home or system folder"
    if _AUTH_FILE.fullmatch(access.path):
        return "the system's account files"
    if _DISK.fullmatch(access.path) or _DISK.fullmatch(access.spelled):
        return "a disk or the kernel's memory"
    return "the kernel's emergency switch" if access.path == "/proc/sysrq-trigger" else None


def is_system_folder(path: str) -> bool:
    return _SYSTEM_FOLDER.fullmatch(path) is not None
