"""Waits for one snippet, and runs it as the plain interpreter would. Runs confined.

A program that warms modules up imports this one first, then those; it then calls
take_stock(), and serve() in each fork.
Only what every interpreter has already loaded is imported here, so annotations are quoted.
A project's own interpreter loads this file too: it keeps to Python 3.8.
"""

import builtins
import gc
import os
import sys

import snip_exit

TYPE_CHECKING = False
if TYPE_CHECKING:
    from importlib.machinery import ModuleSpec
    from types import ModuleType
    from typing import Any, Callable, Mapping, NoReturn

DRAFT_BASE = "/snip/draft/base"
HERE = os.path.dirname(__file__)
JOB_FD = 3
EXIT_CANNOT_RUN = 126
# No local file can shadow what an interpreter loads before it looks at its script.
STARTUP_MODULES = frozenset(sys.modules)
SAFE_PATH = getattr(sys.flags, "safe_path", False)
importer = sys.modules["_frozen_importlib_external"]
# Given NAME=value. Only a template knows what it has read; otherwise it may have been anything.
needs_restart: "Callable[[bytes], bool]" = bool
# A template's also waits a moment, and is true if no job has come.
say_ready: "Callable[[], bool]" = lambda: not os.write(JOB_FD, b"R")  # noqa: E731
# Only a template can reach C's streams.
buffer_stdio: "Callable[[], None] | None" = None
# By name, a buffered twin of each standard stream, and whether a warm module holds the stream.
twins: "dict[str, tuple[Any, bool]]" = {}
retired: "list[object]" = []  # Freeing a stream would copy more pages.
HOLDERS = sys.getrefcount(sys.__stdout__)
# What os.environ keeps. Each of its methods would have a fork copy several pages.
variables: "dict[bytes, bytes]" = vars(os.environ)["_data"]
ENCODING = sys.getfilesystemencoding(), sys.getfilesystemencodeerrors()
REHEARSAL = b"""
def f(a: list, b=1.0):
    "doc"
    return [x * 2 for x in sorted(a) if x != b]
assert str(f([3, 2])) == "[4, 6]"
del f
"""


def load_helper(name: str) -> "ModuleType":
    """Loads a file of this folder, which is not on the snippet's path."""
    module = type(sys)(name)
    importer.SourceFileLoader(name, f"{HERE}/{name}.py").exec_module(module)
    return module


class PlotFinder:
    """Steps in when matplotlib is imported, so that other runs pay nothing for plots."""

    fonts: "ModuleType | None" = None

    @classmethod
    def find_spec(
        cls, name: str, path: object = None, target: object = None
    ) -> "ModuleSpec | None":
        if name not in ("matplotlib.font_manager", "matplotlib.pyplot"):
            return None
        spec: "ModuleSpec | None" = importer.PathFinder.find_spec(name, path, target)
        if spec and name == "matplotlib.pyplot":
            load_helper("snip_plots").capture_when_loaded(spec)
        elif spec:
            cls.fonts = load_helper("snip_fonts")
            cls.fonts.update_when_loaded(spec)
        return spec


sys.meta_path.insert(0, PlotFinder)


def read_job() -> bytes:
    data = b""
    while len(data) < 8 or len(data) < 8 + int(data[:8], 16):
        more = os.read(JOB_FD, 1 << 16)
        if not more:
            os._exit(EXIT_CANNOT_RUN)
        data += more
    os.close(JOB_FD)
    return data[8:]


def apply(fields: bytes) -> "tuple[str, list[str], bool]":
    """Returns the working directory, argv, and whether a variable has come too late."""
    directory, argv, is_late = "", [""], False
    for field in fields.split(b"\0"):
        tag, text = field[:1], field[1:]
        if tag == b"E":
            name, _, value = text.partition(b"=")
            if name[:5] != b"SNIP_" and variables.get(name) != value:
                is_late = is_late or needs_restart(text)
            os.putenv(name, value)
            variables[name] = value
        elif tag == b"A":
            argv.append(text.decode(*ENCODING))
        elif tag == b"F":
            argv[0] = text.decode(*ENCODING)
        elif tag == b"C":
            directory = text.decode(*ENCODING)
            try:
                os.chdir(text)
            except OSError as error:
                print(f"enter {directory}: {error.strerror}", file=sys.stderr)
                os._exit(EXIT_CANNOT_RUN)
    return directory, argv, is_late


def is_shadowed(modules: "set[str]", directory: str) -> bool:
    """True if `directory` has a module of its own under one of these names."""
    workspace = variables.get(b"SNIP_WORKSPACE", b"").decode(*ENCODING)
    # A draft starts as its base, and an overlay looks up every name that it lists.
    if workspace and f"{directory}/".startswith(f"{workspace}/") and os.path.isdir(DRAFT_BASE):
        directory = DRAFT_BASE + directory[len(workspace):]
    for entry in os.listdir(directory):
        name = entry.partition(".")[0]
        spec = name in modules and importer.PathFinder.find_spec(name, [directory])
        if spec and spec.origin:
            return True
    return False


def make_twins() -> None:
    """For a template: each fork would copy dozens of pages to do this."""
    for fd, name in enumerate(("stdout", "stderr"), 1):
        is_held = sys.getrefcount(getattr(sys, f"__{name}__")) != HOLDERS
        stream = getattr(sys, f"__{name}__")
        buffer: "Any" = open(fd, "wb", closefd=False)
        buffer.raw.name = stream.name
        twin = type(stream)(buffer, stream.encoding, stream.errors, "\n", line_buffering=fd == 2)
        twin.mode = stream.mode
        twins[name] = twin, is_held or stream is not getattr(sys, name)


def buffer_output() -> bool:
    """Undoes PYTHONUNBUFFERED. False if the interpreter must start again for that."""
    os.unsetenv(b"PYTHONUNBUFFERED")
    del variables[b"PYTHONUNBUFFERED"]
    if not buffer_stdio:
        return False
    buffer_stdio()
    names = vars(sys)
    for name, own_name in ("stdout", "__stdout__"), ("stderr", "__stderr__"):
        twin, is_held = twins.pop(name)
        stream = names[own_name]
        if is_held:
            by_line = twin.line_buffering
            stream.__init__(twin.detach(), stream.encoding, stream.errors, "\n", by_line)
            # Its encoder is not the snippet's: see snip_exit.
            gc.freeze()
        else:
            retired.append(stream)
            names[name] = names[own_name] = twin
    return True


def may_have_own_python(settings: "Mapping[bytes, bytes]") -> bool:
    """A quick look, which spares most runs a new interpreter. snip-python decides."""
    mounts, workspace = settings.get(b"SNIP_MOUNTS"), settings.get(b"SNIP_WORKSPACE")
    if not (mounts or workspace):
        return False
    shared = filter(None, (workspace, *(mounts or b"").split(b"\n")))
    if settings.get(b"PATH", b"").startswith(tuple(shared)):
        return True
    directory = os.getcwdb() if workspace else b""
    while workspace and len(directory) >= len(workspace):
        if os.access(directory + b"/.venv", os.F_OK, follow_symlinks=False):
            return True
        directory = directory.rpartition(b"/")[0]
    return False


def become_projects(*args: str) -> "NoReturn":
    os.execv("/snip/lib/snip-python", ["snip-python", sys.executable, *args])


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

    # A fork that has time to spare copies now the pages that its caller would wait for.
    if say_ready():
        rehearse(warmed)
    fields = read_job()
    directory, argv, is_late = apply(fields)
    if variables.get(b"SNIP_BUFFERED") == b"1" and variables.get(b"PYTHONUNBUFFERED"):
        # The request's own wins over `buffered`, and policy's does not.
        # (`in` would first raise and catch an error.)
        if fields.find(b"\0EPYTHONUNBUFFERED=") < 0 and not buffer_output():
            is_late = True
    if may_have_own_python(variables):
        become_projects(f"{HERE}/start.py", *argv)
    if is_late or (warmed and is_shadowed(warmed, directory)):
        os.execv(sys.executable, [sys.executable, f"{HERE}/start.py", *argv])
    if PlotFinder.fonts:
        PlotFinder.fonts.update()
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
    present = sys.modules["__main__"].__dict__
    main = sys.modules["__main__"] = type(sys)("__main__")
    for name in present:
        if name in values:
            main.__dict__[name] = values[name]
    return main.__dict__


def enter_project() -> None:
    """Makes the working directory's modules, and the run's database, ready for use."""
    while HERE in sys.path:
        sys.path.remove(HERE)
    if not SAFE_PATH:
        sys.path.insert(0, os.getcwd())
    is_read_only = variables.get(b"SNIP_DATABASE_MODE") == b"ro"
    if is_read_only and variables.get(b"SNIP_DATABASE_URL", b"").startswith(b"sqlite:"):
        # This lets sqlite3 read a database in WAL mode from a read-only mount.
        __import__("_ctypes").dlopen("/snip/lib/snip-wal.so")


def read_file(file: str) -> bytes:
    fd = os.open(file, os.O_RDONLY)
    parts = []
    try:
        while part := os.read(fd, 1 << 14):
            parts.append(part)
    finally:
        os.close(fd)
    return b"".join(parts)


def rehearse(warmed: "set[str]") -> None:
    """Does what a job would, and undoes it, so that the job finds caches filled and pages there."""
    main, path = sys.modules["__main__"], sys.path[:]
    apply(b"Fmain.py\0A\0C.\0ESNIP_REHEARSAL=1\0")
    os.write(1, b"")  # The interpreter looks a C function up when it first calls it.
    del os.environ["SNIP_REHEARSAL"]
    needs_restart(b"SNIP_REHEARSAL=1")
    is_shadowed(warmed, HERE)
    enter_project()
    read_file(__file__)
    code = compile(REHEARSAL, "", "exec", dont_inherit=True)
    snip_exit.call_unseen(exec, code, new_main(""))
    snip_exit.rehearse()
    sys.modules["__main__"], sys.path[:] = main, path


def run_file(argv: "list[str]") -> "NoReturn":
    """Runs the script argv[0] as __main__, with imports from the working directory."""
    file = argv[0]
    sys.argv = argv
    sys.orig_argv = [sys.executable, *argv]
    report = snip_exit.report
    if variables.get(b"SNIP_CHECKER") == b"1":
        report = load_helper("snip_checker").report
    enter_project()
    source = read_file(file)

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
    # The interpreter does this before it prints a traceback, or waits for threads.
    snip_exit.flush_streams()
    snip_exit.leave(report(outcome.pop()) if outcome else 0)
