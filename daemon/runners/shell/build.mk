all: $(B)/lib/session/shell.sh $(B)/lib/session/shell.so

$(B)/lib/session/shell.sh: daemon/runners/shell/shell.sh
	install -D -m 644 $< $@

$(B)/lib/session/shell.so: $(call bare_objects,$(wildcard daemon/runners/shell/*.c)) $(CALL) \
		$(PROJECT) $(JOB)
	@mkdir -p $(@D)
	$(LINK) -shared -Wl,--version-script=daemon/runners/shell/exports.map $^ -o $@

all: $(B)/lib/shell/checker.sh

$(B)/lib/shell/checker.sh: daemon/runners/shell/checker.sh
	install -D -m 644 $< $@
