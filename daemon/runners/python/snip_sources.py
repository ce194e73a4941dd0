"""Finds the files that a template was made from, and has them watched. Runs in a template."""

import os
import sys
import time

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ctypes import PyDLL

# As in changes.h.
FILE, IMPORTS, PLACE = range(3)
# Files are stamped by a clock that may be this many seconds behind.
STAMP_LAG = 0.01


def start_time() -> float:
    with open("/proc/self/stat", "rb") as file:
        ticks = int(file.read().rpartition(b")")[2].split()[19])
    age = time.clock_gettime(time.CLOCK_BOOTTIME) - ticks / os.sysconf("SC_CLK_TCK")
    return time.time() - age - STAMP_LAG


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


def program_files() -> "set[str]":
    """The interpreter and its libraries. One that has been replaced is under no existing name."""
    with open("/proc/self/maps", "rb") as maps:
        rows = [os.fsdecode(line).rstrip("\n").split(None, 5) for line in maps]
    names = {row[5] for row in rows if row[1] == "r-xp" and len(row) == 6}
    return {name for name in names if name[0] == "/" and not name.startswith("/memfd:")}


class Sources:
    """Each path is watched before its stamp is read, so that no change falls between the two."""

    def __init__(self, library: "PyDLL") -> None:
        self.library = library
        self.started = start_time()
        # The template's own root and scratch space, where everything is new.
        self.own_devices = {os.stat(path).st_dev for path in ("/", "/snip")}
        self.seen: "set[tuple[str, int]]" = set()

    def watch(self, path: str, kind: int) -> None:
        """Also watches the way there, since a folder or a link on it may be swapped."""
        if (path, kind) in self.seen:
            return
        self.seen.add((path, kind))
        link = os.path.islink(path)
        error = -self.library.snip_template_watch(os.fsencode(path), FILE if link else kind)
        if error:
            raise OSError(error, os.strerror(error), path)
        if link:
            self.watch(os.path.realpath(path), kind)
        self.watch(os.path.dirname(path), PLACE)

    def is_new(self, path: str) -> bool:
        try:
            status = os.stat(path)
        except OSError:
            while not os.path.exists(path):
                path = os.path.dirname(path)
            return os.stat(path).st_dev not in self.own_devices
        # A stamp in the future is from a clock that was wrong.
        recent = self.started <= status.st_ctime <= time.time()
        return recent and status.st_dev not in self.own_devices

    def file_changed(self, path: str) -> bool:
        self.watch(path, FILE)
        return self.is_new(path)

    def imports_changed(self, path: str) -> bool:
        """For an entry of the import path, which may also be an archive, or missing."""
        if not os.path.isdir(path):
            return os.path.exists(path) and self.file_changed(path)
        self.watch(path, IMPORTS)
        if not self.is_new(path) or not os.access(path, os.R_OK):
            return False
        with os.scandir(path) as entries:
            return any(
                self.library.snip_template_matters(os.fsencode(entry.name), entry.is_dir())
                and os.path.exists(entry.path)
                and self.is_new(entry.path)
                for entry in entries
            )


def watch(library: "PyDLL") -> bool:
    """True if something has changed already, since the interpreter started."""
    sources, modules = Sources(library), module_files()
    files = {sys.executable, *modules, *program_files()}
    folders = {*sys.path, *sys.path_importer_cache, *(os.path.dirname(m) for m in modules)}
    return any(sources.file_changed(os.path.abspath(path)) for path in files) or any(
        sources.imports_changed(os.path.abspath(path)) for path in folders
    )
