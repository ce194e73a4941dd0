"""start.py [FILE ARG...]: runs FILE, or without one waits for a job.

A script is compiled at every start, so all the work is in a module, which is not.
"""

import sys

if sys.hexversion < 0x3080000:
    sys.exit("snipd: " + sys.executable + " is older than Python 3.8: start it from shell")
sys.path.insert(0, __file__.rpartition("/")[0])
import snip_runner  # noqa: E402

if sys.argv[1:]:
    snip_runner.run_file(sys.argv[1:])
snip_runner.serve(snip_runner.take_stock())
