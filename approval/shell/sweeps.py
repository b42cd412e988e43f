"""The entries below a folder that make reading all of it more than an inspection."""

import os
import re
from collections.abc import Iterator

from approval.disk.ignore import Rules, is_ignored, rules_above, rules_in
from approval.disk.index import may_be_tracked
from approval.disk.repository import find_repository
from approval.sensitive import is_secret
from approval.shell.globs import Unresolved
from approval.shell.limits import Budget
from approval.shell.values import Sweep

# Passed on as a word, such a name could turn into an option, a glob or several words.
AWKWARD_NAME = re.compile(r"""^-|[\s'"\\*?\[]""")
_MAY_MATTER = re.compile(
    AWKWARD_NAME.pattern
    + r"|^\.|^id_|^auth\.json|^models\.yml|=|\.(pem|key|p12|pfx|ppk|jks|keystore)$",
    re.IGNORECASE,
)
# These can bring back what .gitignore leaves out.
_OTHER_IGNORE_FILES = (".ignore", ".rgignore", ".fdignore")


def notable_entries(sweep: Sweep, real: str, budget: Budget) -> Iterator[os.DirEntry[str]]:
    """Links, awkward names and likely secrets. Raises Unresolved if time runs out."""
    repository = None if sweep.ignored else find_repository(real)
    pending: list[tuple[str, str, Rules | None]] = [
        (real, sweep.folder.removesuffix("/"), rules_above(real) if repository else None)
    ]
    while pending:
        if not budget.has_time_for_disk:
            raise Unresolved
        folder, shown, rules = pending.pop()
        try:
            with os.scandir(folder) as scan:
                entries = {entry.name: entry for entry in scan}
        except OSError:
            continue
        if any(name in entries for name in _OTHER_IGNORE_FILES) or (
            ".git" in entries and folder != real
        ):
            rules = None
        elif rules is not None and ".gitignore" in entries:
            rules += rules_in(folder, ".gitignore")
        all_secret = is_secret(folder)
        for name, entry in entries.items():
            is_folder = entry.is_dir(follow_symlinks=False)
            notable = all_secret or entry.is_symlink() or _MAY_MATTER.search(name)
            if not (is_folder or notable) or name == ".git":
                continue
            if name[0] == "." and not sweep.hidden and not _is_brought_back(entry, rules):
                continue
            path = f"{shown}/{name}"
            is_named = sweep.brings_back and sweep.wants and sweep.wants(path)
            is_skipped = rules and not is_named and is_ignored(entry, rules)
            if is_skipped and not (
                sweep.tracked and repository and may_be_tracked(entry, repository)
            ):
                continue
            if is_folder and (sweep.enters is None or sweep.enters(path)):
                pending.append((entry.path, path, rules))
            if notable and (is_folder or sweep.wants is None or sweep.wants(path)):
                yield entry


def _is_brought_back(entry: os.DirEntry[str], rules: Rules | None) -> bool:
    """ripgrep searches a hidden file that an ignore file names with `!`."""
    return any(
        spec.check_file(entry.path.removeprefix(prefix)).include is False
        for prefix, spec in rules or ()
    )
