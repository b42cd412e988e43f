import subprocess
import sys

import pytest

from transport.dispatch import Dispatcher, Exchange, Method


@pytest.mark.anyio
async def test_an_exception_s_text_stays_off_the_wire():
    async def broken(_):
        raise ValueError("sk-secret")

    exchange = Exchange({"jsonrpc": "2.0", "id": 1, "method": "m"})
    response = await Dispatcher({"m": Method(broken)}).respond(exchange)
    assert response["error"]["code"] == -32603 and "sk-secret" not in str(response)


def test_nothing_but_the_channel_reaches_stdout():
    script = """
import anyio, os
from transport.channel import claim_stdio

async def main():
    with claim_stdio() as channel, anyio.move_on_after(0.1):
        print("library", flush=True)
        os.system("echo child; cat")
        channel.send(await channel.receive())
        await channel.pump()

anyio.run(main)
"""
    done = subprocess.run([sys.executable, "-c", script], input=b"wire\n", capture_output=True)
    assert (done.stdout, done.stderr) == (b"wire\n", b"library\nchild\n")
