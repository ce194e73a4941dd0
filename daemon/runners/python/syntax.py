"""syntax.py FILE: fails if the interpreter that would run FILE cannot compile it. Runs confined."""

import os
import sys

file = sys.argv[1]
if ("SNIP_WORKSPACE" in os.environ or "SNIP_MOUNTS" in os.environ) and not sys.argv[2:]:
    command = ["snip-python", sys.executable, "-S", __file__, file, "--as-is"]
    os.execv("/snip/lib/snip-python", command)

sys.tracebacklimit = 0
with open(file, "rb") as source:
    compile(source.read(), file, "exec", dont_inherit=True)
