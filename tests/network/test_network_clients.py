"""Ordinary clients reach a listed host with no set-up, over HTTP and TLS."""

import pytest
from network_lab import API, PUBLIC, denied, lab_fixture, shared_lab_fixture  # noqa: F401

FETCH = """
const response = await fetch('URL');
if (!response.ok) throw new Error(`status ${response.status}`);
console.log((await response.text()).trim());
"""
CLIENTS = {
    "curl": ("shell", "curl -fsS URL"),
    "urllib": (
        "python",
        "import urllib.request as r\nprint(r.urlopen('URL').read().decode(), end='')",
    ),
    "Net::HTTP": (
        "ruby",
        "require 'net/http'\nr = Net::HTTP.get_response(URI('URL'))\nr.value\nputs r.body",
    ),
    "bun": ("typescript", FETCH),
    "node": ("javascript", FETCH),
    "node from a shell": ("shell", f"node --input-type=module <<'END'{FETCH}END"),
}
each_client = pytest.mark.parametrize("client", CLIENTS)
each_scheme = pytest.mark.parametrize("scheme, port", [("http", 80), ("https", 443)])


def fetch(lab, client, url):
    language, code = CLIENTS[client]
    return lab.run(language, code.replace("URL", url))


@each_client
@each_scheme
def test_a_client_reaches_a_listed_host(lab, client, scheme, port):
    result = fetch(lab, client, f"{scheme}://{API}/a?b=c")

    assert (result.stdout, result.stderr, denied(result)) == ("hello\n", "", [])
    assert (lab.web if port == 80 else lab.secure_web).requests == ["/a?b=c"]


@each_client
@each_scheme
def test_a_client_is_refused_an_unlisted_host(lab, client, scheme, port):
    lab.resolver.names["other.example.test"] = [PUBLIC]

    result = fetch(lab, client, f"{scheme}://other.example.test/")

    assert result.status == "error" and "403" in result.stderr
    assert denied(result) == [("host", f"other.example.test:{port}")]
    assert lab.resolver.questions == lab.web.reached == lab.secure_web.reached == []


@each_client
def test_a_client_still_checks_the_certificate(lab, client):
    lab.allow("other.example.test:443")
    lab.resolver.names["other.example.test"] = [PUBLIC]

    result = fetch(lab, client, "https://other.example.test/")

    assert result.status == "error" and "cert" in result.stderr.lower()
    assert (lab.secure_web.reached, lab.secure_web.requests) == ([PUBLIC], [])


@pytest.mark.parametrize("language", ["javascript", "typescript"])
def test_fetch_reaches_the_runs_own_server_directly(lab, language):
    code = """
    import http from 'node:http';
    const server = http.createServer((_, response) => response.end('mine'));
    await new Promise((listening) => server.listen(8000, '127.0.0.1', listening));
    console.log(await (await fetch('http://127.0.0.1:8000/')).text());
    process.exit(0);
    """
    result = lab.run(language, code)

    assert (result.stdout, denied(result)) == ("mine\n", [])


@pytest.mark.parametrize(
    "index", [f"https://{API}/simple", f"http://{API}/simple --trusted-host {API}"]
)
def test_pip_installs_into_scratch(lab, index):
    use = "/usr/bin/python3 -c 'import greeting; print(greeting.TEXT, greeting.__file__)'"

    result = lab.shell(f"/usr/bin/pip install -q -i {index} greeting && {use}", timeout_ms=60000)

    assert result.stdout.startswith("hello from a wheel /snip/home/"), result
    assert (result.stderr, denied(result)) == ("", [])
    assert "No module named 'greeting'" in lab.shell(use).stderr


def test_a_snippet_imports_what_it_has_just_installed(lab):
    code = f"""
import subprocess, sys
pip = [sys.executable, "-m", "pip", "install", "-q", "-i", "https://{API}/simple"]
subprocess.run([*pip, "--target", ".", "greeting"], check=True)
import greeting
print(greeting.TEXT)
"""
    assert lab.run("python", code, timeout_ms=60000).stdout == "hello from a wheel\n"


def test_a_redirect_is_checked_like_any_request(lab):
    result = lab.shell(f"curl -sL http://{API}/redirect/other.example.test")

    assert result.stdout == "snipd: other.example.test:80 is not in allow_hosts\n"
    assert lab.web.requests == ["/redirect/other.example.test"]


JAVA = """echo 'class A { public static void main(String[] a) throws Exception {
    new java.net.URL("http://HOST/").openStream().transferTo(System.out); } }' > A.java
java OPTION A.java"""
PHP = """php -r '$context = stream_context_create(["http" => [OPTION]]);
    echo file_get_contents("http://HOST/", false, $context);'"""


@pytest.mark.parametrize(
    "code, option",
    [
        (JAVA, "-Dhttp.proxyHost=127.0.0.1 -Dhttp.proxyPort=3128"),
        (PHP, '"proxy" => "tcp://127.0.0.1:3128", "request_fulluri" => true'),
    ],
    ids=["java", "php"],
)
def test_a_client_that_ignores_the_proxy_works_once_it_is_told(lab, code, option):
    code = code.replace("HOST", API)

    assert "hello" not in lab.shell(code.replace("OPTION", "")).stdout and lab.web.reached == []
    assert lab.shell(code.replace("OPTION", option)).stdout == "hello\n"
