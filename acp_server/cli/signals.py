import signal
from collections.abc import Callable

import anyio
from anyio.abc import TaskStatus


async def on_termination(stop: Callable[[], None], *, task_status: TaskStatus[None]) -> None:
    """Ends in good order, so that no child process is left behind."""
    with anyio.open_signal_receiver(signal.SIGINT, signal.SIGTERM, signal.SIGHUP) as signals:
        task_status.started()
        async for _ in signals:
            stop()
