"""What release 0.1.0 left on a machine still works. released/ holds its files: never edit them."""

import shutil
import subprocess

import harness
import pytest
from harness import BUILD, PATIENCE, ROOT, SNIPD, Daemon, slow_policy
from sql_servers import Cluster

RELEASED = ROOT / "tests/policy/released/0.1.0"
SNIPPETS = {
    "python": "print(6 * 7)",
    "javascript": "console.log(6 * 7)",
    "typescript": "const n: number = 6; console.log(n * 7)",
    "ruby": "puts 6 * 7",
    "lua": "print(6 * 7)",
    "shell": "echo $((6 * 7))",
    **dict.fromkeys(["sql", "sqlite", "duckdb", "postgres"], "SELECT 6 * 7 AS n;"),
}


@pytest.fixture(scope="module", name="database")
def database_fixture():
    """The released recipe, for a server of our own."""
    with Cluster() as cluster:
        cluster.start_local()
        recipe = (RELEASED / "recipes/local/50-sales.conf").read_text()
        yield recipe.replace("/run/postgresql", str(cluster.dir))


@pytest.fixture(scope="module", name="released", params=["as shipped", "as drop-ins"])
def released_fixture(request, tmp_path_factory, database):
    home = tmp_path_factory.mktemp("released")
    shutil.copytree(RELEASED, home / "policy", ignore=shutil.ignore_patterns("recipes"))
    local = f"{slow_policy()}[user root]\ntiers += network\n{database}"
    with pytest.MonkeyPatch.context() as patch:
        if request.param == "as shipped":
            # snipd takes the policy that lies beside it.
            patch.setattr(harness, "SNIPD", shutil.copy(SNIPD, home))
            for part in "lib", "libexec":
                (home / part).symlink_to(BUILD / part)
            daemon = Daemon(local)
        else:
            (home / "policy/99-local.conf").write_text(local)
            daemon = Daemon(args=["--policy-dir", home / "policy"])
    daemon.released_dir = home / "policy"
    yield daemon
    daemon.stop()


def test_the_released_files_are_those_in_force(released):
    (profile,) = released.ask(op="policy", language="python", tier="read-only").profiles
    rules = {rule["key"]: rule["rule"] for rule in profile["rules"]}

    assert rules["command"] == f"{released.released_dir}/20-python.conf:5"
    assert set(SNIPPETS) <= {language["name"] for language in released.ask(op="info").languages}


@pytest.mark.parametrize("language", SNIPPETS)
def test_each_language_runs(released, language):
    fields = {"database": "sales"} if language == "postgres" else {}

    result = released.run(language, SNIPPETS[language], **fields)

    assert (result.status, result.stdout.removeprefix("n\n"), result.stderr) == ("ok", "42\n", "")


@pytest.mark.parametrize("language", ["javascript", "lua"])
def test_each_pure_language_runs(released, language):
    result = released.run(language, "emit(input * 7)", tier="pure", input=6)

    assert (result.status, result.value) == ("ok", 42)


@pytest.mark.parametrize(
    "language", ["python", "javascript", "typescript", "shell", "sqlite", "duckdb"]
)
def test_each_session_opens_and_is_kept(released, language):
    results = [released.run(language, code, session="s") for code in ("", SNIPPETS[language])]
    released.ask(op="session_close", session="s")

    assert [result.session_state for result in results] == ["new", "kept"]
    assert results[1].stdout.removeprefix("n\n") == "42\n"


def test_the_network_tier_has_its_proxy(released):
    result = released.shell("curl -sS --noproxy '' -x $http_proxy 127.0.0.1:9", tier="network")

    assert "not in allow_hosts" in result.stdout


@pytest.mark.parametrize("recipe", ["local", "pgbouncer"])
def test_each_recipe_is_valid(recipe):
    command = [SNIPD, "--check", "--policy-dir", RELEASED / "recipes" / recipe]

    assert subprocess.check_output(command, text=True) == "The policy is valid.\n"


def test_the_sessions_in_a_released_ledger_are_reported_lost(start):
    daemon = start("[user 4001]\nlanguages = shell\ntiers = read-only")
    daemon.process.terminate()
    daemon.process.wait(PATIENCE)
    shutil.copy(RELEASED / "snipd.sock.sessions", f"{daemon.socket}.sessions")
    daemon.start()

    listed = {uid: daemon.ask(op="session_list", uid=uid).sessions for uid in (0, 4001)}

    assert {uid: {each["name"]: each["state"] for each in listed[uid]} for uid in listed} == {
        0: {"sales": "lost", "a.b-c_d+e@f": "lost"},
        4001: {"sales": "lost"},
    }
    assert daemon.shell("", session="sales", uid=4001).session_state == "lost"
    assert daemon.shell("echo 42", session="sales", uid=4001).stdout == "42\n"


@pytest.mark.parametrize("name", ["c", "cpp", "go", "rust", "java", "perl", "php", "r"])
def test_a_language_that_is_now_shipped_stays_a_drop_ins_own(start, name):
    daemon = start(f"[language {name}]\ncommand = bash {{file}}\n")

    result = daemon.run(name, "echo $0")

    assert result.stdout == f"/snip/code/main.{name}\n" and "compile" not in result


def test_a_drop_ins_names_come_before_those_that_are_now_shipped(start):
    daemon = start(
        "[language gcc]\naliases = c\nextensions = cc rs\ncommand = bash {file}\n"
        "[language c++]\ncommand = bash {file}\n"
    )

    names = [daemon.run(name, "true").language for name in ("c", ".cc", ".rs", "c++")]

    assert names == ["gcc", "gcc", "gcc", "c++"]
