"""serve.py [FD]: serves a session. FD holds a first job that another interpreter has taken."""

import sys

if sys.hexversion < 0x3080000:
    sys.exit("snipd: " + sys.executable + " is older than Python 3.8: start it from shell")
sys.path[:1] = "/snip/lib/session", "/snip/lib/python"
import snip_session  # noqa: E402

snip_session.serve()
