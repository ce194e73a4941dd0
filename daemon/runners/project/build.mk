all: $(B)/lib/snip-python

$(B)/lib/snip-python: $(call bare_objects,daemon/runners/project/python.c) $(VENV) $(JOB)
	@mkdir -p $(@D)
	$(LINK) $^ $(call rather_static,unistring) -o $@
