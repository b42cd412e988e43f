"""Long sessions, many sessions and the sandbox: python -m conformance.benchmarks.scale"""

import os
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

from conformance.benchmarks.peers import OURS, Contender
from conformance.benchmarks.rig import Agent, deltas
from conformance.harness.world import MUSEPI, put

BARE = ["bwrap", "--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc", "--unshare-all"]
COMMAND = ["bash", "--noprofile", "--norc", "-c", "sh nothing.sh"]


def median_ms(action, rounds=7):
    times = []
    for _ in range(rounds):
        began = time.perf_counter()
        action()
        times.append((time.perf_counter() - began) * 1000)
    return statistics.median(times)


def sessions(ours):
    project, store = ours.home / "project", ours.home / ".musepi/agent/sessions"
    with ours.session() as agent:
        agent.prompt("calls=1")
        early = median_ms(lambda: agent.prompt("deltas=1"), 21)
        session = agent.session
        early_unsent = median_ms(lambda: agent.prompt("!true"), 21)
    (file,) = store.iterdir()
    header, *lines = file.read_text().splitlines()
    turn = lines[: next(at for at, x in enumerate(lines) if "deltas=1" in x)][2:]
    copies = [
        x.replace("call_", f"call_{n}_").replace("toolu_", f"toolu_{n}_")
        for n in range(10_000)
        for x in turn
    ]
    put(file, "\n".join([header, *copies[: 10_000 // len(turn) * len(turn) + len(turn)], ""]))
    for number in range(5000):
        put(
            store / file.name.replace(session["sessionId"], str(number)),
            "\n".join([header, *lines[:4], ""]),
        )

    models = ours.home / ".musepi/agent/models.yml"
    put(models, models.read_text().replace("id: mock", "id: mock, contextWindow: 10000000"))
    with Agent(
        [MUSEPI, "acp", "--yolo"], {"HOME": str(ours.home), "PATH": os.environ["PATH"]}, project
    ) as agent:
        listing = median_ms(lambda: agent.request("session/list", cwd=str(project)))
        load = median_ms(
            lambda: agent.request("session/load", **session, cwd=str(project), mcpServers=[])
        )
        agent.session = session
        ours.model.answer = lambda _: deltas("openai", 1)
        agent.prompt("deltas=1")
        late = median_ms(lambda: agent.prompt("deltas=1"))
        late_unsent = median_ms(lambda: agent.prompt("!true"), 21)
    print(f"| loading a session of 10,000 entries | {load:.0f} ms | under 1 s |")
    print(f"| listing among 5,000 sessions | {listing:.0f} ms | under 100 ms |")
    for turn, new, old in [("a model's", early, late), ("a `!true`", early_unsent, late_unsent)]:
        print(f"| {turn} turn, new and after 10,000 entries | {new:.1f} ms, {old:.1f} ms | |")


def confinement(ours, files):
    project = ours.home / "project"
    put(project / "nothing.sh")
    for number in range(files):
        put(project / f"src/{number % 1000}/{number}")
    subprocess.run(["git", "init", "-q"], cwd=project, check=True)
    turn = {}
    for mode in ("yolo", "full"):
        with ours.session() as agent:
            agent.request("session/set_mode", **agent.session, modeId=mode)
            agent.prompt("!sh nothing.sh")
            turn[mode] = median_ms(lambda: agent.prompt("!sh nothing.sh"), 51)
    plain, bare = (
        median_ms(lambda a=argv: subprocess.run(a, cwd=project, check=True), 51)
        for argv in (COMMAND, BARE + COMMAND)
    )
    ours_added, bare_added = turn["full"] - turn["yolo"], bare - plain
    print(
        f"| confinement beyond bare bubblewrap's {bare_added:.1f} ms, among {files:,} files"
        f" | {ours_added - bare_added:.1f} ms | under 10 ms |"
    )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory(dir="/var/tmp") as folder:
        sessions(Contender(OURS, "", Path(folder, "sessions")))
        for count in (0, 100_000):
            confinement(Contender(OURS, "", Path(folder, f"sandbox-{count}")), count)
