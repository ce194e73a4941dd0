# Fault injection, which is no part of `make test`.
.PHONY: test-faults check-faults

test-faults: test-packages runtimes
	+$(MAKE_AT_ONCE) check-faults

check-faults: all $(B)/tests/saboteur
	tests/daemon/faults/isolate $(PYTEST) $(if $(filter-out 1,$(JOBS)),--numprocesses $(JOBS)) \
		tests/daemon/faults $(TESTS)

$(B)/tests/saboteur: $(call bare_objects,tests/daemon/faults/saboteur.c) $(BARE_BASE)
	@mkdir -p $(@D)
	$(LINK) $^ -lseccomp -o $@
