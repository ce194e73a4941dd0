test-deps: $(B)/tests/apply

$(B)/tests/apply: $(call objects,tests/drafts/apply.c) $(CLIENT) $(BASE)
	@mkdir -p $(@D)
	$(LINK) $(SANITIZERS) $^ $(PATCH_LIBS) $(BASE_LIBS) -o $@
