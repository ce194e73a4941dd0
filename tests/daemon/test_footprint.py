"""What the shipped build keeps of the host's memory. A sanitizer's allocator would keep more."""

import host
import pytest
from harness import wait_until


def held_kib(pid):
    return int(host.status_of(pid)["RssAnon"].split()[0])


@pytest.mark.parametrize("stdin_size", [0, 100_000])
def test_a_front_gives_back_what_a_burst_took(start, stdin_size):
    daemon = start("[daemon]\nqueue_per_slot = 200\n")
    with daemon.connect() as first:
        first.ask(language="shell", code="")
        (front,) = host.children(daemon.process.pid, "snipd-front")
        before = held_kib(front)
        for n in range(100):
            first.send(id=n, language="shell", code="sleep 0.1", stdin="x" * stdin_size)
        # What the front keeps for these lies above the burst on its heap.
        later = [daemon.connect() for _ in range(20)]
        assert all(each.ask(op="info").languages for each in later)
        assert [first.read().status for _ in range(100)] == ["ok"] * 100

        wait_until(lambda: held_kib(front) < before + 512, "the memory to be given back")
        for each in later:
            each.close()


@pytest.mark.parametrize("change", ["reload", "compiler"])
def test_a_front_drops_the_programs_that_are_outdated(start, folder, change):
    policy = (
        "[language toy]\ncompile = bash {file}\ncommand = {program}\n"
        f"watch = {folder}\nmounts = {folder}\n"
    )
    daemon = start(policy)
    small = "cp /bin/true /snip/code/main"
    with daemon.connect() as connection:
        assert connection.ask(language="toy", code=small).status == "ok"
        (front,) = host.children(daemon.process.pid, "snipd-front")
        before = held_kib(front)
        for _ in range(8):
            large = f"{small}; head -c 2M /dev/zero > /snip/code/data"
            assert connection.ask(language="toy", code=large).status == "ok"
            if change == "reload":
                daemon.reload(policy)
            else:
                (folder / "header").write_text("changed")
            wait_until(
                lambda: not connection.ask(language="toy", code=small).compile["cached"],
                "the change to be seen",
            )

        assert held_kib(front) < before + 8192
