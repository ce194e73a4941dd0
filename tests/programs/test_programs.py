"""Installed programs work under the shipped policy. Only `make test-programs` runs this."""

from pathlib import Path

import pytest
from projects import user_fixture, users_daemon_fixture  # noqa: F401

CONDA = "/opt/snipd-test-conda"
CHROMIUM = """
echo '<p id=a></p><script>a.textContent=6*7</script>' > p.html
chromium --headless --no-sandbox --disable-gpu --disable-background-networking \\
    --host-resolver-rules="MAP * ~NOTFOUND" --dump-dom "file://$PWD/p.html"
"""
# A script, and a part of what it prints.
PROGRAMS = {
    "java": (
        """echo 'class U { public static void main(String[] a) {
            System.out.println(java.util.UUID.randomUUID().toString().length()); } }' > U.java
        java U.java""",
        "36\n",
    ),
    "maven": (
        """echo '<project><modelVersion>4.0.0</modelVersion><groupId>a</groupId>
            <artifactId>b</artifactId><version>1</version></project>' > pom.xml
        echo 'class A {}' | install -D /dev/stdin src/main/java/A.java
        repository=/usr/share/maven-repo
        version=$(ls $repository/org/apache/maven/plugins/maven-compiler-* | sort -V | tail -n 1)
        mvn -B -o -Dmaven.repo.local=$repository -Dmaven.compiler.release=11 \\
            org.apache.maven.plugins:maven-compiler-plugin:$version:compile && ls target/classes""",
        "A.class",
    ),
    "chromium": (CHROMIUM, '<p id="a">42</p>'),
    "libreoffice": (
        "echo hello > a.txt; soffice --headless --convert-to pdf a.txt && head -c 5 a.pdf",
        "%PDF-",
    ),
    "r": ("Rscript -e 'png(); plot(1); dev.off()' && head -c 4 Rplot001.png | tail -c 3", "PNG"),
}
SECRETS = """
chromium.d/keys chromium/policies/managed/a.json libreoffice/registry/ldap.xcd maven/settings.xml
R/Renviron.site R/Rprofile.site JAVA/management/jmxremote.password JAVA/net.properties
"""
ENVIRONMENTS = {
    "conda": f"ln -s {CONDA} app/.venv",
    "uv": f"{CONDA}/bin/uv venv --offline --python {CONDA}/bin/python app/.venv",
}
WHO = "import sqlite3, ssl, sys; print(sys.prefix, sys.base_prefix, sys.version)"


@pytest.mark.parametrize("language", ["shell", "python"])
@pytest.mark.parametrize("program", PROGRAMS)
def test_an_installed_program_works_within_the_shipped_limits(daemon, program, language):
    script, expected = PROGRAMS[program]
    code = script if language == "shell" else f"import os; exit(os.system({script!r}) != 0)"

    result = daemon.run(language, code, timeout_ms=60000)

    assert result.status == "ok" and expected in result.stdout, result
    assert "limit" not in [denial["kind"] for denial in result.get("denials", [])]


def test_a_programs_settings_show_no_secret_of_the_hosts(start, folder):
    java = next(Path("/etc").glob("java-*")).name
    for name in [*SECRETS.replace("JAVA", java).split(), "fonts/shown"]:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text("CANARY\n")
    script = 'mount -t overlay -o "lowerdir=$0:/etc" overlay /etc && exec "$@"'
    daemon = start(wrapper=["unshare", "--mount", "sh", "-c", script, folder])

    assert daemon.shell("grep -rlsx CANARY /etc").stdout == "/etc/fonts/shown\n"


def test_chromiums_own_sandbox_gets_a_hint(daemon):
    done = daemon.snipctl("exec", "--lang", "shell", "-c", CHROMIUM.replace("--no-sandbox", ""))

    assert done.stderr.splitlines()[-1].endswith("start it with --no-sandbox")


def test_a_plot_finds_a_font_package(daemon):
    code = """
import warnings; warnings.simplefilter("error", UserWarning)
import matplotlib.pyplot as plt
plt.rcParams["font.sans-serif"] = ["WenQuanYi Micro Hei"]
plt.title("每月产量"); plt.savefig("/dev/null", format="png"); print("drawn")
"""
    result = daemon.python(code)

    assert (result.stdout, result.stderr) == ("drawn\n", "")


@pytest.mark.parametrize("tool", ENVIRONMENTS)
def test_an_environment_of_the_real_tools_is_used(user, tool):
    user.sh(f"mkdir app; {ENVIRONMENTS[tool]}")
    outside = user.call(user.home / "app/.venv/bin/python", "-c", WHO).stdout
    outside = outside.replace(str(user.home), "~")

    assert "conda-forge" in outside and user.out("python", WHO, "-p", "app") == outside
    assert user.out("python", WHO, "-p", "app", "--session", tool) == outside
    assert user.out("shell", f"python -c '{WHO}'", "-p", "app", "-t", "draft") == outside
    assert user.exec("python", WHO, "--workspace", "app").returncode == 126
