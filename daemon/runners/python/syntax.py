"""syntax.py FILE: fails if the interpreter that would run FILE cannot compile it. Runs confined."""

import os
import sys

file = sys.argv[1]
is_project = "SNIP_WORKSPACE" in os.environ and os.path.exists(".venv/pyvenv.cfg")
if is_project and not sys.argv[2:]:
    import snip_venv

    python = snip_venv.activate(os.path.abspath(".venv"))
    os.execv(python, [python, "-S", __file__, file, "--as-is"])

sys.tracebacklimit = 0
with open(file, "rb") as source:
    compile(source.read(), file, "exec", dont_inherit=True)
