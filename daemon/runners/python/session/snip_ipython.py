"""IPython's shell, for a session's `%` and `!` lines and its display(). Runs confined.

It is loaded with IPython. The session still runs each cell itself.
"""

import builtins
import importlib
import os
import shutil
import subprocess
import sys
from types import SimpleNamespace
from typing import Any

import snip_display

InteractiveShell: Any = importlib.import_module("IPython.core.interactiveshell").InteractiveShell
DisplayPublisher: Any = importlib.import_module("IPython.core.displaypub").DisplayPublisher
Config: Any = importlib.import_module("traitlets.config").Config
# Of the names that IPython gives a namespace, those that its magics need.
NEEDED_NAMES = {"_dh", "_ih", "_oh"}
shell: Any = None


class Publisher(DisplayPublisher):  # type: ignore[misc]
    def publish(self, data: "dict[str, Any]", *_: object, **__: object) -> None:
        snip_display.publish(data)

    def clear_output(self, wait: bool = False) -> None:
        """What has been printed stays."""


class Shell(InteractiveShell):  # type: ignore[misc]
    def system(self, command: str) -> None:
        """A notebook's goes through a terminal, which would join the streams and add CRs."""
        command = self.var_expand(command, depth=1)
        sys.stdout.flush()
        program = shutil.which("bash")
        self.user_ns["_exit_code"] = subprocess.call(command, shell=True, executable=program)

    def showtraceback(self, *_: object, **__: object) -> None:
        """An error that a magic has caught is still the call's."""
        error = sys.exc_info()[1]
        if error:
            raise error

    def enable_matplotlib(self, gui: object = None) -> "tuple[str, str]":
        """Figures are returned whatever the backend."""
        return "inline", "inline"

    def leave_as_it_is(self, *_: object, **__: object) -> None:
        pass

    enable_gui = init_prompts = init_virtualenv = leave_as_it_is


def set_up() -> None:
    global shell
    main = sys.modules["__main__"]
    names, before = vars(main), dict(vars(main))
    config = Config()
    # It would keep a thread and a database.
    config.HistoryManager.enabled = False
    shell = Shell.instance(
        config=config, user_module=main, user_ns=names, display_pub_class=Publisher,
        display_page=True, colors="nocolor",
    )  # fmt: skip
    shell.display_formatter.format = lambda value, **_: (snip_display.describe(value), {})
    for name in set(names) - set(before) - NEEDED_NAMES:
        del names[name]
    names.update(before)
    vars(builtins).update(get_ipython=shell.get_ipython, display=snip_display.display)
    os.register_at_fork(after_in_child=lambda: setattr(scripts(), "event_loop", None))


def to_python(source: str) -> str:
    """IPython drops empty lines at the start, which tracebacks count."""
    skipped = source[:len(source) - len(source.lstrip())].count("\n")
    return "\n" * skipped + str(shell.transform_cell(source))


def scripts() -> Any:
    """What serves %%bash and its like, with an event loop on a thread."""
    return shell.magics_manager.registry.get("ScriptMagics", SimpleNamespace())


def begin_cell(source: str) -> None:
    # An interrupt spares the processes of an earlier call's thread.
    if getattr(scripts(), "event_loop", None):
        if not scripts().bg_processes:
            scripts().event_loop.call_soon_threadsafe(scripts().event_loop.stop)
        scripts().event_loop = None
    # For extensions, such as autoreload.
    shell.events.trigger("post_execute")
    shell.events.trigger("pre_execute")
    shell.events.trigger("pre_run_cell", SimpleNamespace(raw_cell=source))
