"""What the shipped build keeps of the host's memory. A sanitizer's allocator would keep more."""

import host
from harness import wait_until


def test_a_front_gives_back_what_a_burst_took(start):
    daemon = start("[daemon]\nqueue_per_slot = 200\n")
    with daemon.connect() as first:
        first.ask(language="shell", code="")
        (front,) = host.children(daemon.process.pid, "snipd-front")

        def held_kib():
            return int(host.status_of(front)["RssAnon"].split()[0])

        before = held_kib()
        for n in range(100):
            first.send(id=n, language="shell", code="sleep 0.1", stdin="x" * 100_000)
        # What the front keeps for these lies above the burst on its heap.
        later = [daemon.connect() for _ in range(20)]
        assert all(each.ask(op="info").languages for each in later)
        assert [first.read().status for _ in range(100)] == ["ok"] * 100

        wait_until(lambda: held_kib() < before + 512, "the memory to be given back")
        for each in later:
            each.close()
