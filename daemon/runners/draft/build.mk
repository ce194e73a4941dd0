all: $(B)/lib/snip-draft $(B)/lib/draft/gitconfig

$(B)/lib/draft/gitconfig: daemon/runners/draft/gitconfig
	install -D -m 644 $< $@

$(B)/lib/snip-draft: $(call bare_objects,$(wildcard daemon/runners/draft/*.c)) $(BARE_BASE)
	@mkdir -p $(@D)
	$(LINK) -pie $^ $(call rather_static,md) $(BASE_LIBS) -o $@
