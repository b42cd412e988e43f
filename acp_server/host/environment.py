"""The environment that child processes get."""

import os
from collections.abc import Collection

from approval.shell.variables import is_secret_name

# Each of these makes bash run, or mean, something other than the command that was shown.
_SHELL_HOOKS = frozenset(
    {"BASH_ENV", "ENV", "SHELLOPTS", "BASHOPTS", "CDPATH", "GLOBIGNORE", "POSIXLY_CORRECT"}
    | {"PS4", "BASH_COMPAT", "EXECIGNORE", "PWD", "OLDPWD"}
)
_UNATTENDED = {
    "PAGER": "cat",
    "GIT_PAGER": "cat",
    "GIT_EDITOR": "true",
    "GIT_TERMINAL_PROMPT": "0",
    "NO_COLOR": "1",
    "TERM": "dumb",
}


def is_secret_variable(name: str) -> bool:
    return is_secret_name(name) and not name.startswith("GIT_CONFIG_KEY_")


def child_environment(key_names: Collection[str], key_values: Collection[str]) -> dict[str, str]:
    """This process's variables, less the provider keys under whatever name they appear."""
    keys = {os.environ.get(name, "") for name in key_names} | set(key_values)
    # Local servers take placeholder keys such as "1" or "ollama", which are no secret.
    keys = {key.strip() for key in keys if len(key.strip()) >= 8}
    inherited = {
        name: value
        for name, value in os.environ.items()
        if name not in key_names
        and value.strip() not in keys
        and name not in _SHELL_HOOKS
        and not name.startswith("BASH_FUNC_")
    }
    return inherited | _UNATTENDED
