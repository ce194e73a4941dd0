"""serve.py [FD]: serves a session. FD holds a first job that another interpreter has taken."""

import sys

sys.path[:1] = "/snip/lib/session", "/snip/lib/python"
import snip_session  # noqa: E402

snip_session.serve()
