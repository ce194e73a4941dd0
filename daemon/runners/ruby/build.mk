RUBY_RUNNER := $(call placed,ruby,daemon/runners/ruby/*.rb)

all: $(RUBY_RUNNER) $(B)/lib/ruby/snip_template.so

$(RUBY_RUNNER): $(B)/lib/%: daemon/runners/%
	install -D -m 644 $< $@

# It lends Ruby the addresses of parameters, which the usual level of protection does not count.
RUBY_EXTENSION := $(call bare_objects,daemon/runners/ruby/extension.c)
$(RUBY_EXTENSION): HARDENING += -fstack-protector-all

$(B)/lib/ruby/snip_template.so: $(RUBY_EXTENSION)
	@mkdir -p $(@D)
	$(LINK) -shared $^ -o $@
