NODE_RUNNER := $(patsubst daemon/runners/%,$(B)/lib/%,$(wildcard daemon/runners/node/*js))

all: $(NODE_RUNNER) $(B)/lib/node/job.node

$(NODE_RUNNER): $(B)/lib/%: daemon/runners/%
	install -D -m 644 $< $@

$(B)/lib/node/job.node: $(call bare_objects,$(wildcard daemon/runners/node/*.c)) $(JOB)
	@mkdir -p $(@D)
	$(LINK) -shared -Wl,--version-script=daemon/runners/node/addon.map $^ -o $@
