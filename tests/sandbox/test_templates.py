"""Templates: which one a run comes from, their confinement, and their end."""

import compileall
import os
import subprocess
import time

import host
import pytest
from harness import SLOW, wait_until
from host import Sleeper
from privileges import assert_spare_identity

# Forks of one template share its hash seed; fresh interpreters do not.
SEED = "print(hash('snip'))"
SEEDS = {"python": SEED, "ruby": "p 'snip'.hash"}
each_language = pytest.mark.parametrize("language", SEEDS)


def templates(daemon):
    return host.children(daemon.process.pid, "template")


def seeds(daemon, count, language="python", **fields):
    return {int(daemon.run(language, SEEDS[language], **fields).stdout) for _ in range(count)}


@pytest.mark.parametrize(
    "imports, warm",
    [
        ("import os", "json"),
        ("import os, numpy as np", "json numpy"),
        ("def f():\n    from pandas.io import api", "json numpy pandas"),
        ("x = 1; import matplotlib.pyplot as plt", "json numpy pandas matplotlib"),
        ("'''\nimport pandas\n'''", "json numpy pandas"),
    ],
)
def test_the_preload_set_is_picked_from_the_imports(daemon, imports, warm):
    names = "json numpy pandas matplotlib".split()
    code = f"import sys\nprint(*[name for name in {names} if name in sys.modules])\n{imports}"

    assert daemon.python(code).stdout == warm + "\n"


def test_policy_defines_preload_sets(start):
    daemon = start(
        "[preload mail]\nimports = smtplib\nmodules = no_such_module email\n"
        "[language python]\npreload += mail"
    )
    code = "import sys; print('email' in sys.modules)\n"

    assert [daemon.python(code + more).stdout for more in ("", "import smtplib")] == [
        "False\n",
        "True\n",
    ]


@each_language
def test_templates_start_on_first_use_and_policy_can_turn_them_off(start, language):
    daemon = start()
    assert templates(daemon) == []
    assert len(seeds(daemon, 3, language)) == 1 and len(templates(daemon)) == 1

    daemon.reload(f"[language {language}]\ntemplate =")
    assert len(seeds(daemon, 3, language)) == 3
    wait_until(lambda: not templates(daemon), "the old template to stop")


@pytest.mark.parametrize("line", ["template_runs = 3", "template_lifetime = 300ms"])
def test_templates_are_renewed(start, line):
    daemon = start(f"[defaults]\n{line}")
    seen = set()

    wait_until(lambda: seen.update(seeds(daemon, 1)) or len(seen) > 2, "two renewals")
    wait_until(lambda: len(templates(daemon)) <= 2, "the old ones to stop")


@pytest.mark.parametrize("language", [pytest.param("python", marks=pytest.mark.guest), "ruby"])
def test_a_template_has_no_privilege_no_network_and_a_read_only_root(start, language):
    daemon = start()
    with Sleeper(daemon, language) as run:
        (pid,) = templates(daemon)
        status = host.status_of(pid)
        assert_spare_identity(pid)

    assert host.FIRST_ID <= host.uid_of(pid) != run.uid and status["NoNewPrivs"] == "1"
    assert {status[f"Cap{name}"] for name in ("Inh", "Prm", "Eff", "Bnd", "Amb")} == {"0" * 16}
    assert os.readlink(f"/proc/{pid}/ns/net") != os.readlink("/proc/self/ns/net")
    assert os.statvfs(f"/proc/{pid}/root").f_flag & os.ST_RDONLY
    assert os.listdir(f"/proc/{pid}/root/snip/code") == [] and not os.path.exists(
        f"/proc/{pid}/root/root"
    )


@pytest.mark.guest
def test_a_template_that_dies_costs_no_request(start):
    daemon = start()
    with Sleeper(daemon, "python") as run:
        host.kill(*templates(daemon))
        assert len(seeds(daemon, 6)) > 0 and run.cancel().status == "cancelled"

    wait_until(lambda: daemon.python("1").status == "ok" and templates(daemon), "a new template")


@pytest.mark.parametrize(
    "text",
    ["raise SystemExit", "import mmap; shared = mmap.mmap(-1, 4096)", "left = open('/dev/null')"],
)
def test_a_template_that_fails_or_would_share_state_gives_way_to_fresh_runs(start, folder, text):
    (folder / "awkward.py").write_text(text)
    daemon = start(
        f"[language python]\nmounts = {folder}\nenv += PYTHONPATH={folder}\n"
        "[preload common]\nmodules += awkward"
    )

    assert len(seeds(daemon, 3)) == 3 and "runs start afresh" in daemon.log()


def test_a_warm_modules_hooks_see_one_fork(start, folder):
    (folder / "hooked.py").write_text(
        "import os\nforks = []\nos.register_at_fork(after_in_child=lambda: forks.append(1))"
    )
    daemon = start(
        f"[language python]\nmounts += {folder}:/opt/site\nenv += PYTHONPATH=/opt/site\n"
        "[preload common]\nmodules += hooked"
    )

    assert daemon.python("import hooked; print(hooked.forks)").stdout == "[1]\n"


def let_files_age():
    """A template takes a file from the last 20 ms before its start for an upgrade."""
    time.sleep(0.05)


def preloading(start, folder, more=""):
    """A daemon whose template has loaded `kit`, but not `kit.late`."""
    (folder / "site/kit").mkdir(parents=True)
    (folder / "site/kit/__init__.py").write_text("version = 1\n" + more)
    (folder / "site/kit/late.py").write_text("version = 1")
    (folder / "current").symlink_to("site")
    let_files_age()
    return start(
        f"[language python]\nmounts = {folder}\nenv += PYTHONPATH={folder}/current\n"
        "[preload common]\nmodules += kit"
    )


def versions(daemon):
    code = "import sys; warm = 'kit' in sys.modules\nimport kit.late\n"
    return daemon.python(code + "print(warm, kit.version, kit.late.version)").stdout


@pytest.mark.parametrize("upgrade", [
    "echo version = 2 | tee site/kit/*.py",
    "for f in site/kit/*.py; do echo version = 2 >new; mv new $f; done",
    "cp -r site/kit kit; echo version = 2 | tee kit/*.py; mv site/kit old; mv kit site",
    "cp -r site new; echo version = 2 | tee new/kit/*.py; ln -s new link; mv -T link current",
], ids=["written", "renamed", "package", "link"])  # fmt: skip
def test_a_template_is_replaced_when_a_package_is_upgraded(start, folder, upgrade):
    daemon = preloading(start, folder)
    assert versions(daemon) == "True 1 1\n"

    subprocess.run(upgrade, shell=True, cwd=folder, check=True, stdout=subprocess.DEVNULL)

    wait_until(lambda: versions(daemon) == "True 2 2\n", "a new template")


def test_an_upgrade_while_a_template_loads_is_noticed(start, folder):
    # The template leaves a mark once it has read the old file, and then waits for the upgrade.
    pause = (
        "import os, time\nopen('/tmp/loading', 'w').close()\n"
        f"while not os.path.exists('{folder}/go'): time.sleep(0.01)"
    )
    daemon = preloading(start, folder, pause)
    with daemon.connect() as first:
        first.send(language="python", code="")
        wait_until(
            lambda: any(os.path.exists(f"/proc/{p}/root/tmp/loading") for p in templates(daemon)),
            "the import",
        )
        for name in ("site/kit/__init__.py", "site/kit/late.py", "go"):
            (folder / name).write_text("version = 2")
        assert first.read().status == "ok"

    wait_until(lambda: versions(daemon) == "True 2 2\n", "a new template")


def test_byte_code_and_other_files_do_not_replace_a_template(start, folder):
    daemon = preloading(start, folder)
    before = seeds(daemon, 2)

    assert compileall.compile_dir(folder / "site", quiet=1)
    (folder / "site/kit/notes.txt").write_text("x")
    (folder / "beside.py").write_text("x")

    assert len(before) == 1 and seeds(daemon, 12) == before


def test_the_largest_template_does_not_take_its_own_files_for_an_upgrade(start):
    daemon = start()

    assert len({daemon.python("import matplotlib\n" + SEED).stdout for _ in range(6)}) == 1


def test_a_template_that_hangs_is_waited_for_only_once(start, folder):
    (folder / "awkward.py").write_text(f"import time; time.sleep({host.LONG})")
    daemon = start(
        f"[language python]\nmounts = {folder}\nenv += PYTHONPATH={folder}\n"
        f"start_timeout = {3 * SLOW}s\npool = 0\n[preload common]\nmodules += awkward"
    )

    assert len(seeds(daemon, 3)) == 3 and daemon.log().count("wait for the sandbox") == 1


@pytest.mark.parametrize("allocator", ["pymalloc", "malloc", "debug"])
def test_a_template_stays_small_whatever_its_allocator(start, allocator):
    daemon = start(f"[language python]\nenv += PYTHONMALLOC={allocator}")
    assert len(seeds(daemon, 2)) == 1

    (pid,) = templates(daemon)
    assert int(host.status_of(pid)["VmHWM"].split()[0]) < 64 * 1024


def test_a_command_from_a_later_file_is_not_hidden_by_the_template(start):
    runner = "ruby -w -r/snip/lib/ruby/prelude.rb /snip/lib/ruby/park.rb"
    daemon = start(f"[language ruby]\ncommand = {runner}")
    assert daemon.run("ruby", "p $VERBOSE").stdout == "true\n" and templates(daemon) == []

    daemon.reload(f"[language ruby]\ntemplate = {runner} --template\ncommand = {runner}")
    assert daemon.run("ruby", "p $VERBOSE").stdout == "true\n"
    assert len(seeds(daemon, 2, "ruby")) == 1


def ruby_loading(start, folder, text):
    """A daemon whose Ruby loads `text` as it starts, in place of the system's settings for gems."""
    (folder / "lib/rubygems/defaults").mkdir(parents=True)
    (folder / "lib/rubygems/defaults/operating_system.rb").write_text(text)
    (folder / "gems").mkdir()
    let_files_age()
    return start(
        f"[language ruby]\nmounts = {folder}\nenv += RUBYLIB={folder}/lib GEM_HOME={folder}/gems"
    )


@pytest.mark.parametrize("text", ["$left = File.open('/dev/null')", "Thread.new { sleep }"])
def test_a_ruby_that_holds_what_a_fork_would_lose_starts_afresh(start, folder, text):
    daemon = ruby_loading(start, folder, text)

    assert len(seeds(daemon, 2, "ruby")) == 2 and "runs start afresh" in daemon.log()


def test_a_ruby_with_options_from_policy_starts_afresh(start):
    daemon = start("[language ruby]\nenv += RUBYOPT=-rset")

    assert len(seeds(daemon, 2, "ruby")) == 2 and "runs start afresh" in daemon.log()


@pytest.mark.parametrize("upgrade", [
    "echo KIT = 2 >lib/rubygems/defaults/operating_system.rb",
    "cp -r lib new; mv lib old; mv new lib",
    "mkdir gems/specifications",
], ids=["written", "swapped", "first-gem"])  # fmt: skip
def test_the_ruby_template_is_replaced_when_its_files_change(start, folder, upgrade):
    daemon = ruby_loading(start, folder, "KIT = 1")
    (before,) = seeds(daemon, 2, "ruby")

    subprocess.run(upgrade, shell=True, cwd=folder, check=True)

    wait_until(lambda: len(seeds(daemon, 2, "ruby") - {before}) == 1 == len(templates(daemon))
               and before not in seeds(daemon, 1, "ruby"), "a new template")  # fmt: skip
    assert daemon.run("ruby", "p KIT").stdout == ("2\n" if "KIT" in upgrade else "1\n")


@pytest.mark.parametrize("module", ["os", "numpy", "pandas", "matplotlib"])
def test_a_variable_that_nothing_has_read_needs_no_new_python(daemon, module):
    code = f"import {module}\n{SEED}"

    assert len({daemon.python(code, env=env).stdout for env in ({}, {"WORD": "x"})}) == 1


@pytest.mark.parametrize("reader", [
    "os.environ.get('WORD')",
    "os.getenvb(b'WORD', b'').decode()",
    "dict(os.environ).get('WORD')",
    "c.string_at(getenv(b'WORD') or b'').decode()",
    "__import__('subprocess').getoutput('printf %s $WORD')",
    "os.pipe(); os.posix_spawn('/bin/sh', ['sh', '-c', 'echo $WORD'], os.environb._data, "
    "file_actions=[(os.POSIX_SPAWN_DUP2, word[1], 1)]); os.close(word[1])\n"
    "with open(word[0]) as pipe: word = pipe.read().strip()",
], ids=["lookup", "bytes", "walk", "C", "child", "unreaped-child"])  # fmt: skip
def test_a_variable_that_a_preloaded_module_has_read_takes_effect(start, folder, reader):
    more = "import ctypes as c, os\ngetenv = c.CDLL(None).getenv\ngetenv.restype = c.c_void_p\n"
    daemon = preloading(start, folder, f"{more}word = {reader}")
    assert versions(daemon) == "True 1 1\n"

    assert daemon.python("import kit; print(kit.word)", env={"WORD": "x"}).stdout == "x\n"


def test_a_variable_that_was_read_before_the_templates_own_code_takes_effect(start, folder):
    (folder / "sitecustomize.py").write_text("import os; word = os.getenv('WORD')")
    let_files_age()
    daemon = start(f"[language python]\nmounts = {folder}\nenv += PYTHONPATH={folder}")
    code = "import sitecustomize; print(sitecustomize.word)"

    assert daemon.python(code, env={"WORD": "x"}).stdout == "x\n"
    assert len(seeds(daemon, 2, env={"OTHER": "x"})) == 1


@pytest.mark.parametrize("tasks", [1, 3])
def test_a_low_limit_on_tasks_fails_no_fork_of_a_burst(start, tasks):
    daemon = start(f"[language python]\ntasks = {tasks}\nmemory = 64M\n")
    with daemon.connect() as connection:
        for _ in range(200):
            connection.send(language="python", code="print(1)")
        results = [connection.read() for _ in range(200)]

    assert [each for each in results if each.get("stdout") != "1\n"] == []
    assert daemon.log().count("fork from template") == 0
