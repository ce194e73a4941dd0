"""Which system calls policy can name, and how the rest fail, whichever libseccomp is loaded."""

import subprocess

import pytest
from harness import SNIPD

# Each is given bad arguments, so it does nothing if it is let through.
PROBE = """import ctypes, errno, sys
libc = ctypes.CDLL(None, use_errno=True)
for number in sys.argv[1:]:
    libc.syscall(*map(ctypes.c_long, (int(number), -1, -1, -1, -1, -1, -1)))
    print(errno.errorcode[ctypes.get_errno()])"""
CACHESTAT, MSEAL, SETXATTRAT = 451, 462, 463


def answers(daemon, *numbers, **fields):
    result = daemon.python(PROBE, args=[str(number) for number in numbers], **fields)
    return result.stdout.split(), [denial["what"] for denial in result.get("denials", [])]


def test_every_call_that_is_newer_than_our_list_fails_with_enosys(daemon):
    assert answers(daemon, *range(451, 512)) == (["ENOSYS"] * 61, [])


def test_the_last_calls_of_our_list_are_refused_and_named(daemon):
    assert answers(daemon, 440, 450) == (
        ["EPERM"] * 2,
        ["process_madvise", "set_mempolicy_home_node"],
    )


def test_policy_can_allow_or_deny_a_newer_call_in_one_tier(start):
    daemon = start(
        "[seccomp newer]\nallow = cachestat setxattrat:0=7\ndeny = mseal\n"
        "[tier workspace-write]\nseccomp += newer"
    )
    numbers = CACHESTAT, MSEAL, SETXATTRAT
    bare = subprocess.check_output(["/usr/bin/python3", "-c", PROBE, str(CACHESTAT)], text=True)

    assert answers(daemon, *numbers, tier="workspace-write") == (
        [bare.strip(), "EPERM", "EPERM"],
        ["mseal", "setxattrat"],
    )
    assert answers(daemon, *numbers, tier="read-only") == (["ENOSYS"] * 3, [])


def test_a_call_that_nobody_knows_may_be_absent(start):
    daemon = start("[seccomp ordinary]\nabsent += call_of_the_future mseal")

    assert answers(daemon, MSEAL, 511) == (["ENOSYS"] * 2, [])


@pytest.mark.parametrize(
    "key, item", [("allow", "fchmodat3"), ("deny", "fchmodat3"), ("absent", "fchmodat3:0=1")]
)
def test_no_other_rule_may_name_a_call_that_nobody_knows(tmp_path, key, item):
    (tmp_path / "a.conf").write_text(f"[seccomp ordinary]\n{key} += mseal {item}\n")

    done = subprocess.run([SNIPD, "--check", "--policy-dir", tmp_path], capture_output=True)

    assert done.returncode == 1 and done.stderr.count(b": error: ") == 1
    assert f"a.conf:2: error: {key}: '{item}' is not".encode() in done.stderr
