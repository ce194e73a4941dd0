"""etcd, kube-apiserver and some controllers, on loopback. There is no node, so no pod runs."""

import contextlib
import json
import os
import secrets
import socket
import subprocess
from pathlib import Path

from commands import call
from harness import PATIENCE, wait_until

TOOLS = Path(os.environ["SNIP_TEST_KUBERNETES"], "bin")
CONTROLLERS = (
    "deployment,replicaset,disruption,horizontalpodautoscaling,endpointslice,serviceaccount"
)


class ControlPlane(contextlib.ExitStack):
    def __init__(self, folder):
        super().__init__()
        self.folder, self.config = folder, folder / "kubeconfig"

    def launch(self, program, *arguments):
        with (self.folder / f"{program}.log").open("wb") as log:
            process = subprocess.Popen(
                [TOOLS / program, *arguments], stderr=log, cwd=self.folder, env={}
            )
        self.callback(process.wait)
        self.callback(process.kill)
        return process

    def reserve_port(self):
        """The port stays ours, and a server that sets SO_REUSEADDR can listen on it."""
        holder = self.enter_context(socket.socket())
        holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        holder.bind(("127.0.0.1", 0))
        return holder.getsockname()[1]

    def write_credentials(self, port):
        token = secrets.token_hex()
        (self.folder / "tokens").write_text(f"{token},admin,admin,system:masters\n")
        call("openssl", "genrsa", "-out", self.folder / "accounts.key", "2048")
        cluster = {"server": f"https://127.0.0.1:{port}", "certificate-authority": "apiserver.crt"}
        config = {
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": "test",
            "clusters": [{"name": "test", "cluster": cluster}],
            "users": [{"name": "test", "user": {"token": token}}],
            "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}],
        }
        self.config.write_text(json.dumps(config))

    def start(self):
        port, etcd, peer = (self.reserve_port() for _ in range(3))
        etcd, peer = f"http://127.0.0.1:{etcd}", f"http://127.0.0.1:{peer}"
        self.write_credentials(port)
        self.launch(
            "etcd", f"--listen-client-urls={etcd}", f"--advertise-client-urls={etcd}",
            f"--listen-peer-urls={peer}", f"--initial-advertise-peer-urls={peer}",
            f"--initial-cluster=default={peer}",
        )  # fmt: skip
        server = self.launch(
            "kube-apiserver", f"--etcd-servers={etcd}", "--allow-privileged", "--cert-dir=.",
            "--bind-address=127.0.0.1", "--advertise-address=127.0.0.1", f"--secure-port={port}",
            "--endpoint-reconciler-type=none", "--service-cluster-ip-range=10.0.0.0/24",
            "--token-auth-file=tokens", "--authorization-mode=RBAC",
            "--service-account-issuer=test", "--service-account-key-file=accounts.key",
            "--service-account-signing-key-file=accounts.key",
        )  # fmt: skip

        def ready():
            assert server.poll() is None, (self.folder / "kube-apiserver.log").read_text()[-4000:]
            return self.kubectl("get", "--raw=/readyz", check=False).returncode == 0

        wait_until(ready, "the API server")
        self.launch(
            "kube-controller-manager", f"--kubeconfig={self.config}", "--secure-port=0",
            "--leader-elect=false", f"--controllers={CONTROLLERS}",
            "--horizontal-pod-autoscaler-sync-period=1s",
        )  # fmt: skip

    def kubectl(self, *arguments, check=True, input=""):
        done = subprocess.run(
            [TOOLS / "kubectl", "--namespace=snipd", *arguments],
            env={"KUBECONFIG": self.config, "HOME": self.folder},
            input=input, capture_output=True, text=True, timeout=PATIENCE,
        )  # fmt: skip
        assert done.returncode == 0 or not check, f"{arguments}:\n{done.stdout}{done.stderr}"
        return done

    def get(self, *what):
        return json.loads(self.kubectl("get", *what, "--output=json").stdout)
