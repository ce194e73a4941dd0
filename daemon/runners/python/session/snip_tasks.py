"""The session's event loop, on which tasks last from call to call. Runs confined.

It is loaded with asyncio. The loop does not run during a cell that awaits nothing, so that such a
cell may call asyncio.run().
"""

import asyncio
import contextvars
import functools
import os
import select
import selectors
import signal
import threading
from typing import Any, Coroutine

# Tasks that never rest must not keep a cell from starting.
MOST_TURNS = 100
IS_BACKGROUND = os.environ.get("SNIP_BACKGROUND") == "1"
# The cell that made a task, and the cell that is running.
maker: "contextvars.ContextVar[object]" = contextvars.ContextVar("snip_cell", default=None)
running: object = None
loop: Any = None
create_running_task = asyncio.create_task


class Loop(asyncio.SelectorEventLoop):
    """Keeps the processes of an earlier cell's tasks out of an interrupt's reach."""

    def __init__(self) -> None:
        # A checkpoint is a fork, and would share the state of an epoll.
        super().__init__(selectors.PollSelector())

    def subprocess_exec(self, *args: Any, **options: Any) -> Any:
        return super().subprocess_exec(*args, **self.apart(options))

    def subprocess_shell(self, *args: Any, **options: Any) -> Any:
        return super().subprocess_shell(*args, **self.apart(options))

    @staticmethod
    def apart(options: "dict[str, Any]") -> "dict[str, Any]":
        is_earlier = IS_BACKGROUND and maker.get() is not running
        if is_earlier and not {"process_group", "preexec_fn"} & set(options):
            return {"start_new_session": True, **options}
        return options


def session_loop() -> Any:
    global loop
    if loop is None or loop.is_closed():
        loop = Loop()
    return loop


def is_main_thread() -> bool:
    return threading.current_thread() is threading.main_thread()


@functools.wraps(create_running_task)
def create_task(coroutine: Any, **options: Any) -> Any:
    if asyncio._get_running_loop() or not is_main_thread():
        return create_running_task(coroutine, **options)
    return session_loop().create_task(coroutine, **options)


def forget_threads() -> None:
    """A fork has none, and would wait for ever for those of to_thread() and getaddrinfo()."""
    if loop:
        loop._default_executor = None


def set_up() -> None:
    setattr(asyncio, "create_task", create_task)
    os.register_at_fork(after_in_child=forget_threads)
    if is_main_thread():
        asyncio.set_event_loop(session_loop())


def begin_cell() -> None:
    """Does what the loop would have done since the last cell, had the session not been frozen."""
    global running
    maker.set(running := object())
    try:
        is_set = not asyncio.get_event_loop().is_closed()
    except RuntimeError:
        is_set = False  # asyncio.run() leaves none.
    if not is_set:
        asyncio.set_event_loop(session_loop())
    for _ in range(MOST_TURNS if is_idle() and (loop._ready or loop._scheduled) else 0):
        loop.stop()
        loop.run_forever()
        if not loop._ready:
            break


def is_idle() -> bool:
    """A snippet may have closed the loop, or given it to a thread."""
    return bool(loop) and not loop.is_closed() and not loop.is_running()


def run_cell(cell: "Coroutine[Any, Any, object]") -> object:
    asyncio.set_event_loop(session_loop())
    task = loop.create_task(cell)
    is_interrupted = False

    def interrupt(*_: object) -> None:
        """Raising at once would end whichever task happens to be running."""
        nonlocal is_interrupted
        if is_interrupted or asyncio.current_task(loop) is task:
            raise KeyboardInterrupt
        is_interrupted = True
        loop.call_soon_threadsafe(task.cancel)

    before = signal.signal(signal.SIGINT, interrupt)
    try:
        return loop.run_until_complete(task)
    except asyncio.CancelledError as error:
        if is_interrupted:
            raise KeyboardInterrupt().with_traceback(error.__traceback__) from None
        raise
    finally:
        signal.signal(signal.SIGINT, before)
        # Otherwise an interrupted cell would carry on during the next that awaits.
        if task.cancel():
            loop.run_until_complete(asyncio.wait([task]))
        if not task.cancelled():
            task.exception()


def run_until_readable(channel: int) -> None:
    """Between the calls of a background session."""
    global running
    if not IS_BACKGROUND or not is_idle():
        return
    running = object()

    def has_call() -> bool:
        return bool(select.select([channel], [], [], 0)[0])

    def interrupt(*_: object) -> None:
        """Ends a task that has kept a call waiting for all of its time."""
        if has_call() and asyncio.current_task(loop):
            raise KeyboardInterrupt

    before = signal.signal(signal.SIGINT, interrupt)
    loop.add_reader(channel, loop.stop)
    while not has_call():
        try:
            loop.run_forever()
        except (KeyboardInterrupt, SystemExit):
            pass  # It is the task's result.
    loop.remove_reader(channel)
    signal.signal(signal.SIGINT, before)
