all: $(B)/lib/snip-template.so

$(B)/lib/snip-template.so: $(VARIABLES) $(JOB) daemon/runners/template/fork.map $(call bare_objects,\
		$(wildcard daemon/runners/template/*.c) \
		$(addprefix daemon/sandbox/,confine.c privilege.c process.c))
	@mkdir -p $(@D)
	$(LINK) -shared -Wl,--version-script=daemon/runners/template/fork.map \
		$(filter %.o,$^) $(BARE_BASE) -lcap -o $@
