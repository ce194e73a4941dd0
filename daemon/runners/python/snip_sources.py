"""Finds the files and variables that a template was made from. Runs in a template."""

import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ctypes import PyDLL
    from typing import Any, Callable

# As in template.h.
FILE, IMPORTS = range(2)


def module_files() -> "set[str]":
    importer = sys.modules["_frozen_importlib_external"]
    files = set()
    for module in list(sys.modules.values()):
        if issubclass(type(module), type(sys)):
            # Any ordinary look at a lazy module would load it.
            loader = object.__getattribute__(module, "__dict__").get("__loader__")
            if isinstance(loader, (importer.FileLoader, importer.ExtensionFileLoader)):
                files.add(loader.path)
    return files


def watch(library: "PyDLL") -> None:
    modules = module_files()
    folders = {*sys.path, *sys.path_importer_cache, *(os.path.dirname(m) for m in modules)}
    for kind, paths in (FILE, {sys.executable, *modules}), (IMPORTS, folders):
        for path in paths:
            library.snip_template_depend_on(os.fsencode(os.path.abspath(path)), kind)


def names_quoted_at_start(modules: "frozenset[str]") -> "set[bytes | None]":
    """What ran before any hook could be set may have read each name that its text quotes."""
    files = {getattr(sys.modules[name], "__file__", None) or "" for name in modules}
    for folder in filter(os.path.isdir, sys.path):
        files.update(f"{folder}/{name}" for name in os.listdir(folder) if name.endswith(".pth"))
    names: "set[bytes | None]" = set()
    for path in filter(os.path.isfile, files):
        with open(path, "rb") as file:
            pieces = file.read().replace(b"'", b'"').split(b'"')
        names.update(piece for piece in pieces if piece.replace(b"_", b"").isalnum())
    return names


def faults_of_children() -> int:
    with open("/proc/self/stat", "rb") as file:
        return int(file.read().rpartition(b")")[2].split()[8])


def has_children() -> bool:
    """Their faults are not counted until they have been waited for."""
    try:
        os.waitid(os.P_ALL, 0, os.WEXITED | os.WNOHANG | os.WNOWAIT)
    except ChildProcessError:
        return False
    return True


def import_and_spy(modules: "list[str]") -> "set[bytes | None]":
    """Returns the variables that the modules looked up. None among them means all."""
    names: "set[bytes | None]" = set()

    def spy(convert: "Callable[[Any], Any]", is_walk: bool) -> "Callable[[Any], Any]":
        def converted(key: "Any") -> "Any":
            result = convert(key)
            names.add(None if is_walk else result)
            return result

        return converted

    # os.environ encodes each name that it is asked for, and decodes names only when it is walked.
    views: "list[Any]" = [os.environ, os.environb]
    plain = [(view, view.encodekey, view.decodekey) for view in views]
    for view, encode, decode in plain:
        vars(view).update(encodekey=spy(encode, False), decodekey=spy(decode, True))
    # A child process may read anything, but for the `uname` that Debian's pandas would start.
    harmless = -faults_of_children()
    if "pandas" in modules:
        __import__("platform").processor()
    harmless += faults_of_children()
    for name in modules:
        try:
            __import__(name)
        except ImportError:
            pass
    for view, encode, decode in plain:
        vars(view).update(encodekey=encode, decodekey=decode)
    return names if faults_of_children() == harmless and not has_children() else {None}
