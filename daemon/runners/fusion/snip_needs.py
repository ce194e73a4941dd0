"""Tells the HTTP gateway that a driver lacks a package, which is not the snippet's fault."""

import importlib.util
import json
import sys

EXIT_CANNOT_RUN = 126


def require(modules: "list[str]", packages: str) -> None:
    for module in modules:
        if not importlib.util.find_spec(module):
            message = f"Python has no module {module}: sudo apt install {packages}"
            with open("/snip/out/report", "a") as report:
                print("message", json.dumps(message), file=report)
            sys.exit(EXIT_CANNOT_RUN)
