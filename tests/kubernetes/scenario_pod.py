"""Two pods of the shipped Deployment on one node, from the shipped Containerfile, in the guest.

The first is played as podman would have it. The second gets what a kubelet and containerd give a
privileged pod: the node's whole cgroup tree, a group that dies as one, and volumes of mode 777.
"""

import base64
import contextlib
import ctypes
import json
import os
import re
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import host
import pytest
import yaml
from agents.gateway import TOKEN, Server
from commands import call
from harness import PATIENCE, ROOT, Endpoint, wait_until
from kubelet import project

PODMAN = ["podman", "--root", "/mnt", "--storage-driver", "overlay"]
ID_LOCK = Path("/run/snipd-ids.lock")
CLONE_NEWNET = 0x40000000
SLOTS_OF_A_CORE = 128
SHIPPED = {
    each["kind"]: each for each in yaml.safe_load_all((ROOT / "given/manifests.yaml").read_text())
}
TRAINERS = ROOT / "policy/recipes/trainers/50-trainers.conf"
POLICY = {
    **SHIPPED["ConfigMap"]["data"],
    "slow.conf": "[tier read-only]\ntimeout = 5min\ncompile_timeout = 5min\nstart_timeout = 5min\n",
    TRAINERS.name: TRAINERS.read_text(),
}
PROGRAMS = {
    "python": "print(6 * 7)",
    "c": '#include <stdio.h>\nint main(void) { printf("%d\\n", 6 * 7); }',
}


def podman(*arguments, **options):
    return call(*PODMAN, *arguments, **options)


class Pod(Server):
    """Its gateway, reached from within its network namespace."""

    def __init__(self, name, memory_mb, folder):
        self.name, self.memory_mb, self.folder, self.names = name, memory_mb, folder, ""
        self.deployment = json.loads(json.dumps(SHIPPED["Deployment"]))
        self.deployment["metadata"]["name"] = name
        self.spec = self.deployment["spec"]["template"]["spec"]
        self.containers = {each["name"]: each for each in self.spec["containers"]}
        self.volumes = {each["name"]: each for each in self.spec["volumes"]}
        self.containers["snipd"]["resources"] = {"limits": {"cpu": "1", "memory": f"{memory_mb}Mi"}}
        # podman would publish it, which takes a network.
        super().__init__(self.containers["gateway"].pop("ports")[0]["containerPort"])
        # podman would probe with curl, from inside. The tests ask the same path.
        for container in self.containers.values():
            probes = [container.pop(key) for key in list(container) if key.endswith("Probe")]
            (self.health_path,) = {probe["httpGet"]["path"] for probe in probes}

    def replace_with_folder(self, volume, files):
        if files is None:
            (self.folder / volume).mkdir()
            (self.folder / volume).chmod(0o777)
        else:
            project(self.folder / volume, files)
        self.volumes[volume].clear()
        self.volumes[volume].update(name=volume, hostPath={"path": str(self.folder / volume)})

    def play(self, *others, cgroups):
        manifests, settings = self.folder / "pod.yaml", self.folder / "containers.conf"
        manifests.write_text(yaml.safe_dump_all([*others, self.deployment]))
        settings.write_text(f'[containers]\ncgroupns = "{cgroups}"\n')
        env = {**os.environ, "CONTAINERS_CONF": str(settings)}
        podman("kube", "play", "--network", "none", "--log-driver", "k8s-file", manifests, env=env)
        self.gateway_pid, self.pid = (int(self.state(c, "Pid")) for c in ("gateway", "snipd"))
        try:
            wait_until(self.is_healthy, "the pod")
        finally:
            print(self.log("snipd"), self.log("gateway"))
        tokens = Path(f"/proc/{self.gateway_pid}/root/etc/snipd/secret/tokens")
        self.bearer = {"Authorization": f"Bearer {tokens.read_text().strip()}"}

    def container(self, name):
        """Older versions of podman number the replicas."""
        self.names = self.names or podman("ps", "--all", "--format", "{{.Names}}").stdout
        return re.search(rf"^{self.name}-pod(-0)?-{name}$", self.names, re.M)[0]

    def state(self, name, field):
        template = f"{{{{.State.{field}}}}}"
        return podman("inspect", "--format", template, self.container(name)).stdout.strip()

    def log(self, name):
        done = podman("logs", self.container(name))
        return done.stdout + done.stderr

    def connect(self):
        def connect_within():
            with open(f"/proc/{self.gateway_pid}/ns/net") as namespace:
                assert ctypes.CDLL(None).setns(namespace.fileno(), CLONE_NEWNET) == 0
            connection.connect()

        connection = super().connect()
        with ThreadPoolExecutor(1) as thread:
            thread.submit(connect_within).result()
        return connection

    def is_healthy(self):
        assert Path(f"/proc/{self.pid}").exists(), "snipd has ended"
        with contextlib.suppress(ConnectionError):
            return self.get(self.health_path, headers={})[0] == 200

    def run(self, language, code, **fields):
        request = {"language": language, "code": code, "memory_mb": 256, **fields}
        return self.post("/v1/exec", request, self.bearer)[1]

    def metric(self, name):
        text = self.get("/metrics", self.bearer)[1].decode()
        found = re.search(rf"^snipd_{name} (\d+)$", text, re.M)
        return found and int(found[1])

    def admits(self, memory_mb):
        return self.run("shell", "true", memory_mb=memory_mb).get("status") == "ok"

    @property
    def daemon(self):
        return Endpoint(f"/proc/{self.pid}/root/run/snipd/snipd.sock")

    @property
    def group(self):
        return host.cgroups_of(self.pid)[""].parent


@pytest.fixture(scope="module")
def plain(tmp_path_factory):
    assert not ID_LOCK.exists()
    pod = Pod("plain", 1024, tmp_path_factory.mktemp("plain"))
    data = {"tokens": base64.b64encode(TOKEN.encode()).decode()}
    secret = {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "snipd-tokens"}}
    pod.play({**SHIPPED["ConfigMap"], "data": POLICY}, {**secret, "data": data}, cgroups="private")
    return pod


@pytest.fixture(scope="module")
def kubelets(plain, tmp_path_factory):
    pod = Pod("kubelets", 768, tmp_path_factory.mktemp("kubelets"))
    for volume, files in {"policy": POLICY, "tokens": {"tokens": TOKEN}, "socket": None}.items():
        pod.replace_with_folder(volume, files)
    group = "/sys/fs/cgroup$(cut -d: -f3 /proc/self/cgroup)"
    as_one = f'echo 1 >"{group}/memory.oom.group" && exec "$@"'
    pod.containers["snipd"]["command"][:0] = ["sh", "-c", as_one, "-"]
    pod.play(cgroups="host")
    namespaces = [os.readlink(f"/proc/{pid}/ns/cgroup") for pid in ("self", pod.pid, plain.pid)]
    assert namespaces[0] == namespaces[1] != namespaces[2]
    return pod


@pytest.fixture(params=["plain", "kubelets"])
def pod(request):
    return request.getfixturevalue(request.param)


def test_a_token_gets_a_confined_run_and_the_log_its_record(pod):
    code = "grep -E '^(CapEff|Seccomp):' /proc/self/status; ls /etc/snipd"
    result = pod.run("shell", code)

    assert result.stdout == "CapEff:\t0000000000000000\nSeccomp:\t2\n"
    assert "No such file" in result.stderr
    assert pod.post("/v1/exec", {"language": "shell", "code": "true"}, headers={})[0] == 401
    wait_until(lambda: '"uid":10001' in pod.log("snipd"), "the audit record")


def test_the_policy_loads_with_no_warning(pod):
    assert pod.metric("reloads_total") == 0 and "warning" not in pod.log("snipd")


@pytest.mark.parametrize("language", PROGRAMS)
def test_a_trainers_programs_run_though_the_usual_limits_exceed_the_pods(kubelets, language):
    body = {"language": language, "code": PROGRAMS[language], "memory_limit_MB": -1}

    status, reply = kubelets.post(f"/t/{TOKEN}/run_code", body, headers={})

    assert (status, reply.status) == (200, "Success"), reply
    assert reply.run_result["stdout"] == "42\n"


def test_the_pods_limits_size_admission_and_not_the_nodes(pod):
    share_mb = pod.memory_mb * 3 // 4

    assert os.cpu_count() == 2 and pod.metric("slots") == SLOTS_OF_A_CORE
    assert pod.metric("reservable_bytes") == share_mb << 20
    assert pod.admits(share_mb) and not pod.admits(share_mb + 1)


def test_a_run_that_is_out_of_memory_ends_alone(pod):
    assert pod.run("python", "b'x' * (100 << 20)", memory_mb=64).status == "memory_limit"
    assert pod.is_healthy() and (pod.group / "memory.oom.group").read_text() == "0\n"


def block_of_uids(pod):
    with host.Sleeper(pod.daemon, memory_mb=32) as run:
        assert run.uid >= host.FIRST_ID
        return (run.uid - host.FIRST_ID) // host.BLOCK_SIZE


def test_two_pods_on_a_node_never_share_a_uid(plain, kubelets):
    assert block_of_uids(plain) != block_of_uids(kubelets)
    assert ID_LOCK.stat().st_mode & 0o777 == 0o600


def test_a_changed_config_map_is_reloaded_unless_it_has_errors(kubelets):
    def has_language():
        return kubelets.run("copy", "text").get("stdout") == "text"

    added = {"copy.conf": "[language copy]\ncommand = cat {file}\n"}
    assert not has_language()

    project(kubelets.folder / "policy", {**POLICY, **added})
    wait_until(has_language, "the reload")
    project(kubelets.folder / "policy", {**POLICY, "bad.conf": "[defaults]\nmemroy = 1G\n"})
    wait_until(lambda: kubelets.metric("reload_failed"), "the refusal")
    assert has_language() and "bad.conf:2" in kubelets.log("snipd")

    project(kubelets.folder / "policy", POLICY)
    wait_until(lambda: not has_language(), "another reload")


def test_a_pod_that_is_resized_in_place_resizes_its_admission(plain):
    (plain.group / "memory.max").write_text("800M")

    wait_until(lambda: plain.metric("reservable_bytes") == 600 << 20, "the new share")
    assert plain.admits(600) and not plain.admits(601)


def test_the_gateway_recovers_from_the_death_of_snipd(plain, kubelets):
    podman("kill", plain.container("snipd"))
    wait_until(lambda: plain.get("/healthz", headers={})[0] == 503, "ill health")
    podman("restart", plain.container("snipd"))
    plain.pid = int(plain.state("snipd", "Pid"))

    wait_until(plain.is_healthy, "the pod")
    assert plain.run("shell", "echo back").stdout == "back\n"
    assert block_of_uids(plain) != block_of_uids(kubelets)


def test_a_pod_that_is_told_to_stop_first_judges_every_case(kubelets):
    def stop_as_a_kubelet_does(name):
        hook = kubelets.containers[name].get("lifecycle", {}).get("preStop")
        if hook:
            podman("exec", kubelets.container(name), *hook["exec"]["command"])
        podman("stop", "--time", str(PATIENCE), kubelets.container(name))
        return kubelets.state(name, "ExitCode")

    with ThreadPoolExecutor() as threads:
        judged = threads.submit(kubelets.run, "shell", "sleep 5", cases=[{}] * 8, memory_mb=400)
        wait_until(lambda: kubelets.daemon.ask(op="status").running, "the first case")
        exit_codes = threads.map(stop_as_a_kubelet_does, kubelets.containers)

        assert (judged.result().passed, list(exit_codes)) == (8, ["0", "0"])
