test-deps: $(B)/tests/saboteur

$(B)/tests/saboteur: $(call bare_objects,tests/daemon/faults/saboteur.c) $(BARE_BASE)
	@mkdir -p $(@D)
	$(LINK) $^ -lseccomp -o $@
