"""One session's configuration: its layers, and whether its project is trusted."""

import os
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

from acp_server.config.document import ConfigError, Document, Key, load_document
from acp_server.config.grants import Grants
from acp_server.config.layers import (
    Entry,
    Layer,
    Merged,
    Origin,
    defaults,
    read_layer,
)
from acp_server.config.locations import AgentFolder, project_config
from acp_server.config.models import Catalogue, looks_like_variable
from acp_server.config.policy import policy_from
from acp_server.config.settings import Settings
from acp_server.config.skills import users_skill_folders
from acp_server.config.tool_files import digest_with_tools, read_tool_files
from acp_server.config.trust import ProjectTrust
from acp_server.host.environment import child_environment, is_secret_variable
from acp_server.host.redaction import secrets_in_env_files
from acp_server.host.store import StoreError
from approval.display import code
from approval.modes import Mode, stricter_mode
from approval.policy import Policy
from approval.workspace import Workspace

PICKED = "the session's picker"


class Launch(NamedTuple):
    """What the command line says, for every session of this process."""

    overlays: tuple[str, ...] = ()
    flags: tuple[Entry, ...] = ()
    trust_project: bool = False


class View(NamedTuple):
    """The layers added up, either with the project's or without it."""

    merged: Merged
    policy: Policy


class Configuration:
    """Read once, so that a file changed in mid-session cannot loosen it."""

    def __init__(self, launch: Launch, cwd: str, extra_roots: Sequence[str] = ()) -> None:
        self.folder = AgentFolder.locate()
        self.cwd = cwd
        self.roots = (cwd, *extra_roots)
        self.project_file = project_config(cwd)
        self.catalogue = Catalogue(self.folder.models)
        self.grants = Grants(self.folder.grants, cwd)
        self._skill_folders = users_skill_folders(self.folder)
        # What the client gave its MCP servers under a secret's name.
        self.server_secrets: list[str] = []
        self._launch = launch
        self._picked: dict[Key, Entry] = {}

        project = _load(self.project_file)
        self.home_tools = read_tool_files(self.folder.file("tools"))
        self.project_tools = read_tool_files(os.path.join(cwd, ".musepi", "tools"), project=cwd)
        self._digest = digest_with_tools(project.digest, self.project_tools)
        self._project = read_layer(project, Origin.PROJECT, cwd)
        self._layers = [
            defaults(),
            read_layer(_load(self.folder.config), Origin.GLOBAL, self.folder.path),
            self._project,
            *(_read_overlay(path) for path in launch.overlays),
            Layer(list(launch.flags)),
        ]
        self.warnings = [warning for layer in self._layers for warning in layer.warnings]
        self.trusted = not self.needs_trust or launch.trust_project or self._was_trusted()
        self._add_up()

    @property
    def in_force(self) -> View:
        return self.with_project if self.trusted else self._without_project

    @property
    def settings(self) -> Settings:
        return self.in_force.merged.settings

    @property
    def mode(self) -> Mode:
        """An untrusted project can tighten the mode, and cannot loosen it."""
        return stricter_mode(self.in_force.policy.mode, self.with_project.policy.mode)

    @property
    def request_limit(self) -> int:
        views = (self.in_force, self.with_project)
        return min(view.merged.settings.max_requests_per_turn for view in views)

    @cached_property
    def child_environment(self) -> dict[str, str]:
        return child_environment(self.catalogue.key_variables(), self.catalogue.configured_keys())

    @cached_property
    def lasting_trust(self) -> ProjectTrust:
        return ProjectTrust(self.folder.trust, self.cwd)

    @property
    def project_entries(self) -> list[Entry]:
        return self._project.entries

    def secrets(self) -> Iterator[tuple[str, str]]:
        """Each known secret's file or variable, and its value."""
        keys = self.catalogue.key_variables()
        yield from self._secret_variables.items()
        yield from ((name, os.environ[name]) for name in keys if name in os.environ)
        models = os.path.realpath(self.folder.models)
        written = (key for key in self.catalogue.configured_keys() if key not in os.environ)
        yield from ((models, key) for key in written if not looks_like_variable(key))
        yield from (("/mcp", value) for value in self.server_secrets)
        for root in self.in_force.policy.workspace.roots:
            yield from secrets_in_env_files(root)

    @cached_property
    def _secret_variables(self) -> dict[str, str]:
        # A path to a file of keys is no key, and shows up in ordinary output.
        named = {name: value for name, value in os.environ.items() if is_secret_variable(name)}
        return {name: value for name, value in named.items() if not os.path.exists(value)}

    @property
    def needs_trust(self) -> bool:
        return bool(self._project.entries or self.project_tools)

    def trust(self, *, lasting: bool) -> None:
        self.trusted = True
        if lasting:
            self.lasting_trust.grant(self._digest)

    def pick(self, key: Key, value: object) -> None:
        self._picked[key] = Entry(key, value, Origin.PICKER, PICKED)
        self._add_up()

    def picked(self, key: Key) -> object:
        return self._picked[key].value if key in self._picked else None

    def save(self, sections: dict[str, dict[str, object]]) -> None:
        """To the global config, and into force for this session whatever its other layers say."""
        from acp_server.config.writing import merge_into

        merge_into(self.folder.config, sections)
        for section, values in sections.items():
            for name, value in values.items():
                self.pick((section, name), value)

    def reload_models(self) -> None:
        """Lets someone who was told to set up a model go on in the same session."""
        self.catalogue = Catalogue(self.folder.models)
        self.__dict__.pop("child_environment", None)
        fresh = read_layer(_load(self.folder.config), Origin.GLOBAL, self.folder.path).entries
        kept = [entry for entry in self._layers[1].entries if entry.key[0] != "modelRoles"]
        self._layers[1] = Layer(kept + [entry for entry in fresh if entry.key[0] == "modelRoles"])
        self._add_up()

    def _was_trusted(self) -> bool:
        try:
            return self.lasting_trust.covers(self._digest)
        except StoreError as error:
            self.warnings.append(f"No project counts as trusted: {code(str(error))}.")
            return False

    def _add_up(self) -> None:
        layers = [*self._layers, Layer(list(self._picked.values()))]
        self.with_project = self._without_project = self._view(layers)
        if not self.trusted:
            self._without_project = self._view([x for x in layers if x is not self._project])

    def _view(self, layers: list[Layer]) -> View:
        merged = Merged(layers)
        settings = merged.settings
        guarded = (*self.folder.policy_files, self.project_file, *self._launch.overlays)
        guarded += (self.folder.file("tools"), *(file.folder for file in self.home_tools))
        guarded += tuple(file.path for file in self.home_tools + self.project_tools)
        workspace = Workspace(
            roots=tuple(map(os.path.realpath, self.roots)),
            home=os.path.realpath(os.path.expanduser("~")),
            read_only_roots=tuple(settings.tools.read_only_roots),
            policy_files=_every_name(guarded) if settings.self_protection.enabled else (),
            readable=self._skill_folders,
            credentials=_every_name([self.folder.models]),
            unmade=() if os.path.exists(self.project_file) else _every_name([self.project_file]),
        )
        return View(merged, policy_from(merged, workspace))


def _load(path: str) -> Document:
    document = load_document(path, dotted_keys=True)
    if document is None and os.path.islink(path):
        raise ConfigError(f"{path}: it is a link to a file that does not exist")
    return document or Document(path)


def _read_overlay(path: str) -> Layer:
    document = load_document(path, dotted_keys=True)
    if document is None:
        raise ConfigError(f"{path}: this --config file does not exist")
    return read_layer(document, Origin.OVERLAY, os.path.dirname(path))


def _every_name(paths: Sequence[str]) -> tuple[str, ...]:
    """Each file, and each link on the way to it: replacing one would swap the file."""
    names = []
    for path in paths:
        names.append(os.path.realpath(path))
        above, below = path, ""
        while above != "/":
            parent, name = os.path.split(above)
            below = os.path.join(name, below).rstrip("/")
            if os.path.islink(above):
                names.append(os.path.join(os.path.realpath(parent), below))
            above = parent
    return tuple(dict.fromkeys(names))
