PHP_RUNNER := $(call placed,php,daemon/runners/php/*.php daemon/runners/php/*.ini)

all: $(PHP_RUNNER) $(B)/lib/php/extensions.so

$(PHP_RUNNER): $(B)/lib/%: daemon/runners/%
	install -D -m 644 $< $@

$(B)/lib/php/extensions.so: $(call bare_objects,daemon/runners/php/extensions.c) $(BARE_BASE)
	@mkdir -p $(@D)
	$(LINK) -shared $^ -o $@
