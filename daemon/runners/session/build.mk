SESSION_FILES := $(patsubst daemon/runners/%,$(B)/lib/%, \
	$(wildcard $(addprefix daemon/runners/session/*.,js py sh)))
SESSION_LIBRARIES := $(addprefix $(B)/lib/session/,call.node shell.so)
session_objects = $(call bare_objects,$(patsubst %,daemon/runners/session/%.c,$(1)))

all: $(SESSION_FILES) $(SESSION_LIBRARIES)

$(SESSION_FILES): $(B)/lib/%: daemon/runners/%
	install -D -m 644 $< $@
	$(if $(filter %.py,$@),$(PYTHON) -m compileall -q -f --invalidation-mode unchecked-hash \
		-d /snip/lib/session $@)

$(B)/lib/session/call.node: $(call session_objects,addon interrupt) \
	$(call bare_objects,daemon/runners/node/heap.c)
$(B)/lib/session/shell.so: $(call session_objects,shell)

$(SESSION_LIBRARIES): $(call session_objects,call) $(JOB) daemon/runners/session/exports.map
	@mkdir -p $(@D)
	$(LINK) -shared -Wl,--version-script=daemon/runners/session/exports.map $(filter %.o,$^) \
		$(filter %.a,$^) -o $@
