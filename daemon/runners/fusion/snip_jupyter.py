"""Runs cells in an IPython kernel, for the HTTP gateway's /run_jupyter. Runs confined.

stdin is a JSON array of the cells. A cell that raises does not stop those after it.
"""

import contextlib
import importlib
import json
import os
import queue
import shutil
import subprocess
import sys
from typing import Any

from snip_needs import require

HOME = os.path.expanduser("~")


def prepare_plots() -> None:
    """Lets the kernel choose its inline backend, and spares matplotlib listing the fonts."""
    os.environ.pop("MPLBACKEND", None)
    for lists in "/snip/lib/python/fonts", f"{sys.prefix}/share/snipd/fonts":
        with contextlib.suppress(OSError):
            shutil.copytree(lists, f"{HOME}/.cache/matplotlib", dirs_exist_ok=True)


def start_kernel() -> Any:
    jupyter = importlib.import_module("jupyter_client")
    # With no folders to search, the only kernel is this interpreter's own.
    kernel = jupyter.KernelManager(
        kernel_spec_manager=jupyter.kernelspec.KernelSpecManager(kernel_dirs=[]),
        transport="ipc",
        connection_file=f"{HOME}/.kernel.json",
        ip=f"{HOME}/.kernel",
    )
    # Its debugger would warn on stderr, and its stdout repeats what the cells already have.
    os.environ["PYDEVD_DISABLE_FILE_VALIDATION"] = "1"
    kernel.start_kernel(stdout=subprocess.DEVNULL)
    return kernel


def run_cell(kernel: Any, client: Any, cell: str) -> "dict[str, Any] | None":
    """Gives None if the kernel dies, which the client's own loop would never notice."""
    outputs: "dict[str, Any]" = {"stdout": "", "stderr": "", "display": [], "error": []}
    request = client.execute(cell, allow_stdin=False, stop_on_error=False)
    while True:
        try:
            message = client.get_iopub_msg(timeout=0.2)
        except queue.Empty:
            if kernel.is_alive():
                continue
            return None
        kind, content = message["msg_type"], message["content"]
        if message["parent_header"].get("msg_id") != request:
            continue
        if kind == "stream":
            outputs[content["name"]] += content["text"]
        elif kind == "error":
            outputs["error"].append(content)
        elif kind in ("execute_result", "display_data"):
            outputs["display"].append(content["data"])
        elif kind == "status" and content["execution_state"] == "idle":
            return outputs


def main(outputs_file: str) -> int:
    require(["IPython", "ipykernel", "jupyter_client"], "python3-ipykernel")
    prepare_plots()
    kernel = start_kernel()
    client = kernel.client()
    client.start_channels()
    client.wait_for_ready()

    results = []
    for number, cell in enumerate(json.load(sys.stdin), 1):
        results.append(run_cell(kernel, client, cell))
        if results[-1] is None:
            print(f"The kernel died in cell {number}.", file=sys.stderr)
            return 1
    # A clean exit flushes the files that cells left open.
    kernel.shutdown_kernel()
    with open(outputs_file, "w") as file:
        json.dump(results, file)
    return 0
