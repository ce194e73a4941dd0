"""Looks at a sandbox from inside. Each test runs in a forked runner and in a fresh one."""

import ast
import os
import platform
import re
import socket
import stat
import textwrap

import host
import pytest
from host import Sleeper
from privileges import assert_own_filter, assert_spare_identity

pytestmark = pytest.mark.guest

PRELUDE = """
import ctypes, errno, os, signal, socket, sys
libc = ctypes.CDLL(None, use_errno=True)
def attempt(action, *args):
    try:
        action(*args)
    except OSError as error:
        return errno.errorcode[error.errno]
    return "ok"
def call(name, *args):
    result = getattr(libc, name)(*args)
    return "ok" if result >= 0 else errno.errorcode[ctypes.get_errno()]
def read(path):
    return open(path).read()
def status(name):
    return dict(line.split(":", 1) for line in read("/proc/self/status").splitlines())[name].strip()
"""


@pytest.fixture(params=["forked", "fresh"])
def inside(request, daemon):
    """Runs Python, and returns the value of its last line. `denied` is then what was refused."""

    def evaluate(code, daemon=daemon, **fields):
        *body, last = textwrap.dedent(code).strip().splitlines()
        program = PRELUDE + "\n".join(body) + f"\nprint(repr(({last})))\n"
        if request.param == "forked":
            # Only a template has imported this already.
            result = daemon.python(
                "assert 'heapq' in __import__('sys').modules" + program, **fields
            )
        else:
            result = daemon.shell('exec python3 -Sc "$1"', args=[program], **fields)
        assert result.status == "ok", result
        evaluate.denied = set(host.denied(result))
        return ast.literal_eval(result.stdout)

    evaluate.language = "python" if request.param == "forked" else "shell"
    return evaluate


def test_every_namespace_is_new(daemon, inside):
    kinds = ["user", "mnt", "net", "pid", "ipc", "uts", "cgroup"]
    with Sleeper(daemon, inside.language) as neighbour:
        theirs = {
            os.readlink(f"/proc/{pid}/ns/{kind}")
            for kind in kinds
            for pid in (neighbour.pid, "self")
        }
        mine = inside(f"[os.readlink('/proc/self/ns/' + kind) for kind in {kinds}]")

    assert len(theirs) == 14 and len(set(mine) - theirs) == 7


def test_loopback_is_the_only_network(inside):
    with socket.create_server(("127.0.0.1", 0)) as canary, socket.socket(socket.AF_UNIX) as named:
        named.bind("")
        named.listen()
        seen = inside(
            f"""
            own = socket.create_server(("127.0.0.1", 0))
            reach = lambda address: attempt(socket.create_connection, address)
            canary = reach({canary.getsockname()})
            abstract = attempt(socket.socket(socket.AF_UNIX).connect, {named.getsockname()})
            routes = read("/proc/net/route").splitlines()[1:]
            socket.if_nameindex()[0], routes, canary, abstract, reach(own.getsockname())
        """
        )

    assert seen == ((1, "lo"), [], "ECONNREFUSED", "ECONNREFUSED", "ok")
    # Some kernels give every namespace tunnel devices, which are down.
    assert inside(
        """
        import fcntl, struct
        ask = lambda name: fcntl.ioctl(socket.socket(), 0x8913, struct.pack("40s", name.encode()))
        [name for _, name in socket.if_nameindex() if struct.unpack_from("H", ask(name), 16)[0] & 1]
    """
    ) == ["lo"]


def test_the_host_name_is_the_sandboxs_own_and_resolves(inside):
    assert inside("socket.gethostname(), socket.gethostbyname('snip')") == ("snip", "127.0.0.1")


def test_a_run_is_an_ordinary_named_user_and_not_pid_1(inside):
    assert (
        inside(
            """
        import pwd
        pwd.getpwuid(os.getuid()).pw_name, os.getresuid(), os.getgroups(), os.getpid() > 1
    """
        )
        == ("snip", (1000, 1000, 1000), [], True)
    )


def test_no_two_live_runs_share_a_host_id_even_across_daemons(daemon, start, inside):
    other = start()
    with Sleeper(daemon, inside.language) as a, Sleeper(daemon, inside.language) as b:
        with Sleeper(other, inside.language) as c:
            ids = [
                host.status_of(run.pid)[kind].split()
                for run in (a, b, c)
                for kind in ("Uid", "Gid")
            ]

    assert all(len(set(four)) == 1 for four in ids)
    assert len({four[0] for four in ids}) == 3 and min(a.uid, b.uid, c.uid) >= host.FIRST_ID


def test_root_never_owns_the_user_namespace(daemon, inside):
    import fcntl
    import struct

    ns_get_owner_uid = 0xB704
    with Sleeper(daemon, inside.language) as run, open(f"/proc/{run.pid}/ns/user") as namespace:
        (owner,) = struct.unpack("I", fcntl.ioctl(namespace, ns_get_owner_uid, bytes(4)))
        mapped = [int(line.split()[1]) for line in open(f"/proc/{run.pid}/uid_map")]

    assert owner >= host.FIRST_ID and owner != run.uid and min(mapped) >= host.FIRST_ID


def test_init_is_out_of_reach(inside):
    assert (
        inside(
            """
        import resource
        limit = attempt(resource.prlimit, 1, resource.RLIMIT_NOFILE, (1, 1))
        slow = attempt(os.setpriority, os.PRIO_PROCESS, 1, 19)
        visible = [int(name) for name in os.listdir("/proc") if name.isdigit()]
        attempt(os.kill, 1, 9), limit, slow, visible == [os.getpid()]
    """
        )
        == ("EPERM", "EPERM", "EPERM", True)
    )


def test_a_run_cannot_use_up_per_user_counters(inside):
    assert (
        inside(
            """
        import resource
        instances = [call("inotify_init") for _ in range(6)]
        kinds = resource.RLIMIT_SIGPENDING, resource.RLIMIT_MSGQUEUE, resource.RLIMIT_MEMLOCK
        watches = read("/proc/sys/user/max_inotify_watches")
        instances, watches, [resource.getrlimit(k) for k in kinds]
    """
        )
        == (["ok"] * 4 + ["EMFILE"] * 2, "1024\n", [(512, 512), (8192, 8192), (65536, 65536)])
    )


def test_each_run_has_its_own_cgroup_with_its_limits(daemon, inside):
    monitor = host.cgroups_of(daemon.ask(op="status").pid)
    with Sleeper(daemon, inside.language, memory_mb=100) as run:
        groups = host.cgroups_of(run.pid)
        members = (groups[""] / "cgroup.procs").read_text().split()
        files = {"memory": "memory.max", "cpu": "cpu.max", "pids": "pids.max"}
        if host.HYBRID:
            files.update(memory="memory.limit_in_bytes", cpu="cpu.cfs_quota_us")
        limits = [
            (groups.get(name, groups[""]) / file).read_text().split()[0]
            for name, file in files.items()
        ]

    assert members == [str(run.pid)]
    assert limits == [str(100 << 20), "100000", "512"]
    for name, group in groups.items():
        assert group.parent.parent == (monitor[name] if host.HYBRID else monitor[name].parent)
    assert {line.split(":")[2] for line in inside('read("/proc/self/cgroup").split()')} == {"/"}


def test_the_root_is_read_only_and_holds_nothing_of_the_host(inside, folder):
    (folder / "canary").write_text("secret")
    top, writes, hidden, users = inside(
        f"""
        paths = ["/x", "/usr/x", "/etc/x", "/etc/hosts", "/dev/x", "/snip/lib/x", "/snip/x"]
        absent = ["{folder}/canary", "/etc/shadow", "/etc/ssh", "/etc/ssl/private", "/run", "/sys"]
        users = [line.split(":")[0] for line in open("/etc/passwd")]
        writes = [attempt(open, path, "a") for path in paths]
        os.listdir("/"), writes, [attempt(os.stat, p) for p in absent], users
    """
    )

    assert set(top) - {"lib64"} == set("bin dev etc lib mnt proc sbin snip tmp usr var".split())
    assert set(writes) <= {"EROFS", "EACCES"} and set(hidden) == {"ENOENT"}
    assert users == ["root", "snip", "nobody"]
    # The run owns none of these, so only the mounts' flags show that they are read-only. The root
    # is unsealed for a moment to take a workspace.
    sealed = '["/", "/etc", "/dev", "/var", "/usr", "/snip/lib"]'
    flags = f"[path for path in {sealed} if not os.statvfs(path).f_flag & os.ST_RDONLY]"
    assert inside(flags) == inside(flags, workspace=str(folder)) == []


def test_what_policy_names_is_read_only_though_anyone_may_write_it(start, inside, folder):
    for name in "system", "mounts":
        (folder / name).mkdir()
        (folder / name).chmod(0o777)
    daemon = start(f"[defaults]\nsystem += {folder}/system\nmounts += {folder}/mounts")

    writes = inside(
        f"[attempt(open, '{folder}/' + name + '/new', 'w') for name in ('system', 'mounts')]",
        daemon,
    )

    assert writes == ["EROFS"] * 2 and list(folder.glob("*/*")) == []


def test_every_file_in_the_root_is_named_by_policy_or_made_up(daemon, inside):
    (profile,) = daemon.ask(op="policy", language=inside.language, tier="read-only").profiles
    rules = [rule["value"] for rule in profile["rules"] if rule["key"] == "system"]
    named = [item.rpartition(":")[2] for item in " ".join(rules).split()]
    made_up = {f"/etc/{name}" for name in "passwd group hosts hostname nsswitch.conf mtab".split()}

    found = inside(
        f"""
        from fnmatch import fnmatch
        def walk(folder):
            for entry in os.scandir(folder):
                if any(fnmatch(entry.path, each) for each in {named + ["/proc", "/dev", "/snip"]}):
                    continue
                yield from walk(entry) if entry.is_dir(follow_symlinks=False) else [entry.path]
        list(walk("/"))
    """
    )

    assert set(found) == made_up


def test_every_mount_is_nosuid_and_only_scratch_is_writable(inside):
    mounts = inside('[line.split()[4:6] for line in open("/proc/self/mountinfo")]')
    writable = {path for path, options in mounts if "rw" in options.split(",")}

    assert all("nosuid" in options for _, options in mounts)
    assert writable == {"/proc", "/dev/pts", "/snip", "/tmp", "/var/tmp", "/dev/shm", "/mnt"}


def test_dev_is_minimal_and_works(inside):
    names, works = inside(
        """
        open("/dev/null", "w").write("x")
        master, slave = os.openpty()
        sorted(os.listdir("/dev")), (len(open("/dev/urandom", "rb").read(4)), os.ttyname(slave))
    """
    )

    assert names == "fd full null ptmx pts random shm stderr stdin stdout tty urandom zero".split()
    assert works == (4, "/dev/pts/0")


def test_nothing_is_left_for_the_next_run(inside):
    code = """
        places = [os.environ["HOME"], "/tmp", "/var/tmp", "/dev/shm", "."]
        found = [os.listdir(place) for place in places]
        found.append(read("/proc/sysvipc/shm").splitlines()[1:])
        written = [attempt(open, place + "/mark", "w") for place in places]
        written.append(call("shmget", 7, 1, 0o1600))
        found, written
    """

    # More runs than a pool holds, so that a sandbox that went back into it would come round.
    assert [inside(code) for _ in range(10)] == [([[]] * 6, ["ok"] * 6)] * 10


def test_dangerous_calls_fail_and_ordinary_ones_work(inside):
    numbers = {"x86_64": (321, 250, 56), "aarch64": (280, 219, 220)}[platform.machine()]
    outcomes = inside(
        f"""
        bpf, keyctl, clone = {numbers}
        seen = dict(
            unshare=call("unshare", 0x10000000), setns=call("setns", 0, 0),
            clone=call("syscall", clone, 0x10000000 | 17, 0, 0, 0, 0),
            mount=call("mount", b"none", b"/tmp", b"tmpfs", 0, None), chroot=call("chroot", b"/"),
            ptrace=call("ptrace", 0, 0, 0, 0), bpf=call("syscall", bpf, 0, 0, 0),
            keyctl=call("syscall", keyctl, 0, -3, 0), vsock=call("socket", 40, 1, 0),
            packet=call("socket", 17, 3, 0), uevent=call("socket", 16, 3, 15),
            device=attempt(os.mknod, "null", {stat.S_IFCHR}, 0),
            io_uring=call("syscall", 425, 1, 0), clone3=call("syscall", 435, 0, 0),
            unknown=call("syscall", 999),
            fifo=attempt(os.mkfifo, "fifo"), unix=call("socket", 1, 1, 0),
            fork=call("system", b"true"),
        )
        seen
    """
    )

    expected = dict.fromkeys(outcomes, "EPERM")
    expected.update(dict.fromkeys(["io_uring", "clone3", "unknown"], "ENOSYS"))
    expected.update(dict.fromkeys(["fifo", "unix", "fork"], "ok"))
    assert outcomes == expected
    # The kernel too says EPERM to these, for want of a capability. The filter must say it first.
    assert {"mount", "chroot", "bpf"} <= inside.denied
    assert inside('call("socket", 17, 3, 0)') == "EPERM" and inside.denied == {"socket"}


def test_a_run_cannot_answer_for_its_own_filter(inside):
    number = {"x86_64": 317, "aarch64": 277}[platform.machine()]

    assert (
        inside(
            f"""
        import struct
        allow = ctypes.create_string_buffer(struct.pack("HBBI", 6, 0, 0, 0x7fff0000))
        program = struct.pack("HP", 1, ctypes.addressof(allow))
        [call("syscall", {number}, 1, flags, program) for flags in (8, 0)]
    """
        )
        == ["EPERM", "ok"]
    )


def test_a_call_of_another_abi_never_runs(inside):
    outcome = inside(
        """
        pid = os.fork()
        if pid == 0:
            os._exit(call("syscall", 0x40000000 + 39) != "ENOSYS")
        os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
    """
    )

    assert outcome == (-31 if platform.machine() == "x86_64" else 0)
    if platform.machine() != "x86_64":
        return
    # i386's getpid: mov $20, %eax; int $0x80; ret. A kernel without that ABI gives SIGSEGV.
    outcome = inside(
        """
        import mmap
        page = mmap.mmap(-1, 4096, prot=7)
        page.write(bytes.fromhex("b814000000cd80c3"))
        pid = os.fork()
        if pid == 0:
            ctypes.CFUNCTYPE(ctypes.c_int)(ctypes.addressof(ctypes.c_char.from_buffer(page)))()
            os._exit(0)
        os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
    """
    )
    assert outcome in (-31, -11)


def test_no_capability_is_held_or_can_be_gained(inside):
    assert (
        inside(
            """
        sets = {status("Cap" + name) for name in ("Inh", "Prm", "Eff", "Bnd", "Amb")}
        sets, status("NoNewPrivs"), status("Seccomp"), attempt(os.setuid, 0)
    """
        )
        == ({"0" * 16}, "1", "2", "EPERM")
    )


def test_session_signals_and_umask_are_clean(inside):
    assert (
        inside(
            """
        changed = [s for s in signal.valid_signals() if signal.getsignal(s) != signal.SIG_DFL]
        own = os.getsid(0) == os.getpid()
        own, attempt(open, "/dev/tty"), status("SigBlk"), sorted(map(int, changed)), os.umask(0)
    """
        )
        == (True, "ENXIO", "0" * 16, [2, 13, 25], 0o22)
    )  # Python's own three


def test_the_environment_holds_nothing_of_the_daemons(inside):
    names = inside("list(os.environ)")
    known = r"SNIP_\w+|\w+_NUM_THREADS|PATH|HOME|USER|LOGNAME|LANG|SHELL|TMPDIR|PWD|SHLVL"
    runtimes = r"|PYTHONUNBUFFERED|MPLBACKEND|PIP_RETRIES|npm_config_\w+"
    runtimes += r"|GOMAXPROCS|GOMEMLIMIT|JDK_ALTERNATE_VM|LSAN_OPTIONS|PHPRC"

    assert (
        "HOME" in names
        and [name for name in names if not re.fullmatch(known + runtimes, name)] == []
    )


def test_only_three_pipes_are_open_and_they_can_be_reopened(inside):
    links, reopened = inside(
        """
        links = {int(n): os.readlink(f"/proc/self/fd/{n}") for n in os.listdir("/proc/self/fd")
                 if os.path.exists(f"/proc/self/fd/{n}")}
        streams = {"stdin": "r", "stdout": "w", "stderr": "w"}
        links, [attempt(open, "/dev/" + name, mode) for name, mode in streams.items()]
    """
    )

    assert sorted(links) == [0, 1, 2] and all(link.startswith("pipe:") for link in links.values())
    assert reopened == ["ok"] * 3


def test_code_is_in_no_command_line(daemon):
    result = daemon.shell("cat /proc/$$/cmdline /proc/$$/environ; : a-marker; cat $0")

    assert result.stdout.count("a-marker") == 1


@pytest.mark.parametrize("program, has_root", [("snipd-front", False), ("snipd-init", True)])
def test_the_helpers_are_unprivileged_and_filtered(start, program, has_root):
    daemon = start("[defaults]\npool = 0")
    with Sleeper(daemon) as run:
        (pid,) = host.children(daemon.process.pid, program)
        status, root = host.status_of(pid), os.listdir(f"/proc/{pid}/root")
        own_group = host.cgroups_of(pid)[""] != host.cgroups_of(run.pid)[""]
        assert_spare_identity(pid)
        assert_own_filter(pid, daemon.process.pid)

    assert host.FIRST_ID <= int(status["Uid"].split()[0]) != run.uid and own_group
    assert (status["Seccomp"], status["NoNewPrivs"], bool(root)) == ("2", "1", has_root)
    # Init may kill within its own user namespace.
    assert int(status["CapPrm"], 16) == (1 << 5 if has_root else 0)


def test_the_monitor_drops_the_capabilities_that_it_does_not_need(daemon):
    status = host.status_of(daemon.ask(op="status").pid)
    net_admin, sys_module, sys_rawio, sys_admin, mknod = (1 << n for n in (12, 16, 17, 21, 27))

    for name in ("CapPrm", "CapBnd"):
        held = int(status[name], 16)
        assert held & sys_admin and not held & (net_admin | sys_module | sys_rawio | mknod)


@pytest.mark.parametrize("language", ["shell", "python"])
def test_a_failed_step_is_named_and_nothing_runs(start, folder, language):
    daemon = start(f"[defaults]\nmounts = {folder}/absent")
    code = {"shell": "echo >ran", "python": "open('ran', 'w')"}[language]
    fields = {"workspace": str(folder), "tier": "workspace-write"}

    error = daemon.run(language, code, **fields).error
    assert error.code == "internal" and f"open {folder}/absent: No such file" in error.message
    assert not (folder / "ran").exists()
    (folder / "absent").mkdir()
    assert daemon.run(language, code, **fields).status == "ok" and (folder / "ran").exists()
