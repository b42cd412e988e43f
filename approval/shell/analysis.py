"""The way in: a command and a folder give a `Call` that `decide` can judge."""

import os
from typing import NamedTuple

from approval import display
from approval.call import Access, Call, Command, Family, Finding, Op, Risk, Tier
from approval.shell.expansion import State
from approval.shell.interpreter import Interpreter
from approval.shell.limits import MAX_BYTES, MAX_DEPTH, Budget, OverLimit
from approval.shell.stage import Draft, Notes
from approval.shell.values import UNKNOWN_STREAM, Surroundings


class Analysis(NamedTuple):
    call: Call
    notes: Notes


def analyse(text: str, cwd: str, surroundings: Surroundings, tool: str = "bash") -> Analysis:
    """Looks at the file system, and runs nothing. It assumes bash with no start-up files."""
    folder = cwd if cwd in surroundings.roots else os.path.realpath(cwd)
    shell = Interpreter(surroundings, Budget())
    findings: tuple[Finding, ...] = ()
    try:
        if len(text) > MAX_BYTES or len(text.encode(errors="replace")) >= MAX_BYTES:
            raise OverLimit(f"it is over the limit of {MAX_BYTES // 1024} KiB")
        if "\0" in text:
            raise OverLimit("it holds a NUL character")
        try:
            shell.run(shell.parser.parse(text), State(frozenset([folder])), UNKNOWN_STREAM)
        except RecursionError:
            raise OverLimit(f"it nests more than {MAX_DEPTH} deep") from None
    except OverLimit as limit:
        reason = f"the command cannot be analysed, because {limit}; put it in a script file"
        findings = (Finding(reason, Risk.FORBIDDEN, refused=True),)
        shell.notes = Notes([Draft(text[:200], unproven=str(limit), certain=False)])
    else:
        if doubts := shell.parser.doubts:
            shell.notes.runs_unknown_code = True
            shell.notes.drafts.append(Draft(text, unproven=f"it has {doubts[0]}", certain=False))
    stages = tuple(dict.fromkeys(map(Draft.finish, shell.notes.drafts or [Draft(text)])))
    call = Call(
        tool,
        Tier.EXEC,
        Family.SHELL,
        (Access(Op.READ, folder, folder),),
        findings,
        Command(text, folder, stages, shell.notes.caveat, shell.notes.uses_loopback),
        showable=display.fits(text),
    )
    return Analysis(call, shell.notes)
