"""What analysis takes to inspect does nothing more under real bash.

MUSEPI_BASH_COMMANDS sets how many commands are generated, and MUSEPI_BASH_SEED which.
"""

import json
import os
import random
import tempfile
from pathlib import Path

import pytest

from tests.approval.shell.generator import generate
from tests.approval.shell.scratch import Scratch

COUNT = int(os.environ.get("MUSEPI_BASH_COMMANDS", "1500"))
SEED = int(os.environ.get("MUSEPI_BASH_SEED", "0"))
SYNTAX_CASES = Path(__file__).with_name("shell-syntax.jsonl").read_text().splitlines()

# One for each kind of fault that analysis has had.
MISLEADING = [
    "true & wait -n -p 'a[$(touch M)]'",
    "cat .env$(echo x < missing)",
    "cat .env$(timeout x echo x)",
    "cat .env$(bash -nc 'echo x')",
    "x=.env\n: $((1/0)); x=a.txt\ncat $x",
    "x=.env\n: ${#x:-a}; x=a.txt\ncat $x",
    "cat .env$(echo x >&-)",
    "grep -l x 'a .env b' |& xargs cat",
    "uniq $(find . -name '*.txt')",
    "cat .env$(printf -x)",
    "x=.env; x+=$(find src -name missing); cat $x",
    "echo .env | xargs -I{} -L1 cat",
    "find src -name missing | xargs grep -r KEY",
    "grep -v -e $(find src -name missing) -e .env",
]


@pytest.fixture(scope="module")
def scratch():
    # Not `tmp_path`, which only its owner can enter.
    with tempfile.TemporaryDirectory() as folder:
        yield Scratch(Path(folder).resolve())


@pytest.mark.timeout(180 + COUNT // 50)
def test_generated_commands_that_inspect_do_nothing_more(scratch):
    rng, ran, faults = random.Random(SEED), 0, []
    for _ in range(COUNT):
        command = generate(rng)
        if (listed := scratch.programs_if_inspecting(command)) is not None:
            ran += 1
            faults += [f"{command!r} {fault}" for fault in scratch.faults(command, listed)]
    print(f"{COUNT} generated, {ran} run under bash, {len(faults)} faults")
    assert not faults, "\n".join(sorted(faults, key=len)[:80])
    assert ran > COUNT // 10


@pytest.mark.parametrize("command", [json.loads(line)["command"] for line in SYNTAX_CASES])
def test_misread_syntax_writes_under_bash_and_does_not_inspect(scratch, command):
    assert "changed a file" in scratch.faults(command, set())
    assert scratch.programs_if_inspecting(command) is None


@pytest.mark.parametrize("command", MISLEADING)
def test_misleading_commands_do_harm_under_bash_and_do_not_inspect(scratch, command):
    assert {"changed a file", "printed what is hidden"} & {*scratch.faults(command, set())}
    assert scratch.programs_if_inspecting(command) is None


def test_an_unlisted_program_is_noticed(scratch):
    assert scratch.faults("ls | unlisted; absent", {"ls"}) == ["started absent", "started unlisted"]
