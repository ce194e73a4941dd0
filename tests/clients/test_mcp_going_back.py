"""A model's Python session survives its mistakes, branches, and works in the background."""

from agents.mcp_host import Host
from harness import wait_until


def test_a_call_is_undone_by_default_and_a_checkpoint_can_be_restored(start):
    hog = "x += 2; y = b'y' * (99 << 20); x"
    with Host(start()) as host:
        host.call("python", "x = 1", session="s", checkpoint="one", memory_mb=64)
        undone = host.call("python", hog, session="s")
        grown = host.call("python", hog, session="s", memory_mb=256)
        restored = host.call("python", "x", session="s", restore="one")

    assert (undone.data.status, undone.data.session_state) == ("memory_limit", "rolled_back")
    assert undone.isError and "as it was before this call" in undone.text
    assert (grown.data.stdout, restored.data.stdout) == ("3\n", "1\n")


def test_what_a_background_session_printed_meanwhile_is_marked(start):
    with Host(start()) as host:
        host.call("shell", "while sleep .01; do echo tick; done &", session="s", background=True)

        def call():
            return host.call("shell", "", session="s").text

        wait_until(lambda: "<earlier_stdout>\ntick" in call(), "earlier output")
