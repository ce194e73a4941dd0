"""Keeps a session's module-level annotations in `__annotations__`. Runs confined.

From 3.14 on, Python gives a module one function that makes them, which each call would replace.
"""

import _ast

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

OWN_SCOPE = (_ast.FunctionDef, _ast.AsyncFunctionDef, _ast.ClassDef)
BLOCKS = ("body", "orelse", "finalbody", "handlers", "cases")
# An annotation may name what does not exist yet, and is then kept as text.
RECORD = """
try:
    __annotations__[{name!r}] = {annotation}
except Exception:
    __annotations__[{name!r}] = {annotation!r}
"""


def recording(assignment: "Any") -> "Any":
    import ast

    source = RECORD.format(name=assignment.target.id, annotation=ast.unparse(assignment.annotation))
    statement = ast.parse(source).body[0]
    for node in ast.walk(statement):
        ast.copy_location(node, assignment)
    return statement


def record_in(node: "Any") -> None:
    """Follows each annotated assignment with a statement that records its annotation."""
    for name in BLOCKS:
        block = getattr(node, name, [])
        for index, statement in reversed(list(enumerate(block))):
            if isinstance(statement, _ast.AnnAssign) and statement.simple:
                block.insert(index + 1, recording(statement))
            elif not isinstance(statement, OWN_SCOPE):
                record_in(statement)
