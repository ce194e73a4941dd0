"""Does what the command `pytest FILE` would, for the HTTP gateway's /run_code. Runs confined."""

import sys

from snip_needs import require


def main(file: str) -> int:
    require(["pytest"], "python3-pytest")
    import pytest

    sys.argv[0] = "pytest"
    return int(pytest.main([file]))
