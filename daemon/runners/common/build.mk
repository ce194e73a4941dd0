all: $(B)/lib/snip-exec $(B)/lib/snip-prepare $(B)/lib/snip-preload.so

$(B)/lib/snip-exec $(B)/lib/snip-prepare: $(B)/lib/snip-%: \
		$(call bare_objects,daemon/runners/common/%.c) $(JOB)
	@mkdir -p $(@D)
	$(LINK) -static-pie $^ -o $@

$(B)/lib/snip-preload.so: $(call bare_objects,daemon/runners/common/preload.c) $(VARIABLES) \
		$(PROJECT) $(JOB)
	@mkdir -p $(@D)
	$(LINK) -shared -Wl,--version-script=daemon/runners/common/preload.map $^ -o $@
