"""What the manuals point at exists."""

import ast
import re
from collections import Counter

from harness import ROOT

FOLDERS = ("client", "daemon", "policy", "systemd", "tests")


def test_each_promise_names_tests_that_exist():
    table = re.findall(r"^\| (.*) \| (.*) \|$", (ROOT / "daemon/SECURITY.md").read_text(), re.M)
    sources = "".join(path.read_text() for path in ROOT.glob("tests/**/test_*.py"))
    tests = set(re.findall(r"^def (test_\w+)", sources, re.M))

    assert len(table) > 1
    for promise, names in table[1:]:
        assert set(names.replace("`", "").split(", ")) <= tests, promise


def test_each_test_that_security_cites_is_defined_exactly_once():
    """Of two functions of one name in a file, only the second runs."""
    cited = re.findall(r"\btest_\w+\b(?!\.py)", (ROOT / "daemon/SECURITY.md").read_text())
    defined = Counter(
        node.name
        for path in ROOT.glob("tests/**/test_*.py")
        for node in ast.parse(path.read_text()).body
        if isinstance(node, ast.FunctionDef)
    )

    assert cited and {name: defined[name] for name in cited if defined[name] != 1} == {}


def test_each_link_leads_to_a_file():
    pages = [ROOT / "README.md", *(page for top in FOLDERS for page in ROOT.glob(f"{top}/**/*.md"))]
    links = [
        page.parent / link
        for page in pages
        if "node_modules" not in page.parts
        for link in re.findall(r"\]\(([\w./-]+)[)#]", page.read_text())
    ]

    assert links and [link for link in links if not link.exists()] == []
