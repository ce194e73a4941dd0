# $(B)/lib is /snip/lib inside a sandbox.
JOB := $(call bare_objects,daemon/runners/job.c) $(BARE_BASE)

all: $(B)/lib/snip-exec $(B)/lib/snip-preload.so

$(B)/lib/snip-exec: $(call bare_objects,daemon/runners/exec.c) $(JOB)
	@mkdir -p $(@D)
	$(LINK) -static-pie $^ -o $@

$(B)/lib/snip-preload.so: $(call bare_objects,daemon/runners/preload.c) $(JOB)
	@mkdir -p $(@D)
	$(LINK) -shared -Wl,--version-script=daemon/runners/preload.map $^ -o $@
