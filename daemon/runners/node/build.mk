NODE_RUNNER := $(call placed,node,daemon/runners/node/*js)
NODE_SESSION := $(call placed,session,daemon/runners/node/session/*.js)
NODE_PURE := $(call placed,pure,daemon/runners/node/pure/*.js)
NODE_ADDONS := $(addprefix $(B)/lib/,node/job.node session/call.node pure/wall.node)
node_objects = $(call bare_objects,$(patsubst %,daemon/runners/node/%.c,$(1)))

all: $(NODE_RUNNER) $(NODE_SESSION) $(NODE_PURE) $(NODE_ADDONS)

$(NODE_RUNNER): $(B)/lib/%: daemon/runners/%
	install -D -m 644 $< $@

$(NODE_SESSION) $(NODE_PURE): $(B)/lib/%: daemon/runners/node/%
	install -D -m 644 $< $@

$(B)/lib/node/job.node: $(call node_objects,addon heap) $(VARIABLES)
$(B)/lib/session/call.node: $(call node_objects,session/addon session/arrival \
	session/interrupt heap) $(CALL)
$(B)/lib/pure/wall.node: $(call node_objects,pure/addon) $(WALL)

$(NODE_ADDONS): $(JOB) daemon/runners/node/addon.map
	@mkdir -p $(@D)
	$(LINK) -shared -Wl,--version-script=daemon/runners/node/addon.map $(filter %.o,$^) \
		$(filter %.a,$^) $(BASE_LIBS) -o $@
