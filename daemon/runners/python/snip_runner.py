"""Waits for one snippet, and runs it as the plain interpreter would. Runs confined.

A program that warms modules up imports this one first, then those; it then calls
take_stock(), and serve() in each fork.
Only what every interpreter has already loaded is imported here, so annotations are quoted.
A project's own interpreter loads this file too: it keeps to Python 3.8.
"""

import builtins
import os
import sys

import snip_exit

TYPE_CHECKING = False
if TYPE_CHECKING:
    from importlib.machinery import ModuleSpec
    from types import ModuleType
    from typing import Callable, NoReturn

HERE = os.path.dirname(__file__)
JOB_FD = 3
EXIT_CANNOT_RUN = 126
# No local file can shadow what an interpreter loads before it looks at its script.
STARTUP_MODULES = frozenset(sys.modules)
importer = sys.modules["_frozen_importlib_external"]
# Given NAME=value. Only a template knows what it has read; otherwise it may have been anything.
needs_restart: "Callable[[bytes], bool]" = bool


def load_helper(name: str) -> "ModuleType":
    """Loads a file of this folder, which is not on the snippet's path."""
    module = type(sys)(name)
    importer.SourceFileLoader(name, f"{HERE}/{name}.py").exec_module(module)
    return module


class PlotFinder:
    """Steps in when matplotlib is imported, so that other runs pay nothing for plots."""

    @staticmethod
    def find_spec(name: str, path: object = None, target: object = None) -> "ModuleSpec | None":
        if name == "matplotlib.font_manager":
            load_helper("snip_plots").place_font_cache(HERE)
        elif name == "matplotlib.pyplot":
            spec: "ModuleSpec | None" = importer.PathFinder.find_spec(name, path, target)
            if spec:
                load_helper("snip_plots").capture_when_loaded(spec)
            return spec
        return None


sys.meta_path.insert(0, PlotFinder)


def read_job() -> "dict[str, list[str]]":
    """Says that the runner is ready, and returns the job's fields by their tags."""
    os.write(JOB_FD, b"R")
    data = b""
    while len(data) < 8 or len(data) < 8 + int(data[:8], 16):
        more = os.read(JOB_FD, 1 << 16)
        if not more:
            os._exit(EXIT_CANNOT_RUN)
        data += more
    os.close(JOB_FD)
    job: "dict[str, list[str]]" = {"A": [], "E": []}
    for field in os.fsdecode(data[8:]).split("\0"):
        job.setdefault(field[:1], []).append(field[1:])
    return job


def set_variables(assignments: "list[str]") -> bool:
    """True if one of them comes too late for this interpreter."""
    changed = False
    for assignment in assignments:
        name, _, value = assignment.partition("=")
        if not name.startswith("SNIP_") and os.environ.get(name) != value:
            changed = changed or needs_restart(os.fsencode(assignment))
        os.environ[name] = value
    return changed


def is_shadowed(modules: "set[str]", directory: str) -> bool:
    """True if `directory` has a module of its own under one of these names."""
    for name in modules.intersection(entry.partition(".")[0] for entry in os.listdir(directory)):
        spec = importer.PathFinder.find_spec(name, [directory])
        if spec and spec.origin:
            return True
    return False


def restart(python: str, argv: "list[str]") -> "NoReturn":
    os.execv(python, [python, f"{HERE}/start.py", *argv])


def take_stock() -> "set[str]":
    """Returns the modules that were warmed up. A fork that did this would copy most of its heap."""
    snip_exit.mark_start()
    return set(sys.modules) - STARTUP_MODULES


def serve(warmed: "set[str]") -> "NoReturn":
    """Says that the runner is ready, waits for the job, runs it, and ends the process."""
    # A fork would repeat its siblings' numbers, and its template's thread id. `random` sees to
    # itself.
    if "numpy.random" in warmed:
        sys.modules["numpy.random"].seed()
    if "threading" in warmed:
        sys.modules["threading"].main_thread()._set_native_id()

    job = read_job()
    directory, argv = job["C"][0], job["F"] + job["A"]
    try:
        os.chdir(directory)
    except OSError as error:
        print(f"enter {directory}: {error.strerror}", file=sys.stderr)
        os._exit(EXIT_CANNOT_RUN)
    changed = set_variables(job["E"])
    if "SNIP_WORKSPACE" in os.environ and os.path.exists(".venv/pyvenv.cfg"):
        restart(load_helper("snip_venv").activate(f"{directory}/.venv"), argv)
    if changed or (warmed and is_shadowed(warmed, directory)):
        restart(sys.executable, argv)
    run_file(argv)


def new_main(file: str) -> "dict[str, object]":
    values = {
        "__loader__": importer.SourceFileLoader("__main__", file),
        "__annotations__": {},
        "__builtins__": builtins,
        "__file__": file,
        "__cached__": None,
    }
    # Which of these a script has depends on the version; the runner's own script shows it.
    present = vars(sys.modules["__main__"])
    main = sys.modules["__main__"] = type(sys)("__main__")
    vars(main).update((name, values[name]) for name in present if name in values)
    return vars(main)


def enter_project() -> None:
    """Makes the working directory's modules, and the run's database, ready for use."""
    sys.path[:] = [entry for entry in sys.path if entry != HERE]
    if not getattr(sys.flags, "safe_path", False):
        sys.path.insert(0, os.getcwd())
    database = os.environ.get("SNIP_DATABASE_URL", "")
    if database.startswith("sqlite:") and os.environ.get("SNIP_DATABASE_MODE") == "ro":
        # This lets sqlite3 read a database in WAL mode from a read-only mount.
        __import__("_ctypes").dlopen("/snip/lib/snip-wal.so")


def run_file(argv: "list[str]") -> "NoReturn":
    """Runs the script argv[0] as __main__, with imports from the working directory."""
    file = argv[0]
    sys.argv = argv
    sys.orig_argv = [sys.executable, *argv]
    enter_project()
    with open(file, "rb", buffering=0) as script:
        source = script.readall()
    del script

    outcome = []
    try:
        code = compile(source, file, "exec", dont_inherit=True)
        snip_exit.call_unseen(exec, code, new_main(file))
    except BaseException as error:
        trace = error.__traceback__
        while trace and trace.tb_frame.f_code.co_filename != file:
            trace = trace.tb_next
        outcome.append(error.with_traceback(trace))
        del trace
    snip_exit.leave(snip_exit.report(outcome.pop()) if outcome else 0)
