"""Lets a session import what pip has just installed, as a new interpreter could. Runs confined."""

import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from importlib.machinery import ModuleSpec
    from typing import Any

# When each folder had last changed, and the path files that have been read.
stamps: "dict[str, int | None]" = {}
path_files: "set[str]" = set()


def stamp(folder: str) -> "int | None":
    try:
        return os.stat(folder).st_ctime_ns
    except OSError:
        return None


def list_path_files(folder: str) -> "set[str]":
    try:
        names = os.listdir(folder)
    except OSError:
        return set()
    return {f"{folder}/{name}" for name in names if name.endswith(".pth") and name[0] != "."}


def catch_up() -> bool:
    """Does what `site` would have, for each folder that has changed. True if any has."""
    changed = [folder for folder, was in stamps.items() if stamp(folder) != was]
    # All of them first, as a path file may import.
    stamps.update((folder, stamp(folder)) for folder in changed)
    for folder in changed:
        sys.path_importer_cache.pop(folder, None)
        if folder not in sys.path:
            later = (at for at, entry in enumerate(sys.path) if entry in stamps)
            sys.path.insert(next(later, len(sys.path)), folder)
        for file in sorted(list_path_files(folder) - path_files):
            path_files.add(file)
            sys.modules["site"].addpackage(folder, os.path.basename(file), None)
    return bool(changed)


class PackageFinder:
    """Finds nothing by itself, but is asked first."""

    @staticmethod
    def find_spec(name: str, path: object = None, target: object = None) -> "ModuleSpec | None":
        if path is not None or not catch_up():
            return None
        # A path file may have added a finder, which the search under way might not ask.
        spec: "ModuleSpec | None" = sys.modules["_frozen_importlib"]._find_spec(name, path, target)
        return spec

    @staticmethod
    def find_distributions(*_: object, **__: object) -> "list[Any]":
        catch_up()
        return []

    @staticmethod
    def invalidate_caches() -> None:
        catch_up()


def watch() -> None:
    site = sys.modules.get("site")
    if not site:
        return
    own = [site.getusersitepackages()] if site.ENABLE_USER_SITE else []
    for folder in own + site.getsitepackages():
        stamps[folder] = stamp(folder)
        path_files.update(list_path_files(folder))
    sys.meta_path.insert(0, PackageFinder)
