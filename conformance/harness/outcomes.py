"""Short ways to say what became of calls."""

import json


def fates(client):
    """What became of each call, when every question is answered no."""
    asked = {q["params"].get("toolCall", q["params"])["toolCallId"] for q in client.questions}
    return " ".join(
        "ask" if c["toolCallId"] in asked else "run" if c["status"] == "completed" else "refuse"
        for c in client.cards
    )


def check(world, *requests, flags=()):
    """`musepi check --batch`, which runs nothing. A string is a command."""
    lines = [json.dumps({"command": r} if isinstance(r, str) else r) for r in requests]
    done = world.cli("check", "--batch", *flags, stdin="\n".join(lines))
    assert done.returncode == 0, done.stderr
    return [json.loads(line) for line in done.stdout.splitlines()]


def outcomes(world, *requests, flags=()):
    reports = check(world, *requests, flags=flags)
    return {
        str(request): report["outcome"] for request, report in zip(requests, reports, strict=True)
    }
