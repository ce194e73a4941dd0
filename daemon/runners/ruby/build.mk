RUBY_RUNNER := $(call placed,ruby,daemon/runners/ruby/*.rb)

all: $(RUBY_RUNNER) $(B)/lib/ruby/snip_template.so

$(RUBY_RUNNER): $(B)/lib/%: daemon/runners/%
	install -D -m 644 $< $@

$(B)/lib/ruby/snip_template.so: $(call bare_objects,daemon/runners/ruby/extension.c)
	@mkdir -p $(@D)
	$(LINK) -shared $^ -o $@
