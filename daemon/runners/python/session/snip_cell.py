"""Runs one snippet as a notebook runs a cell. Runs confined."""

import __future__
import _ast
import builtins
import sys

import snip_annotations
import snip_display
import snip_processes
import snip_runner

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import CodeType, TracebackType
    from typing import Any, Callable

CO_COROUTINE = 0x80
NOTEBOOK_COLUMNS = 20
FUTURE_FLAGS = __future__.annotations.compiler_flag
flags = _ast.PyCF_ALLOW_TOP_LEVEL_AWAIT
# The start of a line that only IPython understands, or one that asks it for help.
MAGIC = r"(?m)^[ \t]*(([\w, .]+=[ \t]*)?[%!]|pip |\?|[\w.]+\?\??[ \t]*$)"
NO_IPYTHON = (
    "% and ! lines need IPython: sudo apt install python3-ipython, or in a .venv: "
    "pip install ipython"
)
# snip_tasks and snip_ipython, once their libraries have been imported.
tasks: "Any" = None
ipython: "Any" = None


def load(name: str) -> "Any":
    """This folder is not on the snippet's path."""
    module = type(sys)(name)
    file = f"{__file__.rpartition('/')[0]}/{name}.py"
    snip_runner.importer.SourceFileLoader(name, file).exec_module(module)
    module.set_up()
    return module


def without_magics(source: str, error: SyntaxError) -> "str | None":
    """None if the error comes before any of IPython's lines."""
    magic = __import__("re").search(MAGIC, source)
    if not magic or source.count("\n", 0, magic.start()) >= (error.lineno or 0):
        return None
    try:
        __import__("IPython")
    except ModuleNotFoundError:
        pass
    if ipython:
        return str(ipython.to_python(source))
    error.msg = f"{error.msg} ({NO_IPYTHON})"
    return None


def parse(source: str, file: str) -> "tuple[Any, str]":
    """The tree, and the Python that it was made from."""
    options = flags | _ast.PyCF_ONLY_AST
    try:
        return compile(source, file, "exec", options, dont_inherit=True), source
    except SyntaxError as error:
        python = without_magics(source, error)
        if python is None:
            raise
    return compile(python, file, "exec", options, dont_inherit=True), python


def compile_cell(source: str, file: str) -> "list[CodeType]":
    """The statements, and then the final expression if there is one to print."""
    global flags
    if ipython:
        ipython.begin_cell(source)
    tree, source = parse(source, file)
    last = tree.body[-1] if tree.body else None
    is_shown = isinstance(last, _ast.Expr) and not ends_in_semicolon(source, last)
    if is_shown:
        tree.body.pop()
    if sys.version_info >= (3, 14) and not postpones_annotations(tree):
        snip_annotations.record_in(tree)
    parts = []
    if tree.body:
        parts.append(compile(tree, file, "exec", flags, dont_inherit=True))
        flags |= parts[0].co_flags & FUTURE_FLAGS
    if is_shown and isinstance(last, _ast.Expr):
        parts.append(compile(_ast.Expression(last.value), file, "eval", flags, dont_inherit=True))
    return parts


def postpones_annotations(tree: "Any") -> bool:
    imports = (node for node in tree.body if getattr(node, "module", None) == "__future__")
    names = (alias.name for node in imports for alias in node.names)
    return bool(flags & FUTURE_FLAGS) or "annotations" in names


def ends_in_semicolon(source: str, last: "Any") -> bool:
    if ";" not in source:
        return False
    line: bytes = source.encode(errors="surrogateescape").splitlines()[last.end_lineno - 1]
    return line[last.end_col_offset:].lstrip().startswith(b";")


def has_definitions(parts: "list[CodeType]") -> bool:
    return any(type(constant) is type(part) for part in parts for constant in part.co_consts)


async def evaluate_awaiting(parts: "list[CodeType]", names: "dict[str, object]") -> object:
    for part in parts:
        value = eval(part, names)
        if part.co_flags & CO_COROUTINE:
            value = await value
    return value


def evaluate(parts: "list[CodeType]", names: "dict[str, object]") -> object:
    is_awaiting = any(part.co_flags & CO_COROUTINE for part in parts)
    if is_awaiting and not tasks:
        __import__("asyncio")
        start_tasks()
    if tasks:
        tasks.begin_cell()
    if is_awaiting:
        return tasks.run_cell(evaluate_awaiting(parts, names))
    value = None
    for part in parts:
        value = eval(part, names)
    return value


show = snip_display.show


def await_call(channel: int) -> None:
    """Lets tasks run until the next call comes, if they may."""
    if tasks:
        tasks.run_until_readable(channel)


def start_tasks(_: object = None) -> None:
    global tasks
    tasks = tasks or load("snip_tasks")


def start_ipython(package: "Any") -> None:
    global ipython
    if hasattr(package, "InteractiveShell"):
        ipython = ipython or load("snip_ipython")


def widen_frames(pandas: "Any") -> None:
    """pandas takes a session for a terminal, and would leave out the columns that do not fit."""
    pandas.set_option("display.max_columns", NOTEBOOK_COLUMNS)


ADJUSTMENTS: "dict[str, Callable[[Any], None]]" = {
    "asyncio": start_tasks,
    "IPython": start_ipython,
    "pandas": widen_frames,
    "plotly.io._renderers": snip_display.replace_plotly_show,
    "multiprocessing.context": snip_processes.fork_by_default,
    "multiprocessing.spawn": snip_processes.replace_workers_main,
    "subprocess": snip_processes.start_jobs_apart,
}


class AdjustingFinder:
    """Fits a library to the session when it is imported."""

    @staticmethod
    def find_spec(name: str, path: object = None, target: object = None) -> "Any":
        spec = name in ADJUSTMENTS and snip_runner.importer.PathFinder.find_spec(name, path, target)
        if not spec or not spec.loader:
            return None
        execute = spec.loader.exec_module

        def exec_module(module: "Any") -> None:
            execute(module)
            try:
                ADJUSTMENTS[name](module)
            except AttributeError:
                pass  # It is a project's own module of that name.

        spec.loader.exec_module = exec_module
        return spec


def set_up() -> None:
    vars(builtins)["display"] = snip_display.display
    sys.meta_path.insert(0, AdjustingFinder)


def close_figures(draw: bool) -> None:
    pyplot = sys.modules.get("matplotlib.pyplot")
    if pyplot and pyplot.get_fignums():
        try:
            if draw:
                pyplot.show()
        finally:
            pyplot.close("all")


def own_frames(trace: "TracebackType | None", from_cell: bool) -> "TracebackType | None":
    """Without ours or IPython's, and with `from_cell` without those that led to the snippet."""
    kept: "list[TracebackType]" = []
    while trace:
        file = trace.tb_frame.f_code.co_filename
        if not file.startswith("/snip/lib/") and "-packages/IPython/" not in file:
            if kept or not from_cell or file.startswith("/snip/code/"):
                kept.append(trace)
        trace = trace.tb_next
    for entry in reversed(kept):
        entry.tb_next, trace = trace, entry
    return trace


def trim(error: BaseException) -> BaseException:
    seen: "set[int]" = set()
    pending: "list[BaseException | None]" = [error]
    while pending:
        link = pending.pop()
        if link is not None and id(link) not in seen:
            seen.add(id(link))
            link.__traceback__ = own_frames(link.__traceback__, from_cell=link is error)
            pending += link.__cause__, link.__context__
    return error
