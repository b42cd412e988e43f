"""musepi and its peers, in turn, against one model. Run it where only loopback exists:

    unshare -rn sh -c 'ip link set lo up; python -m conformance.benchmarks.peers PEERS'

PEERS holds `npm/omp` and `npm/codex`, each an npm prefix with the version in peers.json.
"""

import json
import os
import socket
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path

from conformance.benchmarks.rig import Agent, CountingModel, medians
from conformance.harness.world import MUSEPI, put

ROUNDS = int(os.environ.get("ROUNDS", "5"))
OURS = {
    "argv": [MUSEPI, "acp"],
    "env": {},
    "files": {
        "{home}/.musepi/agent/models.yml": "providers:\n  mock:\n"
        "    baseUrl: http://127.0.0.1:{port}/v1\n    apiKey: dummy\n    models: [{id: mock}]\n"
    },
    "approvals_off": {"argv": ["--yolo"]},
    "shell_tool": {"name": "bash", "args": {"command": "{cmd}"}},
}
# The target's factor, and whether it is of oh-my-pi alone rather than of the better peer.
TARGETS = {
    "spawn to session/new reply, ms": (0.3, True),
    "spawn to first streamed text, ms": (0.35, True),
    "overhead per shell call, ms": (0.35, False),
    "spawn to the end of a 10-call turn, ms": (0.35, False),
    "relaying 10,000 deltas, ms": (0.4, False),
    "resident memory after a turn, MB": (0.7, False),
}


class Contender:
    def __init__(self, settings, peers, home):
        self.model, self.home = CountingModel(settings["shell_tool"]), home
        text = json.dumps(settings).replace("{peers}", peers).replace("{home}", str(home))
        self.settings = json.loads(text.replace("{port}", self.model.url.rpartition(":")[2]))
        for path, content in self.settings["files"].items():
            put(Path(path), content)
        (home / "project").mkdir(parents=True, exist_ok=True)

    @contextmanager
    def session(self):
        off, project = self.settings["approvals_off"], self.home / "project"
        env = {"HOME": str(self.home), "PATH": os.environ["PATH"], **self.settings["env"]}
        with Agent(self.settings["argv"] + off.get("argv", []), env, project) as agent:
            agent.open(project)
            agent.opened = agent.now()
            if "mode" in off:
                agent.request("session/set_mode", **agent.session, modeId=off["mode"])
            yield agent

    def measure(self):
        with self.session() as agent:
            agent.prompt("deltas=1")
            opened, first_text, memory = agent.opened, agent.first_text, agent.resident_megabytes()
            per_call = (agent.prompt("calls=50") - agent.prompt("deltas=1")) / 50
        with self.session() as agent:
            agent.prompt("calls=10")
            ten_calls = agent.now()
            relaying = agent.prompt("deltas=10000")
        return dict(
            zip(TARGETS, (opened, first_text, per_call, ten_calls, relaying, memory), strict=True)
        )


def main(peers):
    assert [name for _, name in socket.if_nameindex()] == ["lo"], __doc__
    everyone = {"musepi": OURS, **json.loads(Path(__file__).with_name("peers.json").read_text())}
    with tempfile.TemporaryDirectory(dir="/var/tmp") as folder:
        contenders = {name: Contender(s, peers, Path(folder, name)) for name, s in everyone.items()}
        # The first round only fills caches.
        rounds = [{name: c.measure() for name, c in contenders.items()} for _ in range(ROUNDS + 1)][
            1:
        ]
    results = {name: medians([each[name] for each in rounds]) for name in contenders}
    print(f"| | {' | '.join(results)} | ratio | target |\n|---|---|---|---|---|---|")
    for measure, (factor, of_one) in TARGETS.items():
        ours, *theirs = (result[measure] for result in results.values())
        ratio, against = (
            ours / (theirs[0] if of_one else min(theirs)),
            "oh-my-pi" if of_one else "the better",
        )
        figures = " | ".join(f"{figure:,.1f}" for figure in (ours, *theirs))
        print(f"| {measure} | {figures} | {ratio:.2f} | {factor} of {against} |")
    sizes = " | ".join(f"{c.model.first_request_bytes / 1000:.1f}" for c in contenders.values())
    print(f"| first model request, KB | {sizes} | | 12 |")


if __name__ == "__main__":
    main(os.path.abspath(sys.argv[1]))
