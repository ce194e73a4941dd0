"""The shipped policy on a tree that is laid out as Fedora's and RHEL's are."""

FILES = {
    "etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem": "bundle\n",
    "etc/pki/tls/openssl.cnf": "settings\n",
    "etc/pki/tls/private/server.key": "canary\n",
}
LINKS = {
    "etc/ssl/certs": "../pki/tls/certs",
    "etc/pki/tls/certs/ca-bundle.crt": "/etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem",
    "etc/pki/tls/cert.pem": "/etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem",
}


def test_a_run_sees_the_certificates_in_etc_pki_and_not_the_keys(start, folder):
    for name in *FILES, *LINKS:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
    for name, text in FILES.items():
        (folder / name).write_text(text)
    for name, target in LINKS.items():
        (folder / name).symlink_to(target)
    daemon = start(f"[defaults]\nroot = {folder}\nmounts += /usr /bin /lib /lib64")

    result = daemon.shell(
        "cd /etc/pki/tls; cat /etc/ssl/certs/ca-bundle.crt cert.pem openssl.cnf private/server.key"
    )

    assert result.stdout == "bundle\nbundle\nsettings\n"
    assert result.stderr == "cat: private/server.key: No such file or directory\n"
