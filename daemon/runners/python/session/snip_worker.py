"""The __main__ of a worker that a session starts with spawn or forkserver. Runs confined."""

import ast as _ast
import sys as _sys
from typing import NoReturn as _NoReturn

_has_looked = False


def _import_call() -> None:
    """Only a call that tests `__name__` expects to be imported, as a script does."""
    try:
        with open(_sys.argv[0], "rb") as file:
            tree = _ast.parse(file.read(), file.name)
    except OSError:
        return
    tests = [statement.test for statement in tree.body if isinstance(statement, _ast.If)]
    if any(getattr(node, "id", "") == "__name__" for test in tests for node in _ast.walk(test)):
        exec(compile(tree, file.name, "exec", dont_inherit=True), vars(_sys.modules[__name__]))


def _stand_in(name: str) -> type:
    """It fails when it is called. A pool whose worker cannot read a task would wait for ever."""

    def refuse(*_: object, **__: object) -> _NoReturn:
        raise RuntimeError(
            f"{name} was defined in a session, so a worker that is started with spawn or "
            "forkserver cannot import it: use the start method fork, or put it in a module"
        )

    return type(name, (), {"__new__": refuse})


def __getattr__(name: str) -> object:
    global _has_looked
    if name.startswith("__"):
        raise AttributeError(name)
    if not _has_looked:
        _has_looked = True
        _import_call()
    return vars(_sys.modules[__name__]).get(name) or _stand_in(name)
