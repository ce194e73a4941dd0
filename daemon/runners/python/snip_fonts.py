"""Spares matplotlib listing every font, and still finds those added since. Runs confined."""

import contextlib
import os
import shutil
import sys
from importlib.machinery import ModuleSpec
from typing import Any

HERE = "/snip/lib/python"
ENDINGS = (".ttf", ".ttc", ".otf", ".afm")

# When each folder had last changed, at the latest look.
stamps: "dict[str, int | None]" = {}


def place_lists() -> None:
    """Copies in this interpreter's list of fonts, or the build's. Else matplotlib makes its own."""
    for lists in f"{sys.prefix}/share/snipd/fonts", f"{HERE}/fonts":
        with contextlib.suppress(OSError):
            for name in os.listdir(lists):
                target = os.path.join(sys.modules["matplotlib"].get_cachedir(), name)
                if not os.path.exists(target):
                    shutil.copyfile(f"{lists}/{name}", target)


def stamp(folder: str) -> "int | None":
    try:
        return os.stat(folder).st_ctime_ns
    except OSError:
        return None


def look(folder: str, files: "set[str]") -> None:
    stamps[folder] = stamp(folder)
    with contextlib.suppress(OSError), os.scandir(folder) as entries:
        for entry in entries:
            if entry.is_dir(follow_symlinks=False):
                look(entry.path, files)
            elif entry.name.lower().endswith(ENDINGS):
                files.add(entry.path)


def update() -> None:
    """Makes matplotlib's list agree with the system's folders."""
    module: Any = sys.modules.get("matplotlib.font_manager")
    if not module or (stamps and all(stamp(folder) == was for folder, was in stamps.items())):
        return
    files: "set[str]" = set()
    stamps.clear()
    for folder in getattr(module, "X11FontDirectories", ()):
        # A fork has a home of its own, with nothing in it yet.
        if folder.startswith("/usr/"):
            look(os.path.normpath(folder), files)
    manager = module.fontManager
    for fonts in manager.ttflist, manager.afmlist:
        fonts[:] = [font for font in fonts if font.fname in files or os.path.exists(font.fname)]
    listed = {font.fname for font in manager.ttflist + manager.afmlist}
    for file in sorted(files - listed):
        # As in its own search, a font that it cannot read is left out.
        with contextlib.suppress(Exception):
            if os.path.realpath(file) not in listed:
                manager.addfont(file)


def update_when_loaded(spec: ModuleSpec) -> None:
    loader: Any = spec.loader
    load = loader.exec_module

    def exec_module(module: Any) -> None:
        place_lists()
        load(module)
        update()

    loader.exec_module = exec_module
