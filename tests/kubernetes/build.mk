# The manifests on a real API server, and the pod under podman in the guest. See ../README.md.
.PHONY: test-kubernetes test-pod kubernetes-tools

KUBERNETES := /opt/snipd-test-kubernetes
POD := build/pod

kubernetes-tools:
	tests/setup/install-conda $(KUBERNETES) kubernetes-server=1.34.3 kubernetes-client=1.34.3 \
		etcd=3.4.16

test-kubernetes: test-packages kubernetes-tools
	+SNIP_TEST_KUBERNETES=$(KUBERNETES) $(MAKE_AT_ONCE) check UNITS= JOBS=1 \
		TESTS='$(if $(findstring tests/,$(TESTS)),,tests/kubernetes) $(TESTS)'

test-pod: guest-packages pod-packages kubernetes-tools
	+$(MAKE_AT_ONCE) all $(GUEST)/disk.img
	tests/kubernetes/make-image $(POD) $(RELEASE)
	$(KUBERNETES)/bin/kubectl kustomize systemd/kubernetes >$(POD)/manifests.yaml
	POD=$(POD) tests/guest/boot $(GUEST) trixie '' pod $(TESTS)
