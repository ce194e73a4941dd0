"""Runs one snippet as a notebook runs a cell. Runs confined."""

import __future__
import _ast
import builtins
import sys

import snip_annotations
import snip_processes
import snip_runner

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import CodeType, TracebackType
    from typing import Any

CO_COROUTINE = 0x80
NOTEBOOK_COLUMNS = 20
FUTURE_FLAGS = __future__.annotations.compiler_flag
flags = _ast.PyCF_ALLOW_TOP_LEVEL_AWAIT
loop: "Any" = None


def compile_cell(source: str, file: str) -> "list[CodeType]":
    """The statements, and then the final expression if there is one to print."""
    global flags
    tree = compile(source, file, "exec", flags | _ast.PyCF_ONLY_AST, dont_inherit=True)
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
    """The loop runs only for a cell that awaits, so that any other may call asyncio.run()."""
    global loop
    if not any(part.co_flags & CO_COROUTINE for part in parts):
        value = None
        for part in parts:
            value = eval(part, names)
        return value

    import asyncio

    if loop is None or loop.is_closed():
        loop = asyncio.new_event_loop()
    asyncio.set_event_loop(loop)
    task = loop.create_task(evaluate_awaiting(parts, names))
    try:
        return loop.run_until_complete(task)
    finally:
        # Otherwise an interrupted cell would carry on during the next that awaits.
        if task.cancel():
            loop.run_until_complete(asyncio.wait([task]))
        if not task.cancelled():
            task.exception()


def draw_if_figure(value: object) -> None:
    if isinstance(value, getattr(sys.modules.get("matplotlib.figure"), "Figure", ())):
        snip_runner.load_helper("snip_plots").show_figure(value)


def show(value: object) -> None:
    draw_if_figure(value)
    sys.displayhook(value)


def display(*values: object) -> None:
    """Shows each value as a final expression is shown."""
    for value in values:
        draw_if_figure(value)
        print(repr(value))


def widen_frames(pandas: "Any") -> None:
    """pandas takes a session for a terminal, and would leave out the columns that do not fit."""
    pandas.set_option("display.max_columns", NOTEBOOK_COLUMNS)


ADJUSTMENTS = {
    "pandas": widen_frames,
    "multiprocessing.context": snip_processes.fork_by_default,
    "multiprocessing.spawn": snip_processes.replace_workers_main,
}


class AdjustingFinder:
    """Fits a library to the session when it is imported."""

    @staticmethod
    def find_spec(name: str, path: object = None, target: object = None) -> "Any":
        spec = name in ADJUSTMENTS and snip_runner.importer.PathFinder.find_spec(name, path, target)
        if not spec or not spec.loader:
            return None
        load = spec.loader.exec_module

        def exec_module(module: "Any") -> None:
            load(module)
            try:
                ADJUSTMENTS[name](module)
            except AttributeError:
                pass  # It is a project's own module of that name.

        spec.loader.exec_module = exec_module
        return spec


def set_up() -> None:
    vars(builtins)["display"] = display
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
    """Without the runner's, and with `from_cell` without those that led to the snippet."""
    kept: "list[TracebackType]" = []
    while trace:
        file = trace.tb_frame.f_code.co_filename
        if not file.startswith("/snip/lib/"):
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
