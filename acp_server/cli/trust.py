"""`musepi trust`."""

from argparse import Namespace

from acp_server.agent.trust import project_changes, project_source
from acp_server.cli import flags
from acp_server.cli.exit_codes import Exit
from acp_server.config.configuration import Configuration, Launch
from acp_server.config.locations import AgentFolder
from acp_server.config.trust import ProjectTrust
from approval.display import one_line


def main(args: Namespace) -> Exit:
    folder = flags.project_folder(args)
    if args.revoke:
        was_trusted = ProjectTrust(AgentFolder.locate().trust, folder).revoke()
        print(f"{one_line(folder)} {'is no longer' if was_trusted else 'was not'} trusted.")
        return Exit.DONE
    config = Configuration(Launch(), folder)
    if not config.needs_trust:
        print(f"Nothing to trust: {one_line(config.project_file)} sets nothing.")
        return Exit.DONE
    config.trust(lasting=True)
    print(f"Trusted {one_line(project_source(config))} until it changes. It sets:")
    print(project_changes(config))
    return Exit.DONE
