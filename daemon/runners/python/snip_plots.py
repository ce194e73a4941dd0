"""Makes matplotlib's show() hand figures to the caller, whatever the backend. Runs confined."""

import functools
import os
import time
from importlib.machinery import ModuleSpec
from typing import Any

IMAGES = "/snip/out/images"


def show_figure(figure: Any, warn: bool = True) -> None:
    """A figure has one image, as it would have one window. Names sort by first showing."""
    name = vars(figure).setdefault("_snip_image", f"{time.monotonic_ns():020}-{os.getpid()}.png")
    figure.savefig(f"{IMAGES}/{name}", format="png")


def capture(pyplot: Any) -> None:
    @functools.wraps(pyplot.show)
    def show(*_: object, block: "bool | None" = None) -> None:
        managers = pyplot._pylab_helpers.Gcf.get_all_fig_managers()
        for manager in sorted(managers, key=lambda manager: int(manager.num)):
            show_figure(manager.canvas.figure)
        # A blocking show() returns once its windows are closed.
        if block or block is None:
            pyplot.close("all")

    pyplot.show = show
    pyplot.Figure.show = show_figure


def capture_when_loaded(spec: ModuleSpec) -> None:
    loader: Any = spec.loader
    load = loader.exec_module

    def exec_module(pyplot: Any) -> None:
        load(pyplot)
        capture(pyplot)

    loader.exec_module = exec_module
