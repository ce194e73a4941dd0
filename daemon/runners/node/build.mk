NODE_RUNNER := $(patsubst daemon/runners/%,$(B)/lib/%,$(wildcard daemon/runners/node/*js))

all: $(NODE_RUNNER) $(B)/lib/node/process.node

$(NODE_RUNNER): $(B)/lib/%: daemon/runners/%
	install -D -m 644 $< $@

$(B)/lib/node/process.node: $(call bare_objects,daemon/runners/node/process.c) $(BARE_BASE)
	@mkdir -p $(@D)
	$(LINK) -shared -Wl,--exclude-libs=ALL $^ -o $@
