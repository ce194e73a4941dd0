"""A draft's patch holds what the run changed, and nothing of the host's own."""

import os
import random
import secrets
import shutil

import pytest
from harness import wait_until
from patches import after_git_apply, apply, changes, sh, tree

REPOSITORY = "git init -q; git add -A; git commit -qm first --allow-empty"


def draft(daemon, folder, code, **fields):
    result = daemon.shell(code, tier="draft", workspace=str(folder), **{"patch": True, **fields})
    assert (result.status, result.stderr) == ("ok", "")
    return result


@pytest.fixture
def project(folder):
    (folder / "project").mkdir()
    return folder / "project"


@pytest.fixture
def call(daemon, project):
    """Runs shell code in one session's draft of the project."""
    name = secrets.token_hex(8)
    yield lambda code, **fields: draft(daemon, project, code, session=name, **fields)
    assert daemon.snipctl("session", "close", name).returncode == 0


def check_like_direct(daemon, project, code):
    """Both ways of applying the patch give what the code does to a copy."""
    direct = shutil.copytree(project, project.parent / "direct", symlinks=True)
    before = tree(project)
    sh(direct, code)
    result = draft(daemon, project, code)

    assert tree(project) == before
    assert after_git_apply(project, result.patch) == tree(direct)
    applied = apply(project, result.patch)
    assert (applied.why, applied.listed) == ("", changes(result))
    assert tree(project) == tree(direct)
    return result


KINDS = {
    "text": ("seq 99 >a; echo b >b", "sed -i '5d;60s/$/!/' a; rm b; mkdir -p n/m; echo c >n/m/c"),
    "no final newline": ("printf a >a; echo b >b; printf c >c", "echo a >a; printf b >b; rm c"),
    "empty": (": >a; : >b; echo c >c", "rm a; echo b >b; : >c; : >d"),
    "modes": ("echo a >a; echo b >b; chmod +x b", "chmod +x a; chmod -x b; echo b >>b"),
    "links": ("ln -s x a; ln -s y b", "ln -sfn /z a; rm b; ln -s $'\\xff\\n' c"),
    "types": (
        "echo a >a; ln -s a b; mkdir -p c/c e; echo c >c/c/c; echo d >d; echo e >e/e; ln -s e f",
        "rm -r ?; ln -s b a; echo b >b; echo c >c; mkdir d f; echo d >d/d; ln -s d e; echo e >f/e",
    ),
    "binary": (
        "seq 9999 | tr 1 '\\0' >a; printf '\\0b' >b; echo c >c",
        "echo more >>a; rm b; printf 'c\\0' >c; seq 500 | gzip -n >d",
    ),
    "not UTF-8": ("printf 'caf\\xe9\\n' | tee a >b", "echo more >>a; echo café >b"),
    "CRLF": (
        "echo '* text=auto eol=lf' >.gitattributes; printf 'a\\r\\nb\\r\\n' >a; echo b >b",
        "printf 'c\\r\\n' >>a; printf 'b\\r\\n' >b; printf '\\r' >c",
    ),
    "odd names": (
        "echo 1 >'a b'; echo 2 >$'t\\tab'; echo 3 >'\"q\\'",
        "echo x >>'a b'; mv $'t\\tab' $'new\\nline'; rm ./\\\"*; mkdir ' b'; : >' b/ b '\n"
        "for n in -n ':(top)x' '*' é $'\\xff' $'\\e[2J' $'cr\\r'; do echo \"$n\" >./\"$n\"; done",
    ),
    "text like a patch": (
        "printf -- '-- a/x\\ndiff --git a/x b/x\\n' >a",
        "printf '++ b/x\\n@@ -1 +1 @@\\n\\\\ No newline at end of file\\nGIT binary patch\\n' >a",
    ),
    "moves": ("echo a >a; echo a >b; echo c >c", "mv a x; mv b y; mv c t; mkdir c; mv t c/c"),
    "swapped directories": (
        "mkdir -p a/s b/s; echo 1 >a/s/f; echo 2 >b/s/f; echo 3 >a/g",
        "mv a t; mv b a; mv t b",
    ),
    "re-made directory": ("mkdir d; echo a >d/a; echo b >d/b", "rm -r d; mkdir d; echo a >d/a"),
}


@pytest.mark.parametrize("kind", KINDS)
def test_a_patch_gives_what_the_code_would_have_done(daemon, project, kind):
    setup, code = KINDS[kind]
    sh(project, f"{setup}\n{REPOSITORY}")

    assert check_like_direct(daemon, project, code).changes


def test_a_moved_directory_is_not_spelled_out(daemon, project):
    sh(project, "mkdir -p a/b; seq 100000 >a/b/big")
    result = check_like_direct(daemon, project, "mv a c")

    assert changes(result) == {"a/b/big": "deleted", "c/b/big": "added"}
    assert "rename from a/b/big\nrename to c/b/big\n" in result.patch and len(result.patch) < 300


def test_many_files_make_one_patch(daemon, project):
    result = check_like_direct(daemon, project, "for n in {1..2100}; do echo $n >$n; done")

    assert len(result.changes) == 2100


def test_what_was_only_touched_is_left_out(daemon, project):
    sh(project, f"mkdir d; echo a >a; echo b >b; echo c >d/c; {REPOSITORY}")
    code = "touch a; chmod g+w a; cp b t; mv t b; mv d e; mv e d; mkfifo p; mkdir -p x/.GIT/y\n"
    result = draft(daemon, project, code + "echo z >x/.GIT/z; git commit -qm more --allow-empty")

    assert (result.changes, result.patch) == ([], "")


IGNORING = """
printf '*.log\\n!keep.log\\nbuild/\\n.env\\nout/*\\n!out/in\\n' >.gitignore; mkdir build out
echo 1 | tee a tracked.log old.log build/tracked build/old .env
git init -q; git add -A; git add -f tracked.log build/tracked; git commit -qm first
echo private >>.git/info/exclude; echo 1 >untracked
"""
IGNORED = {
    "patterns": (
        "echo 2 | tee {new,old,keep,tracked}.log build/{new,old,tracked} private out/{in,x}",
        {"keep.log", "tracked.log", "build/tracked", "out/in"},
    ),
    "removed": ("rm -r build *.log .env", {"build/tracked", "tracked.log"}),
    "newly ignored": (
        "printf 'dist\\nuntracked\\na\\n' >>.gitignore; mkdir dist; echo 2|tee dist/x untracked a",
        {".gitignore", "untracked", "a"},
    ),
    "no longer ignored": ("rm .gitignore .env; echo 2 >new.log", {".gitignore", "new.log"}),
    "committed": (
        "echo 2 | tee a forced.log; git add -f a forced.log; git rm -q tracked.log;"
        " git commit -qm x",
        {"a", "forced.log", "tracked.log"},
    ),
    "no repository left": ("rm -rf .git; echo 2 | tee tracked.log new.log", {"tracked.log"}),
}


@pytest.mark.parametrize("case", IGNORED)
def test_what_git_ignores_is_left_out_unless_it_is_tracked(daemon, project, case):
    code, offered = IGNORED[case]
    sh(project, IGNORING)

    assert set(changes(draft(daemon, project, code))) == offered


def test_outside_a_repository_gitignore_still_counts(daemon, project):
    result = draft(daemon, project, "echo '*.o' >.gitignore; echo 1 | tee a.c a.o")

    assert set(changes(result)) == {".gitignore", "a.c"}


def test_a_subdirectory_has_the_rules_of_a_repository_that_is_shared(daemon, project):
    sh(project, "mkdir s; echo 1 >s/t.o; " + REPOSITORY + "; echo '*.o' >.gitignore")
    code = "echo 2 | tee a.c a.o t.o"

    assert set(changes(draft(daemon, project / "s", code))) == {"a.c", "a.o", "t.o"}
    shared = draft(daemon, project / "s", code, mounts=[str(project)])
    assert set(changes(shared)) == {"a.c", "t.o"}
    sh(project, "echo s >.gitignore")
    assert "a.c" in changes(draft(daemon, project / "s", code, mounts=[str(project)]))


def test_a_linked_worktree_loses_no_tracked_file(daemon, project):
    linked = project.parent / "linked"
    sh(project, IGNORING + f"git worktree add -q {linked}; echo 1 >{linked}/old.log")
    code = "echo 2 | tee a {new,old,tracked}.log"

    shared = draft(daemon, linked, code, mounts=[str(project / ".git")])
    assert set(changes(shared)) == {"a", "tracked.log"}
    assert set(changes(draft(daemon, linked, code))) == {"a", "tracked.log", "old.log"}


def test_submodules_and_nested_repositories_have_their_own_rules(daemon, project):
    sh(project.parent, f"mkdir lib; cd lib; echo 1 >t.o; {REPOSITORY}; echo '*.o' >.gitignore\n"
       f"{REPOSITORY}; cd ../project; git init -q; git submodule -q add ../lib sub\n"
       "git clone -q ../lib nested; printf '*.c\\nsub\\n' >.gitignore")  # fmt: skip
    code = "git init -q -b new fresh; echo 2 | tee {sub,nested}/{a.c,a.o,t.o} a.c fresh/a.c"

    assert set(changes(draft(daemon, project, code))) == {
        "sub/a.c", "sub/t.o", "nested/a.c", "nested/t.o", "fresh/a.c",
    }  # fmt: skip


@pytest.mark.parametrize(
    "pointer",
    ["echo gitdir: ./s/store >.git", 'echo "gitdir: $PWD/s/store" >.git', "ln -s s/store .git"],
)  # fmt: skip
def test_a_git_directory_of_another_name_is_left_out(daemon, project, pointer):
    sh(project, f"echo a >a; {REPOSITORY}; mkdir s; mv .git s/store; {pointer}")

    assert changes(draft(daemon, project, "echo b >a; git commit -qam b")) == {"a": "modified"}


def test_no_program_of_the_projects_runs_to_make_a_patch(call, project):
    sh(project, IGNORING + """
    printf '#!/bin/sh\\necho >>/tmp/ran\\n' >.git/spy; chmod +x .git/spy
    echo '* filter=spy diff=spy' >.gitattributes; cp .git/spy .git/hooks/post-index-change
    for key in core.fsmonitor core.pager filter.spy.clean diff.spy.textconv diff.external; do
        git config $key "$PWD/.git/spy"
    done""")  # fmt: skip

    assert "+2\n" in call("echo 2 | tee a tracked.log").patch
    assert call("test -e /tmp/ran; echo $?; git status &>/dev/null; ls /tmp/ran").stdout == (
        "1\n/tmp/ran\n"
    )


def test_git_has_an_identity_of_last_resort_and_trusts_the_index(daemon, project):
    sh(project, f"echo a >a; touch -d yesterday a; {REPOSITORY}; chown -R 1234:1234 .")
    code = "git diff-files --name-only; git commit -qm x --allow-empty; git log -1 --format=%an"

    assert draft(daemon, project, code).stdout == "snipd draft\n"
    sh(project, "git config -f .git/config user.name Own")
    assert draft(daemon, project, code).stdout == "Own\n"


@pytest.mark.parametrize("code", ["truncate -s 100G big", "seq 30000 | tr 0-9 a-j >numbers"])
def test_a_patch_past_its_limit_is_refused_whole(start, project, code):
    daemon = start("[defaults]\nmax_patch = 64K\n")
    sh(project, "seq 30000 >numbers")
    result = draft(daemon, project, f"echo a >a; {code}")

    assert "patch" not in result and "max_patch, which is 64 KiB" in result.patch_error
    assert len(result.changes) == 2
    assert "+more\n" in draft(daemon, project, "echo more >>numbers").patch


def test_too_many_changes_to_list_are_blamed_on_the_limit(start, project):
    daemon = start("[defaults]\nmax_patch = 64K\n")
    result = draft(daemon, project, "seq -f %0250g 5000 | xargs touch")

    assert "changes" not in result and "max_patch, which is 64 KiB" in result.patch_error


def test_a_patch_is_refused_without_git(start, project):
    daemon = start("[tier draft]\npath = /snip/lib\n[language shell]\ncommand = /bin/bash {file}\n")

    assert draft(daemon, project, ":").patch == ""
    assert "needs git" in draft(daemon, project, "echo a >a").patch_error


def test_a_patch_is_refused_if_a_file_cannot_be_read(daemon, project):
    result = draft(daemon, project, "echo a >a; chmod 0 a")

    assert result.patch_error == "cannot read a: Permission denied"


def test_a_sessions_draft_grows_and_what_was_applied_follows_the_host(call, project):
    sh(project, "echo a >a; echo b >b; echo t >touched")
    call("echo 1 >>a; rm b; touch touched", patch=False)
    result = call("echo c >c")
    assert changes(result) == {"a": "modified", "b": "deleted", "c": "added"}

    assert apply(project, result.patch).why == ""
    assert call(":").changes == []
    sh(project, "echo person >>a; echo back >b; rm c; echo T >touched")
    result = call("cat *")
    assert (result.stdout, result.changes) == ("a\n1\nperson\nback\nT\n", [])

    assert apply(project, call("echo 2 >>a").patch).listed == {"a": "modified"}
    assert apply(project, call("echo 3 >>a").patch).why == ""
    assert (project / "a").read_text() == "a\n1\nperson\n2\n3\n"


@pytest.mark.parametrize("code", ["mv a c", "mv a t; mv b a; mv t b", "rm -r a; echo a >a"])
def test_a_directory_that_was_moved_and_applied_follows_the_host(call, project, code):
    sh(project, "mkdir -p a/s b; echo 1 >a/s/f; echo 2 >a/g; echo 3 >b/g; echo 4 >b/h")
    show = "find . -type f | sort | xargs grep ''"
    first = call(f"{code}; {show}")
    assert apply(project, first.patch).why == ""

    second = call(show)
    assert (second.stdout, second.changes) == (first.stdout, [])
    sh(project, "for d in */; do echo new >$d/new; done")
    third = call(show)
    assert third.changes == [] and third.stdout.count("\n") == len(tree(project))


@pytest.mark.guest
@pytest.mark.parametrize("linked", [False, True])
def test_git_in_a_session_follows_the_persons_commits(call, project, linked):
    main = project.parent / "main" if linked else project
    main.mkdir(exist_ok=True)
    sh(main, f"echo a >a; {REPOSITORY}" + "; git worktree add -q ../project" * linked)
    shared = {"mounts": [str(main / ".git")]} if linked else {}
    # Enough objects on both sides that some have the same prefix.
    code = "echo 1 >>a; for n in {1..60}; do echo $n | git hash-object -w --stdin; done"
    (project.parent / "patch").write_text(call(f"{code}; git add a", **shared).patch)
    sh(project, "git apply ../patch")
    call("echo s >staged; git add staged", **shared)
    sh(project, "for n in {1..60}; do echo host $n >$n; done; git add -A; git commit -qm second")

    look = "git fsck --no-dangling; git status --short; git log -1 --format=%s"
    assert call(look, **shared).stdout == "A  staged\nsecond\n"
    sh(project, "echo host | tee a staged; git add -A; git commit -qm third")
    assert call(look, patch=False, **shared).stdout == " M staged\nthird\n"


@pytest.mark.parametrize("edit", ["echo draft >>a", "rm a", "echo draft >new"])
@pytest.mark.parametrize("person", ["echo person | tee -a a new", "rm a; echo person >new"])
def test_an_edit_on_the_host_between_calls_is_never_undone(call, project, edit, person):
    sh(project, "echo a >a")
    call(edit + "; echo other >other", patch=False)
    sh(project, person)
    result = call(":")

    if edit == "rm a" and "rm a" in person:
        assert changes(result) == {"other": "added"}
        return
    assert "patch" not in result and "changed on the host" in result.patch_error
    assert "patch" not in call("echo again >>other")
    mended = call("rm -f a new; cp /snip/draft/base/* .")
    assert changes(mended) == {"other": "added"} and "+again" in mended.patch


@pytest.mark.parametrize(
    "edit, person, refused",
    [
        ("echo draft >>a", "echo person >>a", True),
        ("sed -i s/a/draft/ a", "rm a", True),
        ("echo draft >>untracked", "mv untracked away", True),
        ("rm a", "echo person >>a", True),
        ("mv untracked moved; echo new >new; echo draft >>a", "echo person >other", False),
    ],
)
def test_an_edit_on_the_host_during_a_run_is_never_undone(daemon, project, edit, person, refused):
    sh(project, f"echo a >a; {REPOSITORY}; echo u >untracked")
    wait = "until test -e /snip/draft/base/.git/go; do sleep 0.01; done"
    with daemon.connect() as connection:
        connection.send(language="shell", code=f"{edit}; sleep 0.02; echo; {wait}", tier="draft",
                        workspace=str(project), patch=True, stream=True)  # fmt: skip
        wait_until(lambda: "stdout" in str(connection.read()), "the edit")
        sh(project, f"{person}; touch .git/go")
        result = wait_until(lambda: (reply := connection.read()).get("status") and reply, "the end")

    assert ("changed on the host" in result.get("patch_error", "")) == refused
    assert ("patch" in result) != refused


NAMES = ["a", "b", "c d", "é", "q\"\\", "t\tn\n", "\udcff"]
LINES = [b"one\n", b"two\n", b"three\r\n", b"\n", b"-- x\n", "é\n".encode()]


def quote(data):
    return "$'" + "".join(f"\\x{byte:02x}" for byte in os.fsencode(data)) + "'"


def random_edits(rng, count):
    """Shell commands, of which those that do not fit the tree fail and change nothing."""

    def path():
        return quote("./" + "/".join(rng.choices(NAMES, k=rng.choice([1, 1, 2, 2, 3]))))

    def content():
        data = b"".join(rng.choices(LINES, k=rng.choice([0, 1, 5, 40])))
        data += rng.choice([b"", b"", b"", b"end", b"\xe9\n", b"\0" + rng.randbytes(200)])
        return "printf '" + "".join(f"\\x{byte:02x}" for byte in data) + "'"

    def write():
        return f'p={path()}; mkdir -p "${{p%/*}}" && ! test -L "$p" && {content()} >"$p"'

    def existing(kind):
        find = f"mapfile -d '' all < <(find . -mindepth 1 -type {kind} -print0 | LC_ALL=C sort -z)"
        pick = f"p=${{all[{rng.randrange(999)} % ${{#all[@]}}]}}"
        return f'{find}; all+=(none); {pick}; test -e "$p" &&'

    kinds = [
        write, write, write,
        lambda: f'{existing("f")} {content()} >>"$p"',
        lambda: f'{existing("f")} LC_ALL=C sed -i {rng.randint(1, 30)}{rng.choice("dp")} "$p"',
        lambda: f'{existing("f")} chmod {rng.choice("+-")}x "$p"',
        lambda: f'{existing("f")} touch "$p"',
        lambda: f'{existing("f,d")} mv -T "$p" {path()}',
        lambda: f'{existing("d")} mv -T "$p" {path()}',
        lambda: f"rm -rf {path()}",
        lambda: f"ln -sfT nowhere/{rng.randrange(9)} {path()}",
    ]  # fmt: skip
    return "{\n" + "".join(f"{rng.choice(kinds)()} || :\n" for _ in range(count)) + "} 2>/dev/null"


@pytest.fixture
def rng(request):
    return random.Random(f"{request.config.getoption('seed')} {request.node.name}")


@pytest.mark.sampled(8)
@pytest.mark.parametrize("case", range(100))
def test_random_edits_give_the_same_tree_directly_and_through_a_draft(daemon, project, rng, case):
    sh(project, random_edits(rng, 40))
    check_like_direct(daemon, project, random_edits(rng, 25))


@pytest.mark.sampled(4)
@pytest.mark.parametrize("case", range(100))
def test_random_edits_give_the_same_tree_directly_and_through_snipctl(daemon, project, rng, case):
    sh(project, random_edits(rng, 40) + (f"\n{REPOSITORY}" if case % 2 else ""))
    direct = project.parent / "direct"
    shutil.copytree(project, direct, symlinks=True, ignore=shutil.ignore_patterns(".git"))
    code = random_edits(rng, 25).replace("-mindepth 1", "-mindepth 1 -name .git -prune -o")
    sh(direct, code)

    words = "exec", "--lang", "shell", "--workspace", project, "--apply", "--yes"
    done = daemon.snipctl(*words, input=code, umask=0o022)

    assert done.returncode == 0, done.stderr
    assert tree(project) == tree(direct)


@pytest.mark.sampled(4)
@pytest.mark.parametrize("case", range(100))
def test_random_edits_by_a_session_and_the_person_in_turn_lose_nothing(call, project, rng, case):
    direct = project.parent / "direct"
    direct.mkdir()
    # A patch has no empty directories, and one would change what the later edits do.
    tidy = "\nfind . -mindepth 1 -type d -empty -delete"
    for turn in range(4):
        person = random_edits(rng, 8 if turn else 30) + tidy
        sh(project, person)
        sh(direct, person)
        for _ in range(rng.randint(1, 2)):
            code = tidy + "\n" + random_edits(rng, 8) + tidy
            sh(direct, code)
            result = call(code)
        assert apply(project, result.patch).why == ""
        assert tree(project) == tree(direct)
        assert call(":").changes == []
