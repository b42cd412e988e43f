"""What is known of an argument, of a stream, and of the place where a command runs."""

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from approval.paths import is_within


class Sweep(NamedTuple):
    """The files below a folder that a program visits. Where in doubt it takes in more."""

    # As the program was given it; the two tests get paths that start with it.
    folder: str
    hidden: bool = True
    ignored: bool = True
    follows_links: bool = False
    wants: Callable[[str], bool] | None = None
    enters: Callable[[str], bool] | None = None
    # What `wants` names is visited even if it is ignored, as with ripgrep's globs.
    brings_back: bool = False
    # What git tracks is visited even if it is ignored.
    tracked: bool = False
    # The files are listed, and none is opened.
    names_only: bool = False


class Listing(NamedTuple):
    """Names of files, such as `find` prints."""

    cwd: str
    sweeps: tuple[Sweep, ...]
    # No test narrows it, so to delete what it lists is to empty its folders.
    is_everything: bool = False


@dataclass(slots=True)
class Arg:
    # The value if it is known, and otherwise how it was written.
    text: str
    known: bool = True
    # It is one of a glob's matches, or may stand for any number of words.
    spreads: bool = False
    # For an unknown value: how it starts, and what it is when its variables are empty.
    prefix: str = ""
    if_empty: str = ""
    # The folder whose whole content the glob behind it names.
    all_of: str | None = None
    listing: Listing | None = None
    # It came from the network.
    fetched: bool = False
    # Unknown, but sure to name git commits, or to be empty.
    is_commit: bool = False

    @property
    def may_be_option(self) -> bool:
        if self.known:
            return self.text[:1] == "-" and self.text != "-"
        if self.listing or self.is_commit:
            return False
        return self.spreads or self.prefix[:1] in ("", "-")


def joined(words: Sequence[Arg]) -> Arg:
    """As one line, for a shell to read again."""
    text, known = " ".join(word.text for word in words), all(word.known for word in words)
    return Arg(text, known, fetched=any(word.fetched for word in words))


class Stream(NamedTuple):
    text: str | None = None
    listing: Listing | None = None
    fetched: bool = False
    is_pipe: bool = False
    is_commit: bool = False

    def or_nothing(self) -> "Stream":
        """The output of a command that may fail before it prints."""
        return self if self.text is None else Stream(fetched=self.fetched)


UNKNOWN_STREAM = Stream()
FETCHED = Stream(fetched=True)


@dataclass(frozen=True)
class Surroundings:
    """What analysis may assume. Paths are absolute, with symlinks resolved."""

    # The workspace's roots, read-only ones included. Only these are searched for secrets.
    roots: tuple[str, ...]
    # The variables that the command will get.
    environment: Mapping[str, str]
    # The session has a sandbox with a loopback of its own, and a task there to connect to.
    own_loopback: bool = False

    @cached_property
    def project_path(self) -> tuple[str, ...]:
        """Entries of PATH through which the project can supply a program."""
        entries = self.environment.get("PATH", "/usr/bin:/bin").split(":")
        return tuple(e for e in entries if not e.startswith("/") or self.holds(os.path.realpath(e)))

    def holds(self, path: str) -> bool:
        return path in self.roots or any(is_within(path, root) for root in self.roots)
