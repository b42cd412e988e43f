"""Paths that are sensitive by name alone. Letter case never matters, as on macOS."""

import re

_SECRET = re.compile(
    r"""
    (?:^|[/=])(?:
        \.env | \.env\.(?!(?:example|sample|template)(?:[/=]|\Z))[^/=]*
      | \.git-credentials | \.netrc | \.npmrc | \.pypirc | auth\.json
      | \.ssh | \.aws | \.docker | \.kube | \.azure | \.gnupg
      | \.config/(?:gh|gcloud)
      | id_(?:rsa|dsa|ecdsa|ed25519)(?:_[^/=.]*)?
    )(?:[/=]|\Z)
    | [^/]\.(?:pem|key|p12|pfx|ppk|jks|keystore)\Z
    | ^/proc/(?:self|thread-self|\d+)(?:/task/\d+)?/environ\Z
    | ^/etc/(?:g?shadow-?|ssh/ssh_host_[^/]*_key)\Z
    """,
    re.IGNORECASE | re.VERBOSE,
)

_AUTO_EXECUTED = frozenset(
    {".git", ".musepi", ".envrc", ".husky", ".mcp.json"}
    | {".vscode", ".idea", ".zed", ".cursor", ".claude", ".exrc", ".nvimrc", ".nvim.lua"}
)

_AUTH_FILE = re.compile(r"(?:/private)?/etc/(?:passwd|g?shadow|sudoers|sudoers\.d(?:/.*)?)", re.I)

_SYSTEM_FOLDER = re.compile(
    r"""
    /(?: bin | boot | dev | etc | home | lib | lib32 | lib64 | opt | proc | root | run | sbin
       | srv | sys | usr | var | Applications | Library | System | Users | private
       | usr/(?:bin|sbin|lib|lib32|lib64|local|share) | var/lib | private/(?:etc|var)
       | (?:home|Users)/[^/]+
    )?
    """,
    re.IGNORECASE | re.VERBOSE,
)


def is_secret(path: str) -> bool:
    return _SECRET.search(path) is not None


def is_auto_executed(path: str) -> bool:
    """Whether other programs run what is in this file without asking."""
    return not _AUTO_EXECUTED.isdisjoint(path.casefold().split("/"))


def is_auth_file(path: str) -> bool:
    return _AUTH_FILE.fullmatch(path) is not None


def is_system_folder(path: str) -> bool:
    return _SYSTEM_FOLDER.fullmatch(path) is not None
