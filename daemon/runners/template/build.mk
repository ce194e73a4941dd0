all: $(B)/lib/snip-template.so $(B)/lib/python/template.py

$(B)/lib/snip-template.so: $(BARE_BASE) $(call bare_objects,daemon/runners/template/fork.c \
		$(addprefix daemon/sandbox/,confine.c privilege.c process.c))
	@mkdir -p $(@D)
	$(LINK) -shared -Wl,--version-script=daemon/runners/template/exports.map \
		$(filter %.o,$^) $(BARE_BASE) -lcap -o $@

$(B)/lib/python/template.py: daemon/runners/template/template.py
	install -D -m 644 $< $@
