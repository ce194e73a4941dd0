"""The shipped manifests and the manual's overlay, on a real API server with its controllers."""

import json
import re
import shutil
import textwrap

import pytest
from control_plane import ControlPlane
from harness import ROOT, wait_until

BASE = ROOT / "systemd/kubernetes"
APPLY = "apply", "--validate=strict", "--warnings-as-errors", "--kustomize"
NODE = {"apiVersion": "v1", "kind": "Node", "metadata": {"name": "absent"}}


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with ControlPlane(tmp_path_factory.mktemp("cluster")) as plane:
        plane.start()
        plane.kubectl(*APPLY, BASE)
        yield plane


@pytest.fixture(scope="module")
def pods(cluster):
    """The autoscaler's least number, each reported ready as its kubelet would."""
    wait_until(lambda: len(cluster.get("pods")["items"]) == 2, "two pods")
    for number, pod in enumerate(cluster.get("pods")["items"], 1):
        address, ready = f"10.1.0.{number}", {"type": "Ready", "status": "True"}
        patch = {"status": {"phase": "Running", "podIP": address, "conditions": [ready]}}
        cluster.kubectl("patch", "pod", name(pod), "--subresource=status", "-p", json.dumps(patch))
    return cluster.get("pods")["items"]


def name(thing):
    return thing["metadata"]["name"]


def test_pods_are_admitted_and_guaranteed_their_limits(pods):
    assert [pod["status"]["qosClass"] for pod in pods] == ["Guaranteed"] * 2


def test_a_pod_has_no_credentials_and_nothing_of_the_node_but_the_lock(pods):
    spec = pods[0]["spec"]
    kinds = sorted(kind for volume in spec["volumes"] for kind in volume if kind != "name")
    paths = [volume["hostPath"]["path"] for volume in spec["volumes"] if "hostPath" in volume]

    assert kinds == ["configMap", "emptyDir", "hostPath", "secret"]
    assert paths == ["/run/snipd-ids.lock"] and not {"hostPID", "hostNetwork"} & set(spec)


def test_the_gateway_alone_would_meet_the_restricted_standard(cluster, pods):
    def admit(container):
        spec = {"containers": [{**container, "volumeMounts": []}]}
        pod = {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "one"}, "spec": spec}
        options = "--namespace=strict", "--dry-run=server", "--filename=-"
        return cluster.kubectl("create", *options, input=json.dumps(pod), check=False).stderr

    cluster.kubectl("create", "namespace", "strict")
    cluster.kubectl("label", "namespace", "strict", "pod-security.kubernetes.io/enforce=restricted")
    wait_until(lambda: cluster.get("serviceaccounts", "--namespace=strict")["items"], "an account")
    daemon, gateway = pods[0]["spec"]["containers"]

    assert "violates PodSecurity" in admit(daemon) and admit(gateway) == ""


def test_the_service_leads_to_the_port_of_each_gateway(cluster, pods):
    # The controller lists a pod only once it has a node.
    cluster.kubectl("create", "--filename=-", input=json.dumps(NODE))
    for pod in pods:
        binding = {"apiVersion": "v1", "kind": "Binding", "target": {"name": name(NODE)}}
        body = json.dumps({**binding, "metadata": {"name": name(pod)}})
        cluster.kubectl("create", "--filename=-", input=body)

    def ready():
        slices = cluster.get("endpointslices")["items"]
        ends = [(end, s["ports"]) for s in slices for end in s["endpoints"] or []]
        return sorted((end["addresses"][0], ports[0]["port"]) for end, ports in ends)

    wait_until(lambda: ready() == [("10.1.0.1", 8080), ("10.1.0.2", 8080)], "both addresses")
    assert "--listen=[::]:8080" in pods[0]["spec"]["containers"][1]["args"]


def test_the_network_policy_selects_the_pods_and_lets_nothing_out(cluster, pods):
    rules = cluster.get("networkpolicy", "snipd")["spec"]
    selector = ",".join(map("=".join, rules["podSelector"]["matchLabels"].items()))

    assert len(cluster.get("pods", f"--selector={selector}")["items"]) == len(pods)
    assert "Egress" in rules["policyTypes"] and "egress" not in rules
    assert [rule["ports"] for rule in rules["ingress"]] == [[{"port": 8080, "protocol": "TCP"}]]


def test_applying_a_new_policy_neither_replaces_the_pods_nor_rescales_them(cluster, pods, tmp_path):
    before = cluster.get("deployment", "snipd")["spec"]
    shutil.copytree(BASE, tmp_path / "changed")
    (tmp_path / "changed/10-pod.conf").write_text("[defaults]\nmemory = 1G\n")

    cluster.kubectl(*APPLY, tmp_path / "changed")

    assert cluster.get("deployment", "snipd")["spec"] == before
    assert "1G" in cluster.get("configmap", "snipd-policy")["data"]["10-pod.conf"]


def test_the_manuals_overlay_is_accepted(cluster, pods, tmp_path):
    manual = (BASE / "snipd-kubernetes.7.md").read_text()
    blocks = re.findall(r"^    # (?:In )?site/kustomization.yaml\n((?:    .*\n)+)", manual, re.M)
    shutil.copytree(BASE, tmp_path / "systemd/kubernetes")
    (tmp_path / "site").mkdir()
    shutil.copy(ROOT / "policy/recipes/trainers/50-trainers.conf", tmp_path / "site")
    (tmp_path / "site/kustomization.yaml").write_text("".join(map(textwrap.dedent, blocks)))

    done = cluster.kubectl(*APPLY, tmp_path / "site", "--dry-run=server", "--output=json")

    made = {item["kind"]: item for item in json.loads(done.stdout)["items"]}
    spec = made["Deployment"]["spec"]["template"]["spec"]
    assert {container["image"] for container in spec["containers"]} == {"REGISTRY/snipd:1"}
    assert spec["runtimeClassName"] == "kata" and name(made["ConfigMap"]) == "snipd-policy"
    assert sorted(made["ConfigMap"]["data"]) == ["10-pod.conf", "50-trainers.conf"]


def test_the_budget_lets_one_pod_be_evicted_and_not_two(cluster, pods):
    def evict(pod):
        body = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": name(pod)}}
        path = f"/api/v1/namespaces/snipd/pods/{name(pod)}/eviction"
        return cluster.kubectl("create", "--raw", path, "-f-", input=json.dumps(body), check=False)

    wait_until(lambda: cluster.get("pdb", "snipd")["status"]["disruptionsAllowed"], "the budget")

    assert evict(pods[0]).returncode == 0 and "disruption budget" in evict(pods[1]).stderr
