"""snip-http's /run_jupyter, with a real kernel."""

import base64
import subprocess

import pytest
from agents.common import PLOT, PNG
from agents.gateway import Gateway
from harness import encode

QUIET = {"stdout": "", "stderr": "", "display": [], "error": []}


@pytest.fixture(scope="module")
def gateway(daemon):
    with Gateway(daemon) as started:
        yield started


def run_cells(gateway, *cells, **fields):
    status, reply = gateway.post("/run_jupyter", {"cells": cells, **fields})
    assert status == 200, reply
    return reply


def test_cells_share_one_kernel_and_go_on_after_an_error(gateway):
    reply = run_cells(
        gateway,
        "import asyncio, sys\nword = open('in').read()",
        "word",
        "print(word, file=sys.stderr)\n1 / 0",
        "await asyncio.sleep(0)\nprint(_)",
        "%%writefile out\né",
        "!cat in",
        "from IPython.display import HTML\ndisplay(HTML('<b>'));",
        "left_open = open('/tmp/late', 'w')\nleft_open.write('flushed');",
        files={"in": encode(b"sent")},
        fetch_files=["out", "/tmp/late"],
        cell_timeout=0.0,
    )

    assert (reply.status, reply.message, reply.driver["return_code"]) == ("Success", "", 0)
    assert reply.files == {"out": "é\n".encode(), "/tmp/late": b"flushed"}
    first, value, failed, awaited, _, shell, rich, _ = reply.cells
    assert first == QUIET
    assert value == {**QUIET, "display": [{"text/plain": "'sent'"}]}
    assert failed["stderr"] == "sent\n" and failed["error"][0]["ename"] == "ZeroDivisionError"
    assert failed["error"][0].keys() == {"ename", "evalue", "traceback"}
    assert (awaited["stdout"], shell["stdout"]) == ("sent\n", "sent")
    assert rich["display"][0]["text/html"] == "<b>"


def test_a_plot_belongs_to_the_cell_that_drew_it(gateway):
    reply = run_cells(gateway, PLOT, "pass", "plt.plot([1, 2]);")

    shown, nothing, unshown = (cell["display"] for cell in reply.cells)
    assert nothing == []
    for (plot,) in shown, unshown:
        assert base64.b64decode(plot["image/png"]).startswith(PNG)


def test_a_kernel_that_dies_fails_the_request(gateway):
    reply = run_cells(gateway, "1", "import os; os._exit(0)", "2")

    assert (reply.status, reply.cells) == ("Failed", [])
    assert "The kernel died in cell 2." in reply.driver["stderr"]


def test_cells_that_outlast_the_limit_fail(start):
    with Gateway(start("[tier read-only]\ntimeout = 1s\nmax_timeout = 1s\n")) as gateway:
        reply = run_cells(gateway, "import time; time.sleep(3000)")

    assert (reply.status, reply.cells) == ("Failed", [])
    assert reply.driver["status"] == "TimeLimitExceeded"
    assert "total_timeout was lowered to 1 s" in reply.message


def test_cell_timeout_stops_no_cell_as_in_the_original_and_the_answer_says_so(gateway):
    reply = run_cells(gateway, "import time; time.sleep(0.3); print(1)", cell_timeout=0.01)

    assert (reply.status, reply.cells) == ("Success", [{**QUIET, "stdout": "1\n"}])
    assert reply.message.startswith("cell_timeout has no effect")


def test_outputs_that_do_not_fit_are_never_a_success(start):
    with Gateway(start("[tier read-only]\nmax_files_size = 10K\n")) as gateway:
        reply = run_cells(gateway, "print('x' * 20000)")

    assert (reply.status, reply.message) == ("Failed", "files passed policy's cap and was cut")


@pytest.mark.parametrize("body, cause", [
    ({}, "'cells' must be an array of strings"),
    ({"cells": ["1", 2]}, "'cells' must be an array of strings"),
    ({"cells": [], "kernel": "ir"}, "'kernel' must be \"python3\""),
    ({"cells": [], "total_timeout": 0}, "'total_timeout' must be above zero"),
    ({"cells": [], "cell_timeout": []}, "'cell_timeout' must be a number of seconds"),
])  # fmt: skip
def test_a_bad_body_is_422(gateway, body, cause):
    status, reply = gateway.post("/run_jupyter", body)

    assert (status, reply.error.message) == (422, cause)


def test_a_python_without_the_packages_says_what_to_install(start, folder):
    venv = folder / "venv"
    subprocess.run(["/usr/bin/python3", "-m", "venv", "--without-pip", venv], check=True)
    policy = f"[language python]\nmounts += {venv}:/opt/venv\npath = /opt/venv/bin /usr/bin\n"
    with Gateway(start(policy)) as gateway:
        cells, (_, tests) = run_cells(gateway, "1"), gateway.run_code("pytest", "pass")

    assert (cells.status, tests.status) == ("SandboxError", "SandboxError")
    assert cells.message == "Python has no module IPython: sudo apt install python3-ipykernel"
    assert tests.message == "Python has no module pytest: sudo apt install python3-pytest"
